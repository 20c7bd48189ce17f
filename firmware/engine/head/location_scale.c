/* The heads for measurements: a linear layer gives K locations and then K log-scales, for K
 * targets, and the model's `head` names their distribution. The outputs become their gradients in
 * place. */
#include "../profile.h"
#include "../random.h"
#include "head.h"

static qp_head_sizes sizes(const qp_model *model) {
    return (qp_head_sizes){.target_bytes = model->outputs / 2 * (int)sizeof(float),
                           .outputs = model->outputs};
}

static void make_up(const qp_model *model, void *targets) {
    for (int i = 0; i < model->context * model->outputs / 2; i++)
        ((float *)targets)[i] = qp_uniform(1, (uint32_t)i) - 0.5f;
}

static void outputs_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int D = pass->model->width, O = pass->model->outputs;
    qp_linear_forward(core, pass->at.outputs + rows.first * O, pass->at.final.a + rows.first * D,
                      pass->w.w_output, pass->w.b_output, rows.count, D, O);
}

static void likelihood_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int K = pass->model->outputs / 2;
    const float *outputs = pass->at.outputs + rows.first * 2 * K;
    const float *targets = (const float *)pass->at.targets + rows.first * K;
    if (pass->model->head == QP_HEAD_GAUSSIAN)
        qp_gaussian_forward(pass->at.losses + rows.first, outputs, targets, rows.count, K);
    else
        qp_laplace_forward(pass->at.losses + rows.first, outputs, targets, rows.count, K);
}

static void likelihood_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int K = pass->model->outputs / 2;
    float *outputs = pass->at.outputs + rows.first * 2 * K, scale = pass->loss_scale;
    const float *targets = (const float *)pass->at.targets + rows.first * K;
    if (pass->model->head == QP_HEAD_GAUSSIAN)
        qp_gaussian_backward(outputs, outputs, targets, scale, rows.count, K);
    else
        qp_laplace_backward(outputs, outputs, targets, scale, rows.count, K);
}

static void outputs_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    const float *doutputs = pass->at.outputs, *a = pass->at.final.a;
    int D = pass->model->width, O = pass->model->outputs;
    if (core->part == QP_INPUT_GRADIENT)
        qp_linear_backward(core, QP_SET, pass->at.da, doutputs, pass->w.w_output, pass->rows, D, O);
    else
        qp_linear_backward_weights(core, pass->dw.w_output, pass->dw.b_output, doutputs, a,
                                   pass->rows, D, O);
}

static void location_scale_backward(const qp_pass *pass) {
    qp_run_stage(pass->cores, likelihood_backward, pass);
    qp_run_stage(pass->cores, outputs_backward, pass);
}

#define LOCATION_SCALE_HEAD                                                                        \
    {.input = &qp_features_input,                                                                  \
     .sizes = sizes,                                                                               \
     .make_up = make_up,                                                                           \
     .forward = outputs_forward,                                                                   \
     .loss = likelihood_forward,                                                                   \
     .backward = location_scale_backward}

const qp_head qp_gaussian_head = LOCATION_SCALE_HEAD;
const qp_head qp_laplace_head = LOCATION_SCALE_HEAD;
