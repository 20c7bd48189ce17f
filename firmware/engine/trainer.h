/* One training run, a step at a time. */
#ifndef QP_TRAINER_H
#define QP_TRAINER_H

#include "batches.h"
#include "cores.h"
#include "model.h"
#include "network/pass.h"

/* Between two steps, this and the stored regions are the whole state of a run. */
typedef struct {
    uint32_t step; /* steps finished */
    qp_cursors cursors;
} qp_progress;

typedef struct {
    /* The caller's to fill in. */
    const qp_model *model;
    qp_cores *cores;
    float *regions[QP_REGION_COUNT]; /* as model->regions plans; QP_STAGING may be left NULL */
    qp_sources sources;
    qp_settings settings;

    qp_progress progress;

    /* The step under way, or the last one. */
    int windows_done; /* 0 between steps */
    float loss_sum;
    float loss;          /* mean, in nats; set when qp_train_advance returns true */
    float gradient_norm; /* before clipping; set by qp_train_update */
} qp_trainer;

/* Call once the model, the cores and the regions are set, and before anything else. */
void qp_trainer_attach(qp_trainer *trainer);

/* Back to step 0, with weights drawn from settings.seed. */
void qp_trainer_reset(qp_trainer *trainer);

/* Back to step 0, keeping the weights that QP_WEIGHTS holds. */
void qp_trainer_restart(qp_trainer *trainer);

/* Goes on from `progress`, whose stored regions the caller has restored. Drops a half-done step. */
void qp_trainer_resume(qp_trainer *trainer, const qp_progress *progress);

/* Runs one pass forward and backward. Returns true when that completes the batch: `loss` and
 * QP_GRADIENTS are then those of step progress.step + 1, and qp_train_update must come next. */
bool qp_train_advance(qp_trainer *trainer);

/* Changes the weights, spoiling the gradients, and counts the step. If the loss or the gradient is
 * not finite, it does neither and returns false. */
bool qp_train_update(qp_trainer *trainer);

/* Whether the recipe evaluates after the step just finished. */
bool qp_evaluation_due(const qp_trainer *trainer);

/* The weights to evaluate and keep: the average, where the recipe has one. */
float *qp_model_weights(const qp_trainer *trainer);

/* For the engine's own use: a pass of `windows` windows with no dropout and no gradients. */
qp_pass qp_trainer_pass(const qp_trainer *trainer, const float *weights, int windows, int length);

#endif
