/* LayerNorm and RMS norm of each row. x, y, xhat and their gradients are [rows, width]; rstd is
 * [rows]; gain and bias are [width]. */
#ifndef QP_NORM_H
#define QP_NORM_H

/* xhat = (x - mean) * rstd,  y = gain * xhat + bias */
void qp_layer_norm_forward(float *y, float *xhat, float *rstd, const float *x, const float *gain,
                           const float *bias, int rows, int width);
/* Adds to dx, where the residual stream's own gradient already is. */
void qp_layer_norm_backward(float *dx, const float *dy, const float *xhat, const float *rstd,
                            const float *gain, int rows, int width);
/* Adds to dgain and dbias. */
void qp_layer_norm_backward_weights(float *dgain, float *dbias, const float *dy, const float *xhat,
                                    int rows, int width);

/* y = x * rstd */
void qp_rms_norm_forward(float *y, float *rstd, const float *x, int rows, int width);
/* Adds to dx. */
void qp_rms_norm_backward(float *dx, const float *dy, const float *y, const float *rstd, int rows,
                          int width);

#endif
