/* Loops over a row of floats, whose `count` is a multiple of 4.
 *
 * Sums run in four interleaved lanes, joined as (0 + 1) + (2 + 3). That order is part of the
 * result. It gives the chip four independent accumulators and a vector unit one register. */
#ifndef QP_ROWS_H
#define QP_ROWS_H

#include "../maths.h"

/* The chip issues in order, so a loop hides the FPU's latency only if it is unrolled. A host
 * compiler vectorises the plain form best. QP_EACH is for a count that is a multiple of 4, or of
 * `step`, and for turns that do not depend on each other. QP_PADDING is the fewest floats that are
 * worth leaving off the end of a row. */
#ifdef QP_XTENSA_FPU
#define QP_UNROLLED _Pragma("GCC unroll 4")
#define QP_EACH_BY(step, i, count)                                                                 \
    for (int i##_tile = 0; i##_tile < (count); i##_tile += (step))                                 \
    QP_UNROLLED for (int i##_lane = 0, i = i##_tile; i##_lane < (step); i##_lane++, i++)
#define QP_PADDING 4
#else
#define QP_UNROLLED
#if defined(__clang__) || !defined(__OPTIMIZE__)
#define QP_EACH_BY(step, i, count) for (int i = 0; i < (count); i++)
#else /* GCC would test for overlap first, and leave a short row to scalar code. */
#define QP_EACH_BY(step, i, count) _Pragma("GCC ivdep") for (int i = 0; i < (count); i++)
#endif
#define QP_PADDING 32
#endif
#define QP_EACH(i, count) QP_EACH_BY(4, i, count)

/* Left rolled up, the chip's compiler would keep the lanes in memory. */
#define QP_EACH_LANE(i) QP_UNROLLED for (int i = 0; i < 4; i++)

/* How much of a row of `length` to work on, when only its first `count` floats matter. */
static inline int qp_padded(int count, int length) {
    int padded = (count + QP_PADDING - 1) & -QP_PADDING;
    return padded < length ? padded : length;
}

static inline float qp_dot3(const float *x, const float *y, const float *z, int count) {
    float lane[4] = {0};
    for (const float *end = x + count; x < end; x += 4, y += 4, z += 4)
        QP_EACH_LANE (i)
            lane[i] = qp_fma(x[i] * y[i], z[i], lane[i]);
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

#ifndef QP_XTENSA_FPU
/* Given an array, GCC would keep each lane in a register of its own. */
typedef float qp_lanes __attribute__((vector_size(16)));

static inline float qp_sum(const float *x, int count) {
    qp_lanes lane = {0};
    for (const float *end = x + count; x < end; x += 4)
        QP_EACH_LANE (i)
            lane[i] += x[i];
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

static inline float qp_dot(const float *x, const float *y, int count) {
    qp_lanes lane = {0};
    for (const float *end = x + count; x < end; x += 4, y += 4)
        QP_EACH_LANE (i)
            lane[i] = qp_fma(x[i], y[i], lane[i]);
    return (lane[0] + lane[1]) + (lane[2] + lane[3]);
}

/* Here any count from 1 will do. */
static inline float qp_max(const float *x, int count) {
    float lane[4] = {x[0], x[0], x[0], x[0]};
    for (; count >= 4; count -= 4, x += 4)
        QP_EACH_LANE (i)
            lane[i] = qp_larger(x[i], lane[i]);
    while (count--)
        lane[0] = qp_larger(x[count], lane[0]);
    return qp_larger(qp_larger(lane[3], lane[2]), qp_larger(lane[1], lane[0]));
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

/* y = x * factor, in place or not */
static inline void qp_scale(float *y, const float *x, float factor, int count) {
    QP_EACH(i, count) y[i] = x[i] * factor;
}

/* y = a * x + b * y */
static inline void qp_combine(float *restrict y, float a, const float *restrict x, float b,
                              int count) {
    QP_EACH(i, count) y[i] = qp_fma(a, x[i], b * y[i]);
}

/* y = every `stride`th float of x */
static inline void qp_gather(float *restrict y, const float *restrict x, int stride, int count) {
    QP_EACH(i, count) y[i] = x[i * stride];
}

/* y += a * b, entry by entry */
static inline void qp_add_product(float *restrict y, const float *restrict a,
                                  const float *restrict b, int count) {
    QP_EACH(i, count) y[i] = qp_fma(a[i], b[i], y[i]);
}

/* The same for `terms` rows of a and of b, in turn. Those of b are `b_stride` apart. */
static inline void qp_add_products(float *restrict y, const float *a, const float *b, int b_stride,
                                   int terms, int count) {
    for (int j = 0; j < terms; j++)
        qp_add_product(y, a + j * count, b + j * b_stride, count);
}

/* The same, but it sets y, and needs at least one term. */
static inline void qp_sum_products(float *restrict y, const float *a, const float *b, int b_stride,
                                   int terms, int count) {
    QP_EACH(i, count) y[i] = a[i] * b[i];
    qp_add_products(y, a + count, b + (terms > 1) * b_stride, b_stride, terms - 1, count);
}

/* y = e^((x - largest) * scale) in the first `count` floats, any number from 1, and 0 in the rest
 * of `length`. In place or not. */
static inline void qp_exponentiate(float *y, const float *x, float largest, float scale, int count,
                                   int length) {
    int padded = qp_padded(count, length);
    QP_EACH(i, padded) {
        uint32_t kept = -(uint32_t)(i < count); /* a branch would leave the row to scalar code */
        y[i] = qp_float_of(qp_bits_of(qp_exp((x[i] - largest) * scale)) & kept);
    }
    qp_zero(y + padded, length - padded);
}

#else /* The same functions, from rows_xtensa.S. */
float qp_sum(const float *x, int count);
float qp_dot(const float *x, const float *y, int count);
float qp_max(const float *x, int count);
void qp_zero(float *y, int count);
void qp_copy(float *y, const float *x, int count);
void qp_add(float *y, const float *x, int count);
void qp_scale(float *y, const float *x, float factor, int count);
void qp_combine(float *y, float a, const float *x, float b, int count);
void qp_gather(float *y, const float *x, int stride, int count);
void qp_add_product(float *y, const float *a, const float *b, int count);
void qp_add_products(float *y, const float *a, const float *b, int b_stride, int terms, int count);
void qp_sum_products(float *y, const float *a, const float *b, int b_stride, int terms, int count);
void qp_exponentiate(float *y, const float *x, float largest, float scale, int count, int length);
#endif

#endif
