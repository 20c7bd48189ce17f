/* A head turns the trunk's rows into outputs and losses. */
#ifndef QP_HEAD_H
#define QP_HEAD_H

#include "../input/input.h"

typedef struct {
    int target_bytes, outputs; /* in a row; outputs are floats */
    int sums;                  /* floats in head_sums */
} qp_head_sizes;

/* The context of each qp_stage here is the qp_pass. */
typedef struct {
    const qp_input *input; /* the one that it goes with */
    qp_head_sizes (*sizes)(const qp_model *model);
    void (*make_up)(const qp_model *model, void *targets);
    /* These two share a stage with the final norm, so each core keeps to its qp_output_rows. */
    qp_stage *forward; /* from final.a to outputs */
    qp_stage *loss;    /* from outputs and targets to losses */
    /* From there to da and its tensors' gradients, for the loss loss_scale * sum(losses). */
    void (*backward)(const qp_pass *pass);
    qp_stage *finish_gradients; /* adds head_sums in, after a step's last pass */
} qp_head;

/* Each choice of the recipe's `head` has a file in head/ that defines one: qp_softmax_head. */
#define QP_DECLARE_HEAD(name, number) extern const qp_head qp_##name##_head;
QP_HEAD_CHOICES(QP_DECLARE_HEAD)

/* Turns one row of the blend head's outputs into the probabilities of what follows the counts'
 * line, mixing the network with the first `orders` of the counts. */
void qp_blend_probabilities(float *outputs, const qp_model *model, const float *weights,
                            qp_counts *counts, int orders);

/* The same for sampling, as logits. */
void qp_blend_logits(float *outputs, const qp_model *model, const float *weights,
                     qp_counts *counts);

#endif
