#include "maths.h"

float qp_log(float x) {
    /* x = 2^n m with m near 1, and ln m = 2 atanh(s). */
    const uint32_t root_half = 0x3f3504f3u;
    uint32_t shifted = qp_bits_of(x) + (0x3f800000u - root_half);
    float n = (float)((int32_t)(shifted >> 23) - 127);
    float m = qp_float_of((shifted & 0x7fffffu) + root_half);
    float s = (m - 1.0f) * qp_reciprocal(m + 1.0f), square = s * s;
    float series = qp_fma(square, 2.0f / 9, 2.0f / 7);
    series = qp_fma(square, series, 2.0f / 5);
    series = qp_fma(square, series, 2.0f / 3);
    series = qp_fma(square, series, 2.0f);
    return qp_is_finite(x) ? qp_fma(n, 0.693147181f, s * series) : x;
}

float qp_cos_turns(float turns) {
    /* The cosine is the sine of what is left to a quarter turn. */
    float fraction = turns - ((turns + 0x1.8p23f) - 0x1.8p23f);
    float x = 6.28318531f * (0.25f - __builtin_fabsf(fraction)), square = x * x;
    float series = qp_fma(square, 1.0f / 6227020800.0f, -1.0f / 39916800);
    series = qp_fma(square, series, 1.0f / 362880);
    series = qp_fma(square, series, -1.0f / 5040);
    series = qp_fma(square, series, 1.0f / 120);
    series = qp_fma(square, series, -1.0f / 6);
    return qp_fma(x * square, series, x);
}

float qp_power(float x, uint32_t n) {
    float product = 1.0f;
    for (x = qp_flush(x); n; n >>= 1, x = qp_flush(x * x))
        if (n & 1)
            product = qp_flush(product * x);
    return product;
}
