/* Generating text, a symbol at a time. A trainer has room for one sampler's context. */
#ifndef QP_SAMPLE_H
#define QP_SAMPLE_H

#include "trainer.h"

typedef struct {
    const float *weights;
    uint32_t key, drawn;
    float temperature;
    int choices, known;
} qp_sampler;

/* Begins after a newline. Only the first `choices` symbols, the alphabet in use, are drawn.
 * A temperature below 0.001 always takes the likeliest. */
void qp_sample_begin(qp_sampler *sampler, qp_trainer *trainer, const float *weights, uint32_t seed,
                     float temperature, int choices);

/* Adds a symbol of a prompt to the context. Costs no pass. */
void qp_sample_feed(qp_sampler *sampler, qp_trainer *trainer, qp_symbol symbol);

/* Draws a symbol from the last `context` ones, and feeds it. Draw number i (from 0) is the first
 * symbol at which the running sum of probabilities exceeds
 * qp_uniform(qp_random(seed, QP_STREAM_SAMPLES), i). */
qp_symbol qp_sample_next(qp_sampler *sampler, qp_trainer *trainer);

#endif
