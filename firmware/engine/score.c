#include "score.h"

#include "maths.h"
#include "network/network.h"

void qp_score_begin(qp_score *score, const qp_text *text, const float *weights) {
    *score = (qp_score){.text = text, .weights = weights};
}

/* Newlines stand before the text, where index - 1 wraps round, and pad its end. */
static qp_symbol symbol_or_newline(const qp_text *text, uint32_t index) {
    return index < text->length ? qp_text_at(text, index) : QP_NEWLINE;
}

/* Kahan's sum. */
static void add(qp_score *score, float loss) {
    float corrected = loss - score->lost, total = score->nats + corrected;
    score->lost = (total - score->nats) - corrected;
    score->nats = total;
}

bool qp_score_advance(qp_score *score, qp_trainer *trainer) {
    const qp_model *model = trainer->model;
    const qp_text *text = score->text;
    uint32_t context = (uint32_t)model->context, stride = context / 2;
    uint32_t first = score->scored ? score->scored - stride : 0;

    int windows = 1;
    while (windows < model->pass_windows && first + (uint32_t)(windows + 1) * stride < text->length)
        windows++;
    qp_pass pass = qp_trainer_pass(trainer, score->weights, windows, model->context);
    qp_symbol *symbols = qp_saved_symbols(&pass, model->activations.symbols);
    qp_symbol *targets = qp_saved_symbols(&pass, model->activations.targets);
    for (uint32_t w = 0; w < (uint32_t)windows; w++) {
        for (uint32_t index = first + w * stride, t = 0; t < context; t++, index++) {
            *symbols++ = symbol_or_newline(text, index - 1);
            *targets++ = symbol_or_newline(text, index);
        }
    }
    qp_network_forward(&pass);
    qp_network_losses(&pass);

    const float *losses = qp_saved(&pass, model->activations.losses);
    for (uint32_t w = 0; w < (uint32_t)windows; w++, losses += context) {
        uint32_t start = first + w * stride;
        for (; score->scored < start + context && score->scored < text->length; score->scored++)
            add(score, losses[score->scored - start]);
    }
    return score->scored == text->length;
}

float qp_score_bits(const qp_score *score) {
    return score->nats * qp_reciprocal((float)(int32_t)score->scored) * QP_LOG2_E;
}
