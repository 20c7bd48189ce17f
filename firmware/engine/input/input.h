/* An input turns windows into rows of the residual stream. */
#ifndef QP_INPUT_H
#define QP_INPUT_H

#include "../pass.h"

/* The context of each qp_stage here is the qp_pass. */
typedef struct {
    int (*row_bytes)(const qp_model *model);
    void (*make_up)(const qp_model *model, void *inputs); /* a window for the self-test */
    qp_stage *forward;                                    /* from inputs to x */
    qp_stage *backward;                                   /* from dx to its tensors' gradients */
} qp_input;

extern const qp_input qp_symbols_input, qp_features_input;

#endif
