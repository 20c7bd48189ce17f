#include "selftest.h"

#include <stdint.h>

#include "../engine/kernels/matmul.h"
#include "../engine/random.h"

/* Every matrix lies in a square of this side, so rows have gaps that a kernel must leave alone. */
enum { SIDE = 12, FLOATS = SIDE * SIDE };

typedef void (*product)(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                        int a_stride, const float *b, int b_stride, int m, int n, int k);

typedef struct {
    int m, n, k;
} shape;

/* One tile and many; inner lengths that leave every remainder of an unrolled loop. */
static const shape shapes[] = {{2, 4, 1}, {2, 8, 2},  {4, 4, 3},   {6, 8, 4},
                               {8, 4, 5}, {6, 12, 7}, {10, 8, 10}, {12, 12, 12}};

static uint32_t bits_of(float value) {
    union {
        float value;
        uint32_t bits;
    } both = {value};
    return both.bits;
}

/* (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which rounding the product first would lose. */
static bool multiply_add_is_fused(void) {
    volatile float factor = 1.0f + 0x1p-12f, addend = -(1.0f + 0x1p-11f);
    return bits_of(__builtin_fmaf(factor, factor, addend)) == 0x33800000u;
}

/* Full-length mantissas, so that the order of a sum shows in its last bits. */
static void fill(float *matrix, uint32_t key) {
    for (uint32_t i = 0; i < FLOATS; i++)
        matrix[i] = qp_uniform(key, i) - 0.5f;
}

static bool kernels_agree_on(product multiply, qp_mode mode, shape size) {
    _Alignas(16) float a[FLOATS], b[FLOATS], naive[FLOATS], fast[FLOATS];
    const qp_core core = {0};
    fill(a, 1);
    fill(b, 2);
    fill(naive, 3);
    fill(fast, 3);
    qp_matmul_use_naive(true);
    multiply(&core, mode, naive, SIDE, a, SIDE, b, SIDE, size.m, size.n, size.k);
    qp_matmul_use_naive(false);
    multiply(&core, mode, fast, SIDE, a, SIDE, b, SIDE, size.m, size.n, size.k);
    for (int i = 0; i < FLOATS; i++)
        if (bits_of(naive[i]) != bits_of(fast[i]))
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
