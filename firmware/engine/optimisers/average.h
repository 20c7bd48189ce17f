/* An exponential moving average of `count` weights. */
#ifndef QP_AVERAGE_H
#define QP_AVERAGE_H

#include <stdint.h>

/* Early steps use less than `decay`, so that the random start is soon forgotten. */
void qp_average_update(float *average, const float *w, float decay, uint32_t step, int count);

#endif
