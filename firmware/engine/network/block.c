#include "block.h"

#include "../layers/attention.h"
#include "../layers/linear.h"
#include "../layers/relu.h"
#include "../layers/rotary.h"
#include "residual.h"

static const qp_block_layout *layout_of(const qp_pass *pass) {
    return &pass->model->block_layouts[pass->block];
}

static const qp_block_saved *saved_by(const qp_pass *pass) {
    return &pass->model->activations.blocks[pass->block];
}

/* This core's half of the rows of y = x w + b. */
static void project(const qp_pass *pass, qp_core *core, int part, qp_offset y, qp_offset x,
                    qp_offset w, qp_offset b, int inputs, int outputs) {
    qp_share rows = qp_half(pass->rows, part);
    qp_account(core, QP_COST_LINEAR_FORWARD);
    qp_linear_forward(core, qp_saved_rows(pass, y, rows, outputs),
                      qp_saved_rows(pass, x, rows, inputs), qp_weight(pass, w), qp_weight(pass, b),
                      rows.count, inputs, outputs);
}

/* This core's one of the two gradients of y = x w + b. */
static void project_backward(const qp_pass *pass, qp_core *core, int part, qp_mode mode,
                             qp_offset dx, const float *dy, qp_offset x, qp_offset w, qp_offset b,
                             int inputs, int outputs) {
    if (part == QP_INPUT_GRADIENT) {
        qp_account(core, QP_COST_LINEAR_INPUTS);
        qp_linear_backward(core, mode, qp_saved(pass, dx), dy, qp_weight(pass, w), pass->rows,
                           inputs, outputs);
    } else {
        qp_account(core, QP_COST_LINEAR_WEIGHTS);
        qp_linear_backward_weights(core, qp_gradient(pass, w), qp_gradient(pass, b), dy,
                                   qp_saved(pass, x), pass->rows, inputs, outputs);
    }
}

/* Attention. The cores share out its heads; number `unit` counts them through all the windows. */

static int head_size(const qp_model *model) {
    return model->width / model->heads;
}

static int head_start(const qp_pass *pass, int unit) {
    const qp_model *model = pass->model;
    return unit / model->heads * pass->length * model->width +
           unit % model->heads * head_size(model);
}

/* dq, dk and dv lie one after another in `wide`. */
static float *dqkv(const qp_pass *pass, int which) {
    return qp_saved(pass, pass->model->activations.wide) + which * pass->rows * pass->model->width;
}

static void qkv_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    const qp_block_layout *layout = layout_of(pass);
    const qp_block_saved *saved = saved_by(pass);
    int width = model->width;
    qp_entrance_convolve(pass, core, part);
    project(pass, core, part, saved->q, saved->attention.a, layout->wq, QP_ABSENT, width, width);
    project(pass, core, part, saved->k, saved->attention.a, layout->wk, QP_ABSENT, width, width);
    project(pass, core, part, saved->v, saved->attention.a, layout->wv, QP_ABSENT, width, width);
    if (model->position != QP_ABSENT)
        return;

    qp_share rows = qp_half(pass->rows, part);
    qp_account(core, QP_COST_ROTARY);
    for (int which = 0; which < 2; which++)
        qp_rotary_forward(qp_saved(pass, which ? saved->k : saved->q),
                          qp_saved(pass, model->activations.cosines),
                          qp_saved(pass, model->activations.sines), rows.first, rows.count,
                          pass->length, model->heads, head_size(model));
}

/* One core turns dq back, and the other dk. */
static void rotary_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_account(core, QP_COST_ROTARY);
    qp_rotary_backward(dqkv(pass, part), qp_saved(pass, model->activations.cosines),
                       qp_saved(pass, model->activations.sines), 0, pass->rows, pass->length,
                       model->heads, head_size(model));
}

static void qkv_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_block_layout *layout = layout_of(pass);
    qp_offset da = pass->model->activations.first, a = saved_by(pass)->attention.a;
    int d = pass->model->width;
    project_backward(pass, core, part, QP_SET, da, dqkv(pass, 0), a, layout->wq, QP_ABSENT, d, d);
    project_backward(pass, core, part, QP_ADD, da, dqkv(pass, 1), a, layout->wk, QP_ABSENT, d, d);
    project_backward(pass, core, part, QP_ADD, da, dqkv(pass, 2), a, layout->wv, QP_ABSENT, d, d);
}

static void heads_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_block_saved *saved = saved_by(pass);
    qp_share units = qp_half(pass->windows * pass->model->heads, part);
    qp_account(core, QP_COST_ATTENTION);
    for (int unit = units.first; unit < units.first + units.count; unit++) {
        int start = head_start(pass, unit);
        qp_attention_forward(core, qp_saved(pass, saved->mixed + start),
                             qp_saved(pass, saved->p + unit * pass->length * pass->length),
                             qp_saved(pass, saved->q + start), qp_saved(pass, saved->k + start),
                             qp_saved(pass, saved->v + start), pass->length, head_size(pass->model),
                             pass->model->width);
    }
}

static void heads_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_block_saved *saved = saved_by(pass);
    const qp_activation_layout *places = &pass->model->activations;
    qp_share units = qp_half(pass->windows * pass->model->heads, part);
    int scores = pass->length * pass->length;
    qp_account(core, QP_COST_ATTENTION);
    for (int unit = units.first; unit < units.first + units.count; unit++) {
        int start = head_start(pass, unit);
        qp_attention_backward(
            core, dqkv(pass, 0) + start, dqkv(pass, 1) + start, dqkv(pass, 2) + start,
            qp_saved(pass, places->dscores + part * scores), qp_saved(pass, places->second + start),
            qp_saved(pass, saved->p + unit * scores), qp_saved(pass, saved->q + start),
            qp_saved(pass, saved->k + start), qp_saved(pass, saved->v + start), pass->length,
            head_size(pass->model), pass->model->width);
    }
}

static void output_forward(const qp_pass *pass, qp_core *core, int part) {
    int width = pass->model->width;
    project(pass, core, part, pass->model->activations.first, saved_by(pass)->mixed,
            layout_of(pass)->wo, QP_ABSENT, width, width);
    qp_join_forward(pass, core, part);
}

static void output_backward(const qp_pass *pass, qp_core *core, int part) {
    int width = pass->model->width;
    project_backward(pass, core, part, QP_SET, pass->model->activations.second,
                     qp_branch_gradient(pass), saved_by(pass)->mixed, layout_of(pass)->wo,
                     QP_ABSENT, width, width);
}

/* The feed-forward layer. dh lies in `wide`. */

static void feed_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_block_layout *layout = layout_of(pass);
    const qp_block_saved *saved = saved_by(pass);
    int width = pass->model->width, hidden = pass->model->feed_forward;
    qp_share rows = qp_half(pass->rows, part);
    float *h = qp_saved_rows(pass, saved->h, rows, hidden);
    qp_entrance_convolve(pass, core, part);
    project(pass, core, part, saved->h, saved->feed_forward.a, layout->w_up, layout->b_up, width,
            hidden);
    qp_account(core, QP_COST_RELU);
    qp_relu_forward(h, h, rows.count * hidden);
    project(pass, core, part, pass->model->activations.first, saved->h, layout->w_down,
            layout->b_down, hidden, width);
    qp_join_forward(pass, core, part);
}

static void down_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_offset dh = model->activations.wide, h = saved_by(pass)->h;
    project_backward(pass, core, part, QP_SET, dh, qp_branch_gradient(pass), h,
                     layout_of(pass)->w_down, layout_of(pass)->b_down, model->feed_forward,
                     model->width);
    if (part != QP_INPUT_GRADIENT)
        return;
    qp_account(core, QP_COST_RELU);
    qp_relu_backward(qp_saved(pass, dh), qp_saved(pass, dh), qp_saved(pass, h),
                     pass->rows * model->feed_forward);
}

static void up_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    project_backward(pass, core, part, QP_SET, model->activations.first,
                     qp_saved(pass, model->activations.wide), saved_by(pass)->feed_forward.a,
                     layout_of(pass)->w_up, layout_of(pass)->b_up, model->width,
                     model->feed_forward);
}

void qp_block_forward(qp_pass *pass) {
    pass->branch = QP_ATTENTION_BRANCH;
    qp_run_stage(pass, qp_entrance_norm);
    qp_run_stage(pass, qkv_forward);
    qp_run_stage(pass, heads_forward);
    qp_run_stage(pass, output_forward);

    pass->branch = QP_FEED_FORWARD_BRANCH;
    qp_run_stage(pass, qp_entrance_norm);
    qp_run_stage(pass, feed_forward);
}

void qp_block_backward(qp_pass *pass) {
    pass->branch = QP_FEED_FORWARD_BRANCH;
    qp_join_backward(pass);
    qp_run_stage(pass, down_backward);
    qp_run_stage(pass, up_backward);
    qp_entrance_backward(pass);

    pass->branch = QP_ATTENTION_BRANCH;
    qp_join_backward(pass);
    qp_run_stage(pass, output_backward);
    qp_run_stage(pass, heads_backward);
    if (pass->model->position == QP_ABSENT)
        qp_run_stage(pass, rotary_backward);
    qp_run_stage(pass, qkv_backward);
    qp_entrance_backward(pass);
}
