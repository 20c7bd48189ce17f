#include "network.h"

#include "trunk/trunk.h"

#include "profile.h"

const qp_head *qp_head_of(const qp_model *model) {
#define HEAD(name, number) [number] = &qp_##name##_head,
    static const qp_head *const heads[] = {QP_HEAD_CHOICES(HEAD)};
    return heads[model->head];
}

qp_window qp_window_of(const qp_pass *pass, int index) {
    const qp_head *head = qp_head_of(pass->model);
    int row = index * pass->length;
    return (qp_window){(char *)pass->at.inputs + row * head->input->row_bytes(pass->model),
                       (char *)pass->at.targets + row * head->sizes(pass->model).target_bytes};
}

typedef struct {
    const qp_pass *pass;
    const qp_engine *engine;
    const qp_source *source;
} completion;

static void complete(const void *context, qp_core *core) {
    const completion *c = context;
    QP_CHARGE(BATCHES);
    for (int window = 0; window < c->pass->windows; window++)
        c->source->complete(c->source, c->engine, qp_window_of(c->pass, window),
                            c->pass->first_output, core->part);
}

void qp_complete_windows(const qp_pass *pass, const qp_engine *engine, const qp_source *source) {
    if (source->complete)
        qp_run_stage(pass->cores, complete, &(completion){pass, engine, source});
}

/* From the last block on, a row needs no other, so one stage takes it to its outputs or its loss.
 */
static void find_outputs(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_trunk_finish(pass, core);
    qp_head_of(pass->model)->forward(pass, core);
}

static void find_losses(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    find_outputs(pass, core);
    qp_head_of(pass->model)->loss(pass, core);
}

void qp_network_forward(const qp_pass *pass, qp_goal goal) {
    qp_run_stage(pass->cores, qp_head_of(pass->model)->input->forward, pass);
    qp_trunk_forward(pass);
    qp_run_stage(pass->cores, goal == QP_TO_LOSSES ? find_losses : find_outputs, pass);
}

void qp_network_backward(const qp_pass *pass) {
    const qp_head *head = qp_head_of(pass->model);
    head->backward(pass);
    qp_trunk_backward(pass);
    qp_run_stage(pass->cores, head->input->backward, pass);
}

static void clear_gradients(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share own = qp_half_in_tiles(pass->model->parameters, core);
    QP_CHARGE(CLIP);
    qp_zero(pass->gradients + own.first, own.count);
    own = qp_half_in_tiles(qp_head_of(pass->model)->sizes(pass->model).sums, core);
    qp_zero(pass->at.head_sums + own.first, own.count);
}

void qp_network_clear_gradients(const qp_pass *pass) {
    qp_run_stage(pass->cores, clear_gradients, pass);
}

void qp_network_complete_gradients(const qp_pass *pass) {
    const qp_head *head = qp_head_of(pass->model);
    if (head->sizes(pass->model).sums)
        qp_run_stage(pass->cores, head->finish_gradients, pass);
}
