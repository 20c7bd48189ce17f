#include "trunk.h"

#include "../profile.h"
#include "block.h"

static void drop_input_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_drop_forward(pass, core, pass->at.x, 0);
}

static void drop_input_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_drop_backward(pass, core, pass->at.dx, pass->at.dx, 0);
}

static qp_pre_norm final_norm(const qp_pass *pass) {
    const qp_tensors *w = &pass->w, *dw = &pass->dw;
    return (qp_pre_norm){pass,           pass->at.final, w->final_gain, w->final_bias, NULL,
                         dw->final_gain, dw->final_bias, NULL,          true};
}

void qp_trunk_forward(const qp_pass *pass) {
    if (pass->dropout > 0.0f)
        qp_run_stage(pass->cores, drop_input_forward, pass);
    for (int block = 0; block < pass->model->blocks; block++)
        qp_block_forward(pass, block);
}

void qp_trunk_finish(const qp_pass *pass, qp_core *core) {
    qp_pre_norm final = final_norm(pass);
    qp_pre_norm_normalise(&final, core, qp_output_rows(pass, core));
}

void qp_trunk_backward(const qp_pass *pass) {
    qp_pre_norm final = final_norm(pass);
    qp_pre_norm_backward(&final);
    for (int block = pass->model->blocks - 1; block >= 0; block--)
        qp_block_backward(pass, block);
    if (pass->dropout > 0.0f)
        qp_run_stage(pass->cores, drop_input_backward, pass);
}
