/* Loops over a row of floats, whose `count` is a multiple of 4.
 *
 * Sums run in four interleaved lanes, joined as (0 + 1) + (2 + 3). That order is part of the
 * result. It gives the chip four independent accumulators and a vector unit one register. */
#ifndef QP_ROWS_H
#define QP_ROWS_H

#include "../maths.h"

/* The chip issues in order, so a loop hides the FPU's latency only if it is unrolled. A host
 * compiler vectorises the plain form best. QP_EACH is for a count that is a multiple of 4. */
#ifdef __XTENSA__
#define QP_UNROLLED _Pragma("GCC unroll 4")
#define QP_EACH(i, count)                                                                          \
    for (int i##_tile = 0; i##_tile < (count); i##_tile += 4)                                      \
    QP_UNROLLED for (int i##_lane = 0, i = i##_tile; i##_lane < 4; i##_lane++, i++)
#else
#define QP_UNROLLED
#define QP_EACH(i, count) for (int i = 0; i < (count); i++)
#endif

/* Left rolled up, the chip's compiler would keep the lanes in memory. */
#define QP_EACH_LANE(i) QP_UNROLLED for (int i = 0; i < 4; i++)

static inline float qp_sum(const float *x, int count) {
    float lane[4] = {0};
    for (const float *end = x + count; x < end; x += 4)
        QP_EACH_LANE (i)
            lane[i] += x[i];
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

static inline float qp_dot(const float *x, const float *y, int count) {
    float lane[4] = {0};
    for (const float *end = x + count; x < end; x += 4, y += 4)
        QP_EACH_LANE (i)
            lane[i] = qp_fma(x[i], y[i], lane[i]);
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

static inline float qp_dot3(const float *x, const float *y, const float *z, int count) {
    float lane[4] = {0};
    for (const float *end = x + count; x < end; x += 4, y += 4, z += 4)
        QP_EACH_LANE (i)
            lane[i] = qp_fma(x[i] * y[i], z[i], lane[i]);
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

/* Here any count from 1 will do. */
static inline float qp_max(const float *x, int count) {
    float largest = x[0];
    for (int i = 1; i < count; i++)
        largest = x[i] > largest ? x[i] : largest;
    return largest;
}

static inline void qp_zero(float *y, int count) {
    QP_EACH(i, count) y[i] = 0.0f;
}

static inline void qp_copy(float *restrict y, const float *restrict x, int count) {
    QP_EACH(i, count) y[i] = x[i];
}

/* y += x */
static inline void qp_add(float *restrict y, const float *restrict x, int count) {
    QP_EACH(i, count) y[i] += x[i];
}

/* y += a * b, entry by entry */
static inline void qp_add_product(float *restrict y, const float *restrict a,
                                  const float *restrict b, int count) {
    QP_EACH(i, count) y[i] = qp_fma(a[i], b[i], y[i]);
}

/* y *= factor */
static inline void qp_scale(float *y, float factor, int count) {
    QP_EACH(i, count) y[i] *= factor;
}

/* y = e^y */
static inline void qp_exponentiate(float *y, int count) {
    for (int i = 0; i < count; i++)
        y[i] = qp_exp(y[i]);
}

#endif
