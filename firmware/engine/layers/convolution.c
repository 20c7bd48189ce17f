#include "convolution.h"

#include "../kernels/rows.h"

void qp_convolution_forward(float *restrict y, const float *x, const float *taps, int first_row,
                            int rows, int length, int width, int tap_count) {
    for (int r = first_row; r < first_row + rows; r++) {
        int t = r % length;
        QP_EACH(i, width) y[r * width + i] = taps[i] * x[r * width + i];
        for (int j = 1; j < tap_count && j <= t; j++)
            qp_add_product(y + r * width, taps + j * width, x + (r - j) * width, width);
    }
}

void qp_convolution_backward(float *restrict dx, const float *dy, const float *taps, int rows,
                             int length, int width, int tap_count) {
    for (int r = 0; r < rows; r++) {
        int t = r % length;
        QP_EACH(i, width) dx[r * width + i] = taps[i] * dy[r * width + i];
        for (int j = 1; j < tap_count && t + j < length; j++)
            qp_add_product(dx + r * width, taps + j * width, dy + (r + j) * width, width);
    }
}

void qp_convolution_backward_weights(float *dtaps, const float *dy, const float *x, int rows,
                                     int length, int width, int tap_count) {
    for (int r = 0; r < rows; r++) {
        int t = r % length;
        for (int j = 0; j < tap_count && j <= t; j++)
            qp_add_product(dtaps + j * width, dy + r * width, x + (r - j) * width, width);
    }
}
