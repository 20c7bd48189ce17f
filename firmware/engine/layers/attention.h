/* Causal attention for one head of one window: p = softmax(mask(q k^T / sqrt(head_size))), y = p v.
 * q, k, v, y and their gradients are [length, head_size], with rows `width` apart since the other
 * heads lie between; p and dscores are [length, length]. Sizes are multiples of 4. */
#ifndef QP_ATTENTION_H
#define QP_ATTENTION_H

#include "../cores.h"

void qp_attention_forward(const qp_core *core, float *y, float *p, const float *q, const float *k,
                          const float *v, int length, int head_size, int width);
/* Sets dq, dk and dv. dscores is scratch. */
void qp_attention_backward(const qp_core *core, float *dq, float *dk, float *dv, float *dscores,
                           const float *dy, const float *p, const float *q, const float *k,
                           const float *v, int length, int head_size, int width);

#endif
