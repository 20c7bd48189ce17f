#include "selftest.h"

#include <stdint.h>

#include "../engine/kernels/matmul.h"
#include "../engine/maths.h"
#include "../engine/random.h"

/* The strides all differ, and leave gaps between rows that a kernel must neither read nor write. */
enum { A_STRIDE = 8, B_STRIDE = 28, B_TRANSPOSED_STRIDE = 12, C_STRIDE = 24 };
enum { A_FLOATS = 7 * A_STRIDE, B_FLOATS = 20 * B_TRANSPOSED_STRIDE, C_FLOATS = 6 * C_STRIDE };

typedef void (*product)(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                        int a_stride, const float *b, int b_stride, int m, int n, int k);

typedef struct {
    int m, n, k;
} shape;

/* Narrow tiles, wide tiles and both together, in one pair of rows and in several. */
static const shape shapes[] = {{2, 4, 1}, {4, 8, 2}, {2, 12, 3}, {4, 16, 4}, {6, 20, 7}};

/* (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which rounding the product first would lose. */
static bool multiply_add_is_fused(void) {
    volatile float factor = 1.0f + 0x1p-12f, addend = -(1.0f + 0x1p-11f);
    return qp_bits_of(qp_fma(factor, factor, addend)) == 0x33800000u;
}

/* Full-length mantissas, so that the order of a sum shows in its last bits. */
static void fill(float *matrix, uint32_t floats, uint32_t key) {
    for (uint32_t i = 0; i < floats; i++)
        matrix[i] = qp_uniform(key, i) - 0.5f;
}

static bool kernels_agree_on(product multiply, qp_mode mode, shape size) {
    static const qp_core unstaged = {0};
    _Alignas(16) float a[A_FLOATS], b[B_FLOATS], naive[C_FLOATS], fast[C_FLOATS];
    int b_stride = multiply == qp_matmul_nt ? B_TRANSPOSED_STRIDE : B_STRIDE;
    fill(a, A_FLOATS, 1);
    fill(b, B_FLOATS, 2);
    fill(naive, C_FLOATS, 3);
    fill(fast, C_FLOATS, 3);
    qp_matmul_use_naive(true);
    multiply(&unstaged, mode, naive, C_STRIDE, a, A_STRIDE, b, b_stride, size.m, size.n, size.k);
    qp_matmul_use_naive(false);
    multiply(&unstaged, mode, fast, C_STRIDE, a, A_STRIDE, b, b_stride, size.m, size.n, size.k);
    for (int i = 0; i < C_FLOATS; i++)
        if (qp_bits_of(naive[i]) != qp_bits_of(fast[i]))
            return false;
    return true;
}

static bool kernels_agree(void) {
    static const product products[] = {qp_matmul_nn, qp_matmul_nt, qp_matmul_tn};
    for (unsigned p = 0; p < sizeof products / sizeof *products; p++)
        for (unsigned s = 0; s < sizeof shapes / sizeof *shapes; s++)
            if (!kernels_agree_on(products[p], QP_SET, shapes[s]) ||
                !kernels_agree_on(products[p], QP_ADD, shapes[s]))
                return false;
    return true;
}

void qp_selftest_run(qp_selftest *result) {
    result->fused = multiply_add_is_fused();
    bool agree = kernels_agree();
    qp_matmul_use_naive(!agree);
#ifdef __XTENSA__
    result->kernels = agree ? QP_KERNELS_ASSEMBLY : QP_KERNELS_FALLBACK;
#else
    result->kernels = agree ? QP_KERNELS_PORTABLE : QP_KERNELS_FALLBACK;
#endif
}
