#include "optimisers.h"

#include "../kernels/matmul.h"
#include "../kernels/rows.h"

/* Each step maps a singular value s to A s + B s^3 + C s^5. Keller Jordan's coefficients. */
#define A 3.4445f
#define B (-4.7750f)
#define C 2.0315f

void qp_newton_schulz(const qp_core *core, float *x, float *scratch, int rows, int columns,
                      int steps) {
    bool tall = rows > columns;
    int count = rows * columns, side = tall ? columns : rows;
    float *gram = scratch, *factor = gram + side * side, *from = x, *to = factor + side * side;

    qp_scale(x, x, qp_rsqrt(qp_sum_of_squares(x, count) + 1e-14f), count);
    for (int step = 0; step < steps; step++) {
        if (tall)
            qp_matmul_tn(core, QP_SYMMETRIC, gram, side, from, columns, from, columns, side, side,
                         rows);
        else
            qp_matmul_nt(core, QP_SYMMETRIC, gram, side, from, columns, from, columns, side, side,
                         columns);

        /* factor = A I + B gram + C gram^2 */
        qp_matmul_nn(core, QP_SYMMETRIC, factor, side, gram, side, gram, side, side, side, side);
        qp_combine(factor, B, gram, C, side * side);
        for (int i = 0; i < side; i++)
            factor[i * side + i] += A;

        if (tall)
            qp_matmul_nn(core, QP_SET, to, columns, from, columns, factor, side, rows, columns,
                         side);
        else
            qp_matmul_nn(core, QP_SET, to, columns, factor, side, from, columns, rows, columns,
                         side);
        float *done = to;
        to = from;
        from = done;
    }
    if (from != x)
        qp_copy(x, from, count);
}

#ifndef QP_XTENSA_FPU /* which has these two in layers_xtensa.S */
void qp_nesterov(float *restrict m, float *restrict g, float momentum, int count) {
    QP_EACH(i, count) {
        float gradient = qp_flush(g[i]);
        m[i] = qp_flush(qp_fma(momentum, m[i], gradient));
        g[i] = qp_fma(momentum, m[i], gradient);
    }
}

void qp_descend(float *restrict w, const float *restrict direction, float rate, float kept,
                int count) {
    QP_EACH(i, count) w[i] = qp_flush(qp_fma(-rate, direction[i], kept * w[i]));
}
#endif

void qp_muon_update(const qp_core *core, float *restrict w, float *restrict m, float *restrict g,
                    float *scratch, float rate, float momentum, float decay, int rows, int columns,
                    int newton_schulz_steps) {
    int count = rows * columns;
    qp_nesterov(m, g, momentum, count);
    qp_newton_schulz(core, g, scratch, rows, columns, newton_schulz_steps);

    /* A layer with more outputs than inputs spreads an orthogonal step thinner: make up for it. */
    float widening = columns > rows ? (float)columns * qp_rsqrt((float)count) : 1.0f;
    qp_descend(w, g, rate * widening, qp_fma(-rate, decay, 1.0f), count);
}
