/* The trunk: blocks, and a final norm. Each block is two branches of the residual stream x:
 *
 *   a = pre_norm(x)        a norm, then the convolution if there is one
 *   x += dropout(branch(a))
 *
 * Going backward, x's place holds dx. */
#ifndef QP_TRUNK_H
#define QP_TRUNK_H

#include "../pass.h"

/* From x through the blocks. Then this core's output rows, through the final norm to final.a. */
void qp_trunk_forward(const qp_pass *pass);
void qp_trunk_finish(const qp_pass *pass, qp_core *core);

/* From da to dx. */
void qp_trunk_backward(const qp_pass *pass);

#endif
