#include "trainer.h"

#include "initialise.h"
#include "kernels/rows.h"
#include "layers/rotary.h"
#include "network/network.h"
#include "random.h"

void qp_trainer_attach(qp_trainer *trainer) {
    const qp_model *model = trainer->model;
    float *staging = trainer->regions[QP_STAGING], *activations = trainer->regions[QP_ACTIVATIONS];
    int share = staging ? (int)model->regions[QP_STAGING].floats / QP_CORE_COUNT : 0;
    for (int part = 0; part < QP_CORE_COUNT; part++) {
        qp_core *core = &trainer->cores->core[part];
        core->staging = share ? staging + part * share : NULL;
        core->staging_floats = share;
        core->doing = QP_COST_NOTHING;
    }
    if (model->position == QP_ABSENT)
        qp_rotary_tables(activations + model->activations.cosines,
                         activations + model->activations.sines, model->rotary_base, model->context,
                         model->width / model->heads);
}

void qp_trainer_reset(qp_trainer *trainer) {
    qp_initialise(trainer->regions[QP_WEIGHTS], trainer->model, trainer->settings.seed);
    qp_trainer_restart(trainer);
}

void qp_trainer_restart(qp_trainer *trainer) {
    const qp_region_plan *plan = trainer->model->regions;
    float **regions = trainer->regions;
    qp_zero(regions[QP_MOMENTUM], (int)plan[QP_MOMENTUM].floats);
    qp_zero(regions[QP_VARIANCE], (int)plan[QP_VARIANCE].floats);
    qp_copy(regions[QP_AVERAGE], regions[QP_WEIGHTS], (int)plan[QP_AVERAGE].floats);
    qp_trainer_resume(trainer, &(qp_progress){0});
}

void qp_trainer_resume(qp_trainer *trainer, const qp_progress *progress) {
    trainer->progress = *progress;
    trainer->windows_done = 0;
}

qp_pass qp_trainer_pass(const qp_trainer *trainer, const float *weights, int windows, int length) {
    return (qp_pass){.model = trainer->model,
                     .cores = trainer->cores,
                     .weights = weights,
                     .activations = trainer->regions[QP_ACTIVATIONS],
                     .windows = windows,
                     .length = length,
                     .rows = windows * length};
}

static void read_windows(qp_trainer *trainer, const qp_pass *pass) {
    const qp_model *model = trainer->model;
    qp_symbol *symbols = qp_saved_symbols(pass, model->activations.symbols);
    qp_symbol *targets = qp_saved_symbols(pass, model->activations.targets);
    uint32_t n = trainer->progress.step * (uint32_t)model->batch + (uint32_t)pass->first_window;
    qp_account(&trainer->cores->core[0], QP_COST_BATCHES);
    for (int row = 0; row < pass->rows; row += pass->length)
        qp_next_window(&trainer->progress.cursors, symbols + row, targets + row, model,
                       &trainer->sources, trainer->settings.seed, n++);
    qp_account(&trainer->cores->core[0], QP_COST_NOTHING);
}

bool qp_train_advance(qp_trainer *trainer) {
    const qp_model *model = trainer->model;
    int left = model->batch - trainer->windows_done;
    qp_pass pass =
        qp_trainer_pass(trainer, trainer->regions[QP_WEIGHTS],
                        left < model->pass_windows ? left : model->pass_windows, model->context);
    pass.gradients = trainer->regions[QP_GRADIENTS];
    pass.loss_scale = qp_reciprocal((float)(model->batch * model->context));
    pass.dropout = model->dropout;
    pass.dropout_key =
        qp_random(qp_random(trainer->settings.seed, QP_STREAM_DROPOUT), trainer->progress.step + 1);
    pass.first_window = trainer->windows_done;

    if (trainer->windows_done == 0) {
        qp_network_clear_gradients(&pass);
        trainer->loss_sum = 0.0f;
    }
    read_windows(trainer, &pass);
    qp_network_forward(&pass);
    qp_network_losses(&pass);
    for (int row = 0; row < pass.rows; row += pass.length)
        trainer->loss_sum += qp_sum(qp_saved(&pass, model->activations.losses + row), pass.length);
    qp_network_backward(&pass);

    trainer->windows_done += pass.windows;
    if (trainer->windows_done < model->batch)
        return false;
    qp_network_finish_gradients(&pass);
    trainer->windows_done = 0;
    trainer->loss = trainer->loss_sum * pass.loss_scale;
    return true;
}

bool qp_evaluation_due(const qp_trainer *trainer) {
    uint32_t steps = trainer->settings.steps, step = trainer->progress.step;
    uint32_t evaluations = (uint32_t)trainer->model->evaluations;
    return step && (step >= steps || step % ((steps + evaluations - 1) / evaluations) == 0);
}

float *qp_model_weights(const qp_trainer *trainer) {
    return trainer->regions[trainer->model->regions[QP_AVERAGE].floats ? QP_AVERAGE : QP_WEIGHTS];
}
