/* How a branch leaves the residual stream x and joins it again:
 *
 *   a = convolution(norm(x))        the entrance
 *   x += dropout(branch(a))         the join
 *
 * Going backward, x's place holds dx, and the branch's gradients pass through the scratch places
 * `first` and `second`. */
#ifndef QP_RESIDUAL_H
#define QP_RESIDUAL_H

#include "pass.h"

/* The entrance comes in two halves, with the end of a stage between them: the convolution reads
 * rows that the other core has normed. Both work on this core's half of the rows. */
void qp_entrance_norm(const qp_pass *pass, qp_core *core, int part);
void qp_entrance_convolve(const qp_pass *pass, qp_core *core, int part);

/* Takes da from `first`, and adds what comes of it to dx. Runs its own stages. */
void qp_entrance_backward(const qp_pass *pass);

/* Adds this core's half of the branch's output, in `first`, to x. */
void qp_join_forward(const qp_pass *pass, qp_core *core, int part);

/* Finds the gradient of the branch's output, which qp_branch_gradient then points to. */
void qp_join_backward(const qp_pass *pass);
const float *qp_branch_gradient(const qp_pass *pass);

/* Dropout of some rows, with the mask of a site: 0 for the embedding, then one for each join. */
void qp_drop_forward(const qp_pass *pass, float *y, qp_share rows, int site);
void qp_drop_backward(const qp_pass *pass, float *dx, const float *dy, qp_share rows, int site);

#endif
