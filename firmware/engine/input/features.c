/* The input for measurements: a linear layer turns each row of features into a row of x. */
#include "../profile.h"
#include "../random.h"
#include "input.h"

static int row_bytes(const qp_model *model) {
    return model->features * (int)sizeof(float);
}

static void make_up(const qp_model *model, void *inputs) {
    for (int i = 0; i < model->context * model->features; i++)
        ((float *)inputs)[i] = qp_uniform(0, (uint32_t)i) - 0.5f;
}

static void features_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_half(pass->rows, core);
    int F = pass->model->features, D = pass->model->width;
    const float *features = (const float *)pass->at.inputs + rows.first * F;
    float *x = pass->at.x + rows.first * D;

    qp_linear_forward(core, x, features, pass->w.w_input, pass->w.b_input, rows.count, F, D);
    if (pass->w.position)
        qp_position_forward(pass->at.x, pass->w.position, rows.first, rows.count, pass->length, D);
}

/* Features need no gradient, which leaves one core free for the positions. */
static void features_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    const float *features = pass->at.inputs, *dx = pass->at.dx;
    int F = pass->model->features, D = pass->model->width;
    if (core->part == QP_WEIGHT_GRADIENT)
        qp_linear_backward_weights(core, pass->dw.w_input, pass->dw.b_input, dx, features,
                                   pass->rows, F, D);
    else if (pass->dw.position)
        qp_position_backward(pass->dw.position, dx, pass->rows, pass->length, D);
}

const qp_input qp_features_input = {row_bytes, make_up, features_forward, features_backward};
