#include "layers.h"

#include "../kernels/rows.h"

void qp_rotary_tables(float *cosines, float *sines, float base, int context, int head_size) {
    int half = head_size / 2;
    float log_ratio = -qp_log(base) * qp_reciprocal((float)half);
    for (int i = 0; i < half; i++) {
        float turns_per_step = qp_exp((float)i * log_ratio) * 0.159154943f; /* 1 / 2 pi */
        for (int t = 0; t < context; t++) {
            cosines[t * half + i] = qp_cos_turns((float)t * turns_per_step);
            sines[t * half + i] = qp_cos_turns(qp_fma((float)t, turns_per_step, -0.25f));
        }
    }
}

#ifndef QP_XTENSA_FPU /* which has these two in layers_xtensa.S */
void qp_rotary_forward(float *restrict x, const float *restrict cosines,
                       const float *restrict sines, int first_row, int rows, int length, int heads,
                       int head_size) {
    int half = head_size / 2;
    x += first_row * heads * head_size;
    for (int r = first_row; r < first_row + rows; r++) {
        const float *cosine = cosines + r % length * half, *sine = sines + r % length * half;
        for (int head = 0; head < heads; head++, x += head_size) {
            QP_EACH_BY(2, i, half) {
                float first = x[i], second = x[half + i];
                x[i] = qp_fma(-second, sine[i], first * cosine[i]);
                x[half + i] = qp_fma(first, sine[i], second * cosine[i]);
            }
        }
    }
}

void qp_rotary_backward(float *restrict dx, const float *restrict cosines,
                        const float *restrict sines, int first_row, int rows, int length, int heads,
                        int head_size) {
    int half = head_size / 2;
    dx += first_row * heads * head_size;
    for (int r = first_row; r < first_row + rows; r++) {
        const float *cosine = cosines + r % length * half, *sine = sines + r % length * half;
        for (int head = 0; head < heads; head++, dx += head_size) {
            QP_EACH_BY(2, i, half) {
                /* A rotation's transpose turns the other way. */
                float first = dx[i], second = dx[half + i];
                dx[i] = qp_fma(second, sine[i], first * cosine[i]);
                dx[half + i] = qp_fma(-first, sine[i], second * cosine[i]);
            }
        }
    }
}
#endif
