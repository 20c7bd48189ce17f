#include "residual.h"

#include "../kernels/rows.h"
#include "../layers/convolution.h"
#include "../layers/dropout.h"
#include "../layers/norm.h"
#include "../random.h"

static const qp_entrance_layout *entrance_layout(const qp_pass *pass) {
    if (pass->branch == QP_HEAD_BRANCH)
        return &pass->model->final;
    const qp_block_layout *block = &pass->model->block_layouts[pass->block];
    return pass->branch == QP_ATTENTION_BRANCH ? &block->attention : &block->feed_forward;
}

static const qp_entrance_saved *entrance_saved(const qp_pass *pass) {
    if (pass->branch == QP_HEAD_BRANCH)
        return &pass->model->activations.final;
    const qp_block_saved *block = &pass->model->activations.blocks[pass->block];
    return pass->branch == QP_ATTENTION_BRANCH ? &block->attention : &block->feed_forward;
}

void qp_entrance_norm(const qp_pass *pass, qp_core *core, int part) {
    const qp_entrance_layout *layout = entrance_layout(pass);
    const qp_entrance_saved *saved = entrance_saved(pass);
    int width = pass->model->width;
    qp_share rows = qp_half(pass->rows, part);
    const float *x = qp_saved_rows(pass, pass->model->activations.x, rows, width);
    float *xhat = qp_saved_rows(pass, saved->xhat, rows, width);
    float *rstd = qp_saved_rows(pass, saved->rstd, rows, 1);

    qp_account(core, QP_COST_NORM);
    if (layout->gain == QP_ABSENT)
        qp_rms_norm_forward(xhat, rstd, x, rows.count, width);
    else
        qp_layer_norm_forward(qp_saved_rows(pass, saved->normed, rows, width), xhat, rstd, x,
                              qp_weight(pass, layout->gain), qp_weight(pass, layout->bias),
                              rows.count, width);
}

void qp_entrance_convolve(const qp_pass *pass, qp_core *core, int part) {
    const float *taps = qp_weight(pass, entrance_layout(pass)->taps);
    if (!taps)
        return;
    const qp_entrance_saved *saved = entrance_saved(pass);
    qp_share rows = qp_half(pass->rows, part);
    qp_account(core, QP_COST_CONVOLUTION);
    qp_convolution_forward(qp_saved(pass, saved->a), qp_saved(pass, saved->normed), taps,
                           rows.first, rows.count, pass->length, pass->model->width,
                           pass->model->conv_taps);
}

static void convolution_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_offset taps = entrance_layout(pass)->taps;
    const float *da = qp_saved(pass, model->activations.first);
    qp_account(core, QP_COST_CONVOLUTION);
    if (part == QP_INPUT_GRADIENT)
        qp_convolution_backward(qp_saved(pass, model->activations.second), da,
                                qp_weight(pass, taps), pass->rows, pass->length, model->width,
                                model->conv_taps);
    else
        qp_convolution_backward_weights(qp_gradient(pass, taps), da,
                                        qp_saved(pass, entrance_saved(pass)->normed), pass->rows,
                                        pass->length, model->width, model->conv_taps);
}

static void norm_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_entrance_layout *layout = entrance_layout(pass);
    const qp_entrance_saved *saved = entrance_saved(pass);
    const qp_activation_layout *places = &pass->model->activations;
    int width = pass->model->width;
    qp_share rows = qp_half(pass->rows, part);
    qp_offset dnormed = layout->taps == QP_ABSENT ? places->first : places->second;
    float *dx = qp_saved_rows(pass, places->x, rows, width);
    const float *dy = qp_saved_rows(pass, dnormed, rows, width);
    const float *xhat = qp_saved_rows(pass, saved->xhat, rows, width);
    const float *rstd = qp_saved_rows(pass, saved->rstd, rows, 1);

    qp_account(core, QP_COST_NORM);
    if (layout->gain == QP_ABSENT) {
        qp_rms_norm_backward(dx, dy, xhat, rstd, rows.count, width);
        return;
    }
    qp_layer_norm_backward(dx, dy, xhat, rstd, qp_weight(pass, layout->gain), rows.count, width);
    if (part == QP_WEIGHT_GRADIENT)
        qp_layer_norm_backward_weights(qp_gradient(pass, layout->gain),
                                       qp_gradient(pass, layout->bias), qp_saved(pass, dnormed),
                                       qp_saved(pass, saved->xhat), pass->rows, width);
}

void qp_entrance_backward(const qp_pass *pass) {
    if (entrance_layout(pass)->taps != QP_ABSENT)
        qp_run_stage(pass, convolution_backward);
    qp_run_stage(pass, norm_backward);
}

static uint32_t first_entry(const qp_pass *pass, qp_share rows) {
    return (uint32_t)((pass->first_window * pass->length + rows.first) * pass->model->width);
}

void qp_drop_forward(const qp_pass *pass, float *y, qp_share rows, int site) {
    qp_dropout_forward(y, y, qp_random(pass->dropout_key, (uint32_t)site), first_entry(pass, rows),
                       pass->dropout, rows.count * pass->model->width);
}

void qp_drop_backward(const qp_pass *pass, float *dx, const float *dy, qp_share rows, int site) {
    qp_dropout_backward(dx, dy, qp_random(pass->dropout_key, (uint32_t)site),
                        first_entry(pass, rows), pass->dropout, rows.count * pass->model->width);
}

static int join_site(const qp_pass *pass) {
    return 2 * pass->block + 1 + (int)pass->branch;
}

void qp_join_forward(const qp_pass *pass, qp_core *core, int part) {
    int width = pass->model->width;
    qp_share rows = qp_half(pass->rows, part);
    float *y = qp_saved_rows(pass, pass->model->activations.first, rows, width);
    qp_account(core, QP_COST_RESIDUAL);
    if (pass->dropout > 0.0f)
        qp_drop_forward(pass, y, rows, join_site(pass));
    qp_add(qp_saved_rows(pass, pass->model->activations.x, rows, width), y, rows.count * width);
}

static void join_dropout_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_activation_layout *places = &pass->model->activations;
    int width = pass->model->width;
    qp_share rows = qp_half(pass->rows, part);
    qp_account(core, QP_COST_RESIDUAL);
    qp_drop_backward(pass, qp_saved_rows(pass, places->first, rows, width),
                     qp_saved_rows(pass, places->x, rows, width), rows, join_site(pass));
}

void qp_join_backward(const qp_pass *pass) {
    if (pass->dropout > 0.0f)
        qp_run_stage(pass, join_dropout_backward);
}

const float *qp_branch_gradient(const qp_pass *pass) {
    const qp_activation_layout *places = &pass->model->activations;
    return qp_saved(pass, pass->dropout > 0.0f ? places->first : places->x);
}
