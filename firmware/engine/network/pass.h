/* One trip of some windows through the network, as a series of stages on two cores.
 *
 * Going forward, each core takes half of the rows. Going backward, one core finds a layer's input
 * gradient while the other finds its weight gradient: the two cost the same, and no sum is ever
 * split, so neither a second copy of the gradients nor any change of bits comes of it. */
#ifndef QP_PASS_H
#define QP_PASS_H

#include "../cores.h"
#include "../model.h"

typedef enum { QP_ATTENTION_BRANCH, QP_FEED_FORWARD_BRANCH, QP_HEAD_BRANCH } qp_branch;

typedef struct {
    const qp_model *model;
    qp_cores *cores;
    const float *weights;
    float *activations;
    int windows, length, rows;

    /* In training only. */
    float *gradients;
    float loss_scale, dropout;
    uint32_t dropout_key;
    int first_window; /* of the step's batch */

    /* Where the pass has got to. */
    int block;
    qp_branch branch;
} qp_pass;

/* Going backward, `part` says which gradient a core finds. */
enum { QP_INPUT_GRADIENT, QP_WEIGHT_GRADIENT };

typedef void (*qp_stage)(const qp_pass *pass, qp_core *core, int part);

/* Runs both parts of a stage, and returns when they are done. */
void qp_run_stage(const qp_pass *pass, qp_stage stage);

/* These two are NULL for a tensor that the recipe lacks. */
static inline const float *qp_weight(const qp_pass *pass, qp_offset offset) {
    return offset == QP_ABSENT ? NULL : pass->weights + offset;
}

static inline float *qp_gradient(const qp_pass *pass, qp_offset offset) {
    return offset == QP_ABSENT ? NULL : pass->gradients + offset;
}

static inline float *qp_saved(const qp_pass *pass, qp_offset offset) {
    return pass->activations + offset;
}

/* A core's first row of an activation that is `columns` wide. */
static inline float *qp_saved_rows(const qp_pass *pass, qp_offset offset, qp_share rows,
                                   int columns) {
    return pass->activations + offset + rows.first * columns;
}

/* These places are only ever used as symbols. */
static inline qp_symbol *qp_saved_symbols(const qp_pass *pass, qp_offset offset) {
    return (qp_symbol *)(void *)(pass->activations + offset);
}

#endif
