/* The network: an input turns windows into rows, the trunk transforms them, and a head turns them
 * into losses. */
#ifndef QP_NETWORK_H
#define QP_NETWORK_H

#include "head/head.h"

const qp_head *qp_head_of(const qp_model *model);

/* Where the source is to write window number `index` of the pass. */
qp_window qp_window_of(const qp_pass *pass, int index);

/* After the source has written the pass's windows: lets it complete them, on both cores. */
void qp_complete_windows(const qp_pass *pass, const qp_engine *engine, const qp_source *source);

/* From inputs to outputs; or with targets on to losses, which may spoil the outputs. */
typedef enum { QP_TO_OUTPUTS, QP_TO_LOSSES } qp_goal;
void qp_network_forward(const qp_pass *pass, qp_goal goal);

/* After the losses: adds the gradient of loss_scale * sum(losses) to the step's. */
void qp_network_backward(const qp_pass *pass);

/* Before a step's first pass, and after its last. Only then is pass->gradients complete. */
void qp_network_clear_gradients(const qp_pass *pass);
void qp_network_complete_gradients(const qp_pass *pass);

#endif
