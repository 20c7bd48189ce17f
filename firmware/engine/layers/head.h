/* logits = x table^T. x is [rows, width], logits is [rows, vocabulary], and table is
 * [vocabulary, width]: the embedding itself when the head is tied. */
#ifndef QP_HEAD_H
#define QP_HEAD_H

#include "../cores.h"

void qp_head_forward(const qp_core *core, float *logits, const float *x, const float *table,
                     int rows, int width, int vocabulary);
/* Sets dx. */
void qp_head_backward(const qp_core *core, float *dx, const float *dlogits, const float *table,
                      int rows, int width, int vocabulary);
/* Adds to dtable. */
void qp_head_backward_weights(const qp_core *core, float *dtable, const float *dlogits,
                              const float *x, int rows, int width, int vocabulary);

#endif
