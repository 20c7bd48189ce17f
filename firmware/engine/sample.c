/* Generating text, a symbol at a time. */
#include "kernels/rows.h"
#include "memory.h"
#include "network.h"
#include "random.h"

#define COLDEST 0.001f

void qp_sample_begin(qp_sampler *sampler, qp_engine *engine, const float *weights, uint32_t seed,
                     uint32_t index, float temperature, int choices) {
    *sampler = (qp_sampler){.weights = weights,
                            .key = qp_random(qp_random(seed, index), QP_STREAM_SAMPLES),
                            .temperature = temperature,
                            .choices = choices};
    engine->sampled_rows = 0;
    engine->rounded = NULL;
    qp_sample_feed(sampler, engine, QP_NEWLINE);
}

void qp_sample_feed(qp_sampler *sampler, qp_engine *engine, qp_symbol symbol) {
    qp_symbol *recent =
        qp_plan_activations(engine->model, engine->purpose, engine->regions[QP_ACTIVATIONS]).recent;
    if (engine->counts)
        qp_counts_feed(engine->counts, symbol, !sampler->known);
    if (sampler->known == engine->model->context) {
        /* Every row's place changes, and what it can see. */
        engine->sampled_rows = 0;
        sampler->known--;
        for (int t = 0; t < sampler->known; t++)
            recent[t] = recent[t + 1];
    }
    recent[sampler->known++] = symbol;
}

/* The first symbol at which the running sum of probabilities exceeds a uniform number. */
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

/* The head's outputs for the last symbol known. While the window grows, the rows before it keep
 * their keys and values, unless the blocks take turns in one place, as they do for inference. */
static float *last_outputs(const qp_sampler *sampler, qp_engine *engine) {
    int kept = engine->sampled_rows, last = sampler->known - 1;
    qp_pass pass;
    qp_pass_init(&pass, engine, sampler->weights);
    qp_symbol *symbols = pass.at.inputs;
    for (int t = 0; t < pass.length; t++)
        symbols[t] = t <= last ? pass.at.recent[t] : QP_NEWLINE;
    pass.rows = sampler->known, pass.first_row = kept, pass.first_output = last;
    qp_network_forward(&pass, QP_TO_OUTPUTS);

    if (pass.at.block_floats || pass.model->blocks == 1)
        engine->sampled_rows = sampler->known;
    return pass.at.outputs + last * qp_head_of(pass.model)->sizes(pass.model).outputs;
}

qp_symbol qp_sample_next(qp_sampler *sampler, qp_engine *engine) {
    float *logits = last_outputs(sampler, engine);
    if (engine->counts)
        qp_blend_logits(logits, engine->model, sampler->weights, engine->counts);
    qp_symbol symbol = (qp_symbol)draw(sampler, logits);
    qp_sample_feed(sampler, engine, symbol);
    return symbol;
}

const float *qp_sample_probabilities(const qp_sampler *sampler, qp_engine *engine) {
    int V = engine->model->symbols;
    float *p = last_outputs(sampler, engine);
    engine->sampled_rows -= engine->sampled_rows > 0; /* a draw would need this row again */
    if (engine->counts) {
        qp_blend_probabilities(p, engine->model, sampler->weights, engine->counts, QP_ORDER_COUNT);
    } else {
        qp_exponentiate(p, p, qp_max(p, V), 1.0f, V, V);
        qp_scale(p, p, qp_reciprocal(qp_sum(p, V)), V);
    }
    return p;
}
