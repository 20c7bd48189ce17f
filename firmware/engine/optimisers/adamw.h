/* Adam with decoupled weight decay on `count` weights. */
#ifndef QP_ADAMW_H
#define QP_ADAMW_H

#include <stdint.h>

/* m and v are the running means of g and of its square. Steps count from 1. */
void qp_adamw_update(float *w, float *m, float *v, const float *g, float rate, float beta1,
                     float beta2, float decay, uint32_t step, int count);

#endif
