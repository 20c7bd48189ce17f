#include "initialise.h"

#include "random.h"

void qp_initialise(float *weights, const qp_model *model, uint32_t seed) {
    for (int n = 0; n < model->tensor_count; n++) {
        const qp_tensor *tensor = &model->tensors[n];
        uint32_t key = qp_random(qp_random(seed, QP_STREAM_WEIGHTS), (uint32_t)n);
        float *w = weights + tensor->offset, deviation = tensor->deviation;
        for (int i = 0; i < tensor->ones; i++)
            w[i] = 1.0f;
        for (int i = tensor->ones; i < tensor->rows * tensor->columns; i++)
            w[i] = deviation > 0.0f ? deviation * qp_normal(key, (uint32_t)i) : 0.0f;
    }
}
