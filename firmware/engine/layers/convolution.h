/* A causal convolution of each channel: y[t] = sum over j of taps[j] * x[t - j].
 * x, y and their gradients are [rows, width], in windows of `length`; taps is [tap_count, width].
 */
#ifndef QP_CONVOLUTION_H
#define QP_CONVOLUTION_H

/* Writes `rows` rows of y from `first_row` on, so that two cores can share a window. */
void qp_convolution_forward(float *y, const float *x, const float *taps, int first_row, int rows,
                            int length, int width, int tap_count);
/* Sets dx. */
void qp_convolution_backward(float *dx, const float *dy, const float *taps, int rows, int length,
                             int width, int tap_count);
/* Adds to dtaps. */
void qp_convolution_backward_weights(float *dtaps, const float *dy, const float *x, int rows,
                                     int length, int width, int tap_count);

#endif
