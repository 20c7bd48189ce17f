/* Where a pass's activations lie in an engine's memory. */
#ifndef QP_MEMORY_H
#define QP_MEMORY_H

#include "pass.h"

/* `region` may be NULL, to learn the size. */
qp_activations qp_plan_activations(const qp_model *model, qp_purpose purpose, float *region);

/* A pass of one whole window, with no dropout and no gradients. */
void qp_pass_init(qp_pass *pass, qp_engine *engine, const float *weights);

#endif
