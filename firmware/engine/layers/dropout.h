/* Dropout on `count` numbers; both work in place. Entry i is dropped when
 * qp_uniform(key, first + i) < rate, and otherwise divided by 1 - rate. The mask is never stored.
 *
 * In the network, first + i counts through the [batch, context, width] array of the whole step, and
 * key = qp_random(qp_random(qp_random(seed, QP_STREAM_DROPOUT), step), site), steps from 1. */
#ifndef QP_DROPOUT_H
#define QP_DROPOUT_H

#include <stdint.h>

void qp_dropout_forward(float *y, const float *x, uint32_t key, uint32_t first, float rate,
                        int count);
/* Sets dx. */
void qp_dropout_backward(float *dx, const float *dy, uint32_t key, uint32_t first, float rate,
                         int count);

#endif
