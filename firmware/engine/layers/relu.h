/* y = max(x, 0), on `count` numbers, a multiple of 4. Both work in place. */
#ifndef QP_RELU_H
#define QP_RELU_H

void qp_relu_forward(float *y, const float *x, int count);
/* Sets dx. It reads y, which is positive just where x was, so x need not be kept. */
void qp_relu_backward(float *dx, const float *dy, const float *y, int count);

#endif
