/* Every product in every small shape, against the naive kernel. Exits 0 if all bits agree. */
#include "engine/kernels/matmul.h"
#include "engine/maths.h"
#include "engine/random.h"

enum { FLOATS = 16384, STAGING = 1000 };

typedef void product(const qp_core *, qp_mode, float *, int, const float *, int, const float *, int,
                     int, int, int);

static float a[FLOATS], b[FLOATS], fast[FLOATS], naive[FLOATS], staging[STAGING];

static void fill(float *x, uint32_t key, int count) {
    for (int i = 0; i < count; i++)
        x[i] = qp_uniform(key, (uint32_t)i) - 0.5f;
}

/* The strides leave gaps, and a row follows C, so a stray write is a difference too. */
static bool agree(const qp_core *core, qp_mode mode, int kind, int m, int n, int k) {
    static product *const products[] = {qp_matmul_nn, qp_matmul_nt, qp_matmul_tn};
    static const qp_core plain;
    int c_stride = n + 3, a_stride = (kind == 2 ? m : k) + 1, b_stride = (kind == 1 ? k : n) + 2;
    int count = (m + 1) * c_stride;
    fill(fast, 3, count);
    fill(naive, 3, count);
    qp_matmul_use_naive(false);
    products[kind](core, mode, fast, c_stride, a, a_stride, b, b_stride, m, n, k);
    qp_matmul_use_naive(true);
    products[kind](&plain, mode, naive, c_stride, a, a_stride, b, b_stride, m, n, k);
    for (int i = 0; i < count; i++)
        if (qp_bits_of(fast[i]) != qp_bits_of(naive[i]))
            return false;
    return true;
}

int main(void) {
    static const int depths[] = {1, 2, 7, 16, 164, 324};
    static qp_core cores[2] = {{.staging_floats = 0},
                               {.staging = staging, .staging_floats = STAGING}};
    fill(a, 1, FLOATS);
    fill(b, 2, FLOATS);
    for (int variant = 0; variant < 4; variant++)
        for (int kind = 0; kind < 3; kind++)
            for (int d = 0; d < 6; d++)
                for (int m = 2; m <= (d < 4 ? 18 : 2); m += 2)
                    for (int n = 4; n <= 48; n += 4)
                        if (!agree(&cores[variant >> 1], variant & 1 ? QP_ADD : QP_SET, kind, m, n,
                                   depths[d]))
                            return 1 + kind;
    return 0;
}
