#ifndef QP_INITIALISE_H
#define QP_INITIALISE_H

#include "model.h"

/* Entry i of tensor number n is 1 if i < ones; else +0 if the deviation is 0; else the float32
 * product deviation * qp_normal(key, i), key = qp_random(qp_random(seed, QP_STREAM_WEIGHTS), n). */
void qp_initialise(float *weights, const qp_model *model, uint32_t seed);

#endif
