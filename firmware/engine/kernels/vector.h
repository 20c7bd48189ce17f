/* The widest float vector that the host has. Loads and stores take the first `count` lanes, a
 * multiple of 4. */
#ifndef QP_VECTOR_H
#define QP_VECTOR_H

#include "../maths.h"

#define QP_INLINE static inline __attribute__((always_inline))

typedef float qp_quad __attribute__((vector_size(16), aligned(4), may_alias));

#if defined(__AVX512F__)
#include <immintrin.h>
#define QP_LANES 16
#define QP_TILE_ROWS 8
typedef __m512 qp_vector;
QP_INLINE __mmask16 qp_first_lanes(int count) {
    return (__mmask16)((1u << count) - 1);
}
QP_INLINE qp_vector qp_load(const float *from, int count) {
    return _mm512_maskz_loadu_ps(qp_first_lanes(count), from);
}
QP_INLINE void qp_store(float *to, qp_vector x, int count) {
    _mm512_mask_storeu_ps(to, qp_first_lanes(count), x);
}
QP_INLINE qp_vector qp_lanes_fma(float a, qp_vector b, qp_vector c) {
    return _mm512_fmadd_ps(_mm512_set1_ps(a), b, c);
}

#elif defined(__AVX2__) && defined(__FMA__)
#include <immintrin.h>
#define QP_LANES 8
#define QP_TILE_ROWS 6 /* twelve sums, two of B and one of A: 15 of the 16 registers */
typedef __m256 qp_vector;
QP_INLINE qp_vector qp_load(const float *from, int count) {
    return count == 8 ? _mm256_loadu_ps(from)
                      : _mm256_insertf128_ps(_mm256_setzero_ps(), _mm_loadu_ps(from), 0);
}
QP_INLINE void qp_store(float *to, qp_vector x, int count) {
    if (count == 8)
        _mm256_storeu_ps(to, x);
    else
        _mm_storeu_ps(to, _mm256_castps256_ps128(x));
}
QP_INLINE qp_vector qp_lanes_fma(float a, qp_vector b, qp_vector c) {
    return _mm256_fmadd_ps(_mm256_set1_ps(a), b, c);
}

#elif defined(__wasm_simd128__) /* It cannot fuse, so lanes hold floats as doubles: see qp_fma. */
#include <wasm_simd128.h>
#define QP_LANES 2
#define QP_TILE_ROWS 4
typedef double qp_vector __attribute__((vector_size(16)));
QP_INLINE qp_vector qp_load(const float *from, int count) {
    (void)count;
    return (qp_vector)wasm_f64x2_promote_low_f32x4(wasm_v128_load64_zero(from));
}
QP_INLINE void qp_store(float *to, qp_vector x, int count) {
    (void)count;
    wasm_v128_store64_lane(to, wasm_f32x4_demote_f64x2_zero((v128_t)x), 0);
}
QP_INLINE qp_vector qp_lanes_fma(float a, qp_vector b, qp_vector c) {
    v128_t sum = (v128_t)((double)a * b + c);
    /* A sum's low word tells whether it is half-way, and its high word whether it is denormal. */
    v128_t words = sum & wasm_u64x2_const_splat(0x7fffffff1fffffff);
    v128_t above = wasm_i32x4_sub(words, wasm_u64x2_const_splat(0x0000000110000000));
    v128_t is_hard = wasm_u32x4_lt(above, wasm_u64x2_const_splat(0x380fffff00000001));
    if (__builtin_expect(wasm_v128_any_true(is_hard), 0))
        return (qp_vector){(double)qp_fma(a, (float)b[0], (float)c[0]),
                           (double)qp_fma(a, (float)b[1], (float)c[1])};
    return (qp_vector)wasm_f64x2_promote_low_f32x4(wasm_f32x4_demote_f64x2_zero(sum));
}

#else /* Arm's NEON, and whatever else the compiler can map four lanes to. */
#define QP_LANES 4
#define QP_TILE_ROWS 8
typedef float qp_vector __attribute__((vector_size(16)));
QP_INLINE qp_vector qp_load(const float *from, int count) {
    (void)count;
    return *(const qp_quad *)from;
}
QP_INLINE void qp_store(float *to, qp_vector x, int count) {
    (void)count;
    *(qp_quad *)to = x;
}
QP_INLINE qp_vector qp_lanes_fma(float a, qp_vector b, qp_vector c) {
    for (int i = 0; i < 4; i++)
        c[i] = qp_fma(a, b[i], c[i]);
    return c;
}
#endif

#ifdef __clang__
#define QP_SHUFFLE __builtin_shufflevector
#else
typedef int qp_quad_index __attribute__((vector_size(16)));
#define QP_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (qp_quad_index){__VA_ARGS__})
#endif

#endif
