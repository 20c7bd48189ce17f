/* SGD with momentum on `count` weights. */
#ifndef QP_SGD_H
#define QP_SGD_H

/* m = momentum m + g,  w = (1 - rate decay) w - rate m */
void qp_sgd_update(float *w, float *m, const float *g, float rate, float momentum, float decay,
                   int count);

#endif
