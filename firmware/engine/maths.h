/* Elementary functions from adds, multiplies and fused multiply-adds alone, which IEEE 754 fixes
 * to the bit. No two maths libraries agree that well, and the chip has no divide instruction.
 * Each is good to a few units in the last place, and passes a NaN on. */
#ifndef QP_MATHS_H
#define QP_MATHS_H

#include "include/qapla.h"
#include "kernels/target.h"

#define QP_LOG2_E 1.44269504f

/* Below this, e^x is taken as zero: far too small to change a sum, far too large to underflow. */
#define QP_EXP_FLOOR (-30.0f)

/* Stored values below this become zero, so no result depends on how a chip treats denormals. */
#define QP_TINY 1e-15f

#if defined(QP_SOFT_FLOAT) || defined(__wasm__) || (defined(__SSE2_MATH__) && !defined(__FMA__))
/* With no such instruction, an x86's fmaf is a hundred times slower, and newlib's rounds twice.
 * The product is exact in a double. Rounding the sum to a double and then to a float goes wrong
 * only if the first lands half-way between two floats: then it is moved a step towards the true
 * sum. */
static inline float qp_fma(float a, float b, float c) {
    double product = (double)a * (double)b, addend = (double)c;
    union {
        double value;
        uint64_t bits;
    } sum = {product + addend};
    bool half_way = (sum.bits & 0x1fffffff) == 0x10000000;
    bool denormal = (sum.bits << 1) - 1 < (uint64_t)(1023 - 126) << 53; /* its steps are wider */
    if (__builtin_expect(half_way || (denormal && sum.bits % 2 == 0), 0)) {
        double part = sum.value - product;
        double lost = ((product - (sum.value - part)) + (addend - part)) * sum.value;
        sum.bits += (uint64_t)((lost > 0) - (lost < 0));
    }
    return (float)sum.value;
}
#else
static inline float qp_fma(float a, float b, float c) {
    return __builtin_fmaf(a, b, c);
}
#endif

static inline float qp_larger(float x, float y) {
    return x > y ? x : y;
}

static inline float qp_smaller(float x, float y) {
    return x < y ? x : y;
}

static inline float qp_flush(float x) {
    return __builtin_fabsf(x) < QP_TINY ? 0.0f : x;
}

/* 1 / x, for 1e-37 < x < 1e37. Negating the exponent is within 6%; Newton squares the error. */
static inline float qp_reciprocal(float x) {
    float y = qp_float_of(0x7ef311c7u - qp_bits_of(x));
    y = qp_fma(y, qp_fma(-x, y, 1.0f), y);
    y = qp_fma(y, qp_fma(-x, y, 1.0f), y);
    return qp_fma(y, qp_fma(-x, y, 1.0f), y);
}

/* 1 / sqrt(x), for 1e-37 < x. The first guess halves the exponent as well. */
static inline float qp_rsqrt(float x) {
    float y = qp_float_of(0x5f375a86u - (qp_bits_of(x) >> 1));
    float half = -0.5f * x;
    y = qp_fma(y, qp_fma(half * y, y, 0.5f), y);
    y = qp_fma(y, qp_fma(half * y, y, 0.5f), y);
    return qp_fma(y, qp_fma(half * y, y, 0.5f), y);
}

/* e^x, for x < 88: 2^n e^r, with n the whole number nearest to x / ln 2. */
static inline float qp_exp(float x) {
    const float shift = 0x1.8p23f; /* adding it rounds to a whole number, left in the low bits */
    float shifted = qp_fma(x, QP_LOG2_E, shift);
    float n = shifted - shift;
    float r = qp_fma(n, 2.12194440e-4f, qp_fma(n, -0.693359375f, x)); /* ln 2, in two pieces */
    float series = qp_fma(r, 1.0f / 720, 1.0f / 120);
    series = qp_fma(r, series, 1.0f / 24);
    series = qp_fma(r, series, 1.0f / 6);
    series = qp_fma(r, series, 0.5f);
    series = qp_fma(r, series, 1.0f);
    series = qp_fma(r, series, 1.0f);
    float y = series * qp_float_of((qp_bits_of(shifted) + 127) << 23);
    return x < QP_EXP_FLOOR ? 0.0f : y;
}

/* ln x, for 1e-37 < x. */
float qp_log(float x);

/* cos(2 pi turns), for |turns| < 1e6. */
float qp_cos_turns(float turns);

/* x^n for 0 <= x <= 1, flushed. */
float qp_power(float x, uint32_t n);

static inline int qp_least(int a, int b) {
    return a < b ? a : b;
}

#endif
