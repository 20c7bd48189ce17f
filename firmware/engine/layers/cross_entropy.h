/* Softmax and cross-entropy together. logits, p and dlogits are [rows, vocabulary] and may all be
 * one array; targets and losses are [rows]. vocabulary is a multiple of 4. */
#ifndef QP_CROSS_ENTROPY_H
#define QP_CROSS_ENTROPY_H

#include "../model.h"

/* p = softmax(logits),  losses = -log p[target] */
void qp_cross_entropy_forward(float *losses, float *p, const float *logits,
                              const qp_symbol *targets, int rows, int vocabulary);
/* Sets dlogits for the loss scale * sum(losses). */
void qp_cross_entropy_backward(float *dlogits, const float *p, const qp_symbol *targets,
                               float scale, int rows, int vocabulary);

#endif
