#include "network.h"

#include "../kernels/rows.h"
#include "../layers/cross_entropy.h"
#include "../layers/embedding.h"
#include "../layers/head.h"
#include "block.h"
#include "residual.h"

static void lookups_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_share windows = qp_half(pass->windows, part);
    qp_share rows = {windows.first * pass->length, windows.count * pass->length};
    const qp_symbol *symbols = qp_saved_symbols(pass, model->activations.symbols) + rows.first;
    float *x = qp_saved_rows(pass, model->activations.x, rows, model->width);

    qp_account(core, QP_COST_EMBEDDING);
    qp_embedding_forward(x, qp_weight(pass, model->embedding), symbols, rows.count, model->width);
    if (model->position != QP_ABSENT)
        qp_position_forward(x, qp_weight(pass, model->position), rows.count, pass->length,
                            model->width);
    if (model->bigram != QP_ABSENT)
        qp_bigram_forward(x, qp_weight(pass, model->bigram), symbols, rows.count, pass->length,
                          model->width, model->symbols, model->bigram_rows);
    qp_account(core, QP_COST_RESIDUAL);
    if (pass->dropout > 0.0f)
        qp_drop_forward(pass, x, rows, 0);
}

static void lookups_dropout_backward(const qp_pass *pass, qp_core *core, int part) {
    qp_share rows = qp_half(pass->rows, part);
    float *dx = qp_saved_rows(pass, pass->model->activations.x, rows, pass->model->width);
    qp_account(core, QP_COST_RESIDUAL);
    qp_drop_backward(pass, dx, dx, rows, 0);
}

/* One core takes the embedding, and the other the remaining tables. */
static void lookups_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    const qp_symbol *symbols = qp_saved_symbols(pass, model->activations.symbols);
    const float *dx = qp_saved(pass, model->activations.x);

    qp_account(core, QP_COST_EMBEDDING);
    if (part == 0) {
        qp_embedding_backward(qp_gradient(pass, model->embedding), dx, symbols, pass->rows,
                              model->width);
        return;
    }
    if (model->position != QP_ABSENT)
        qp_position_backward(qp_gradient(pass, model->position), dx, pass->rows, pass->length,
                             model->width);
    if (model->bigram != QP_ABSENT)
        qp_bigram_backward(qp_gradient(pass, model->bigram), dx, symbols, pass->rows, pass->length,
                           model->width, model->symbols, model->bigram_rows);
}

static qp_offset head_table(const qp_model *model) {
    return model->head == QP_ABSENT ? model->embedding : model->head;
}

/* A tied head's gradient is summed apart from the look-ups', and joins them once a step. Added in
 * turn, their order, and so their rounding, would depend on the number of windows in a pass. */
static float *head_gradient(const qp_pass *pass) {
    if (pass->model->head == QP_ABSENT)
        return qp_saved(pass, pass->model->activations.dtable);
    return qp_gradient(pass, pass->model->head);
}

static void head_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_share rows = qp_half(pass->rows, part);
    qp_entrance_norm(pass, core, part);
    qp_account(core, QP_COST_HEAD);
    qp_head_forward(core, qp_saved_rows(pass, model->activations.wide, rows, model->symbols),
                    qp_saved_rows(pass, model->activations.final.a, rows, model->width),
                    qp_weight(pass, head_table(model)), rows.count, model->width, model->symbols);
}

static void head_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    const float *dlogits = qp_saved(pass, model->activations.wide);
    qp_account(core, QP_COST_HEAD);
    if (part == QP_INPUT_GRADIENT)
        qp_head_backward(core, qp_saved(pass, model->activations.first), dlogits,
                         qp_weight(pass, head_table(model)), pass->rows, model->width,
                         model->symbols);
    else
        qp_head_backward_weights(core, head_gradient(pass), dlogits,
                                 qp_saved(pass, model->activations.final.a), pass->rows,
                                 model->width, model->symbols);
}

static void loss_forward(const qp_pass *pass, qp_core *core, int part) {
    const qp_activation_layout *places = &pass->model->activations;
    qp_share rows = qp_half(pass->rows, part);
    float *logits = qp_saved_rows(pass, places->wide, rows, pass->model->symbols);
    qp_account(core, QP_COST_CROSS_ENTROPY);
    qp_cross_entropy_forward(qp_saved_rows(pass, places->losses, rows, 1), logits, logits,
                             qp_saved_symbols(pass, places->targets) + rows.first, rows.count,
                             pass->model->symbols);
}

/* Also clears x's place, in which dx is about to be summed. */
static void loss_backward(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_share rows = qp_half(pass->rows, part);
    float *p = qp_saved_rows(pass, model->activations.wide, rows, model->symbols);
    qp_account(core, QP_COST_CROSS_ENTROPY);
    qp_cross_entropy_backward(p, p, qp_saved_symbols(pass, model->activations.targets) + rows.first,
                              pass->loss_scale, rows.count, model->symbols);
    qp_zero(qp_saved_rows(pass, model->activations.x, rows, model->width),
            rows.count * model->width);
}

void qp_network_forward(qp_pass *pass) {
    qp_run_stage(pass, lookups_forward);
    for (pass->block = 0; pass->block < pass->model->blocks; pass->block++)
        qp_block_forward(pass);
    pass->branch = QP_HEAD_BRANCH;
    qp_run_stage(pass, head_forward);
}

void qp_network_losses(const qp_pass *pass) {
    qp_run_stage(pass, loss_forward);
}

void qp_network_backward(qp_pass *pass) {
    pass->branch = QP_HEAD_BRANCH;
    qp_run_stage(pass, loss_backward);
    qp_run_stage(pass, head_backward);
    qp_entrance_backward(pass);
    for (pass->block = pass->model->blocks - 1; pass->block >= 0; pass->block--)
        qp_block_backward(pass);
    if (pass->dropout > 0.0f)
        qp_run_stage(pass, lookups_dropout_backward);
    qp_run_stage(pass, lookups_backward);
}

static void clear_gradients(const qp_pass *pass, qp_core *core, int part) {
    const qp_model *model = pass->model;
    qp_share tiles = qp_half((int)model->regions[QP_GRADIENTS].floats / 4, part);
    qp_account(core, QP_COST_GRADIENT_NORM);
    qp_zero(pass->gradients + 4 * tiles.first, 4 * tiles.count);
    if (model->head == QP_ABSENT && part == 0)
        qp_zero(head_gradient(pass), model->symbols * model->width);
}

void qp_network_clear_gradients(const qp_pass *pass) {
    qp_run_stage(pass, clear_gradients);
}

void qp_network_finish_gradients(const qp_pass *pass) {
    const qp_model *model = pass->model;
    if (model->head == QP_ABSENT)
        qp_add(qp_gradient(pass, model->embedding), head_gradient(pass),
               model->symbols * model->width);
}
