/* The second half of a step: from the gradients to new weights, on both cores. */
#include "maths.h"
#include "optimisers/adamw.h"
#include "optimisers/average.h"
#include "optimisers/clip.h"
#include "optimisers/muon.h"
#include "optimisers/schedule.h"
#include "optimisers/sgd.h"
#include "trainer.h"

typedef struct {
    qp_trainer *trainer;
    uint32_t step;
    float schedule;
    float squares[QP_CORE_COUNT];
} update;

/* A core's half of the flat arrays, in whole tiles. */
static qp_share half_of_weights(const qp_model *model, int part) {
    qp_share tiles = qp_half((int)model->regions[QP_WEIGHTS].floats / 4, part);
    return (qp_share){4 * tiles.first, 4 * tiles.count};
}

static qp_core *begin(const update *work, int part, qp_cost cost) {
    qp_core *core = &work->trainer->cores->core[part];
    qp_account(core, cost);
    return core;
}

static void measure(void *context, int part) {
    update *work = context;
    qp_core *core = begin(work, part, QP_COST_GRADIENT_NORM);
    qp_share half = half_of_weights(work->trainer->model, part);
    work->squares[part] =
        qp_sum_of_squares(work->trainer->regions[QP_GRADIENTS] + half.first, half.count);
    qp_account(core, QP_COST_NOTHING);
}

static void clip(void *context, int part) {
    const qp_trainer *trainer = ((const update *)context)->trainer;
    qp_core *core = begin(context, part, QP_COST_GRADIENT_NORM);
    qp_share half = half_of_weights(trainer->model, part);
    qp_clip(trainer->regions[QP_GRADIENTS] + half.first, trainer->gradient_norm,
            trainer->model->clip, half.count);
    qp_account(core, QP_COST_NOTHING);
}

static float decay_of(const qp_model *model, const qp_tensor *tensor) {
    return tensor->decays ? model->weight_decay : 0.0f;
}

static void update_half_of_tensor(const update *work, const qp_tensor *tensor, int part) {
    const qp_model *model = work->trainer->model;
    float *const *regions = work->trainer->regions;
    qp_share half = qp_half(tensor->rows * tensor->columns, part);
    int at = tensor->offset + half.first;
    float *w = regions[QP_WEIGHTS] + at, *m = regions[QP_MOMENTUM] + at;
    const float *g = regions[QP_GRADIENTS] + at;
    float rate = work->trainer->settings.learning_rate * work->schedule;

    begin(work, part, QP_COST_ELEMENTWISE_UPDATE);
    if (tensor->rule == QP_SGD)
        qp_sgd_update(w, m, g, rate, model->momentum, decay_of(model, tensor), half.count);
    else
        qp_adamw_update(w, m, regions[QP_VARIANCE] + tensor->variance_offset + half.first, g, rate,
                        model->beta1, model->beta2, decay_of(model, tensor), work->step,
                        half.count);
}

static void update_matrix(const update *work, const qp_tensor *tensor, int part) {
    const qp_model *model = work->trainer->model;
    float *const *regions = work->trainer->regions;
    qp_muon_update(begin(work, part, QP_COST_MUON), regions[QP_WEIGHTS] + tensor->offset,
                   regions[QP_MOMENTUM] + tensor->offset, regions[QP_GRADIENTS] + tensor->offset,
                   regions[QP_ACTIVATIONS] + model->activations.muon[part],
                   work->trainer->settings.muon_rate * work->schedule, model->momentum,
                   decay_of(model, tensor), tensor->rows, tensor->columns,
                   model->newton_schulz_steps);
}

/* Muon needs a whole matrix, and a block's come in pairs of one size: the cores take turns. */
static void descend(void *context, int part) {
    const update *work = context;
    const qp_model *model = work->trainer->model;
    int matrices = 0;
    for (int n = 0; n < model->tensor_count; n++) {
        if (model->tensors[n].rule != QP_MUON)
            update_half_of_tensor(work, &model->tensors[n], part);
        else if (matrices++ % QP_CORE_COUNT == part)
            update_matrix(work, &model->tensors[n], part);
    }
    qp_account(&work->trainer->cores->core[part], QP_COST_NOTHING);
}

static void average(void *context, int part) {
    const update *work = context;
    const qp_trainer *trainer = work->trainer;
    qp_core *core = begin(work, part, QP_COST_ELEMENTWISE_UPDATE);
    qp_share half = half_of_weights(trainer->model, part);
    qp_average_update(trainer->regions[QP_AVERAGE] + half.first,
                      trainer->regions[QP_WEIGHTS] + half.first, trainer->model->average,
                      work->step, half.count);
    qp_account(core, QP_COST_NOTHING);
}

static float schedule_at(const qp_model *model, uint32_t step, uint32_t steps) {
    uint32_t warmup_steps = qp_warmup_steps(steps, model->warmup_millionths);
    if (model->schedule == QP_COSINE)
        return qp_cosine_schedule(step, steps, warmup_steps);
    return qp_linear_schedule(step, steps, warmup_steps, model->cooldown);
}

bool qp_train_update(qp_trainer *trainer) {
    const qp_model *model = trainer->model;
    update work = {.trainer = trainer, .step = trainer->progress.step + 1};
    work.schedule = schedule_at(model, work.step, trainer->settings.steps);

    qp_cores_run(trainer->cores, measure, &work);
    float squares = work.squares[0] + work.squares[1];
    trainer->gradient_norm = squares < QP_TINY * QP_TINY ? 0.0f : squares * qp_rsqrt(squares);
    if (!qp_is_finite(trainer->loss) || !qp_is_finite(squares))
        return false;

    if (model->clip > 0.0f)
        qp_cores_run(trainer->cores, clip, &work);
    qp_cores_run(trainer->cores, descend, &work);
    if (model->regions[QP_AVERAGE].floats)
        qp_cores_run(trainer->cores, average, &work);
    trainer->progress.step = work.step;
    return true;
}
