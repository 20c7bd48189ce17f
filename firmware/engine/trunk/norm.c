#include "layers.h"

#include "../kernels/rows.h"

#define EPSILON 1e-5f

void qp_layer_norm_forward(float *restrict y, float *restrict xhat, float *rstd, const float *x,
                           const float *gain, const float *bias, int rows, int width) {
    float per_entry = qp_reciprocal((float)width);
    for (int r = 0; r < rows; r++, x += width, xhat += width, y += width) {
        float mean = qp_sum(x, width) * per_entry;
        QP_EACH(i, width) xhat[i] = x[i] - mean;
        rstd[r] = qp_rsqrt(qp_fma(qp_dot(xhat, xhat, width), per_entry, EPSILON));
        qp_scale(xhat, xhat, rstd[r], width);
        QP_EACH(i, width) y[i] = qp_fma(gain[i], xhat[i], bias[i]);
    }
}

void qp_layer_norm_backward(float *restrict dx, const float *dy, const float *xhat,
                            const float *rstd, const float *gain, int rows, int width) {
    float per_entry = qp_reciprocal((float)width);
    for (int r = 0; r < rows; r++, dx += width, dy += width, xhat += width) {
        /* dxhat = dy * gain is cheaper to make again than to keep. */
        float mean_dxhat = qp_dot(dy, gain, width) * per_entry;
        float mean_dxhat_xhat = qp_dot3(dy, gain, xhat, width) * per_entry;
        QP_EACH(i, width) {
            float centred = qp_fma(dy[i], gain[i], -mean_dxhat);
            dx[i] = qp_fma(rstd[r], qp_fma(-mean_dxhat_xhat, xhat[i], centred), dx[i]);
        }
    }
}

void qp_layer_norm_backward_weights(float *dgain, float *dbias, const float *dy, const float *xhat,
                                    int rows, int width) {
    for (int r = 0; r < rows; r++, dy += width, xhat += width) {
        qp_add_product(dgain, dy, xhat, width);
        qp_add(dbias, dy, width);
    }
}

void qp_rms_norm_forward(float *restrict y, float *restrict rstd, const float *x, int rows,
                         int width) {
    float per_entry = qp_reciprocal((float)width);
    for (int r = 0; r < rows; r++)
        rstd[r] = qp_dot(x + r * width, x + r * width, width);
    for (int r = 0; r < rows; r++)
        rstd[r] = qp_rsqrt(qp_fma(rstd[r], per_entry, EPSILON));
    for (int r = 0; r < rows; r++, x += width, y += width)
        qp_scale(y, x, rstd[r], width);
}

#ifndef QP_XTENSA_FPU /* which has this in layers_xtensa.S */
void qp_rms_norm_backward(float *restrict dx, const float *dy, const float *y, const float *rstd,
                          int rows, int width) {
    float per_entry = qp_reciprocal((float)width);
    for (int r = 0; r < rows; r++, dx += width, dy += width, y += width) {
        float mean_dy_y = qp_dot(dy, y, width) * per_entry;
        QP_EACH(i, width) dx[i] = qp_fma(rstd[r], qp_fma(-mean_dy_y, y[i], dy[i]), dx[i]);
    }
}
#endif
