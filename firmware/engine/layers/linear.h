/* y = x w + b. x is [rows, inputs], w is [inputs, outputs], b is [outputs] or NULL, y is
 * [rows, outputs]. rows is even; inputs and outputs are multiples of 4. */
#ifndef QP_LINEAR_H
#define QP_LINEAR_H

#include "../kernels/matmul.h"

void qp_linear_forward(const qp_core *core, float *y, const float *x, const float *w,
                       const float *b, int rows, int inputs, int outputs);
/* Sets dx, or adds to it when x feeds several layers. */
void qp_linear_backward(const qp_core *core, qp_mode mode, float *dx, const float *dy,
                        const float *w, int rows, int inputs, int outputs);
/* Adds to dw, and to db unless it is NULL. */
void qp_linear_backward_weights(const qp_core *core, float *dw, float *db, const float *dy,
                                const float *x, int rows, int inputs, int outputs);

#endif
