/* Block number pass->block: attention, then the feed-forward layer, each a residual branch. */
#ifndef QP_BLOCK_H
#define QP_BLOCK_H

#include "pass.h"

/* Turns the block's input x into its output, in place. */
void qp_block_forward(qp_pass *pass);

/* Turns the gradient of its output into that of its input, and adds to its weights' gradients. */
void qp_block_backward(qp_pass *pass);

#endif
