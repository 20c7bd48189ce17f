#include "sample.h"

#include "kernels/rows.h"
#include "network/network.h"
#include "random.h"

#define COLDEST 0.001f

static qp_symbol *recent_symbols(const qp_trainer *trainer) {
    return (void *)(trainer->regions[QP_ACTIVATIONS] + trainer->model->activations.recent);
}

void qp_sample_begin(qp_sampler *sampler, qp_trainer *trainer, const float *weights, uint32_t seed,
                     float temperature, int choices) {
    *sampler = (qp_sampler){.weights = weights,
                            .key = qp_random(seed, QP_STREAM_SAMPLES),
                            .temperature = temperature,
                            .choices = choices};
    qp_sample_feed(sampler, trainer, QP_NEWLINE);
}

void qp_sample_feed(qp_sampler *sampler, qp_trainer *trainer, qp_symbol symbol) {
    qp_symbol *recent = recent_symbols(trainer);
    if (sampler->known == trainer->model->context) {
        sampler->known--;
        for (int t = 0; t < sampler->known; t++)
            recent[t] = recent[t + 1];
    }
    recent[sampler->known++] = symbol;
}

static int draw(qp_sampler *sampler, float *logits) {
    int last = sampler->choices - 1, symbol = 0;
    float largest = qp_max(logits, sampler->choices);
    float chance = qp_uniform(sampler->key, sampler->drawn++);
    if (sampler->temperature < COLDEST) {
        while (symbol < last && logits[symbol] != largest)
            symbol++;
        return symbol;
    }
    float sharpness = qp_reciprocal(sampler->temperature), total = 0.0f;
    for (int i = 0; i <= last; i++)
        logits[i] = total += qp_exp((logits[i] - largest) * sharpness);
    while (symbol < last && logits[symbol] <= chance * total)
        symbol++;
    return symbol;
}

qp_symbol qp_sample_next(qp_sampler *sampler, qp_trainer *trainer) {
    const qp_model *model = trainer->model;
    const qp_symbol *recent = recent_symbols(trainer);

    /* The window is only as long as the text so far, rounded up to whole tiles. */
    qp_pass pass = qp_trainer_pass(trainer, sampler->weights, 1, (sampler->known + 3) & ~3);
    qp_symbol *symbols = qp_saved_symbols(&pass, model->activations.symbols);
    for (int t = 0; t < pass.length; t++)
        symbols[t] = t < sampler->known ? recent[t] : QP_NEWLINE;
    qp_network_forward(&pass);

    float *logits =
        qp_saved(&pass, model->activations.wide + (sampler->known - 1) * model->symbols);
    qp_symbol symbol = (qp_symbol)draw(sampler, logits);
    qp_sample_feed(sampler, trainer, symbol);
    return symbol;
}
