/* The whole network, from symbols to losses and back. */
#ifndef QP_NETWORK_H
#define QP_NETWORK_H

#include "pass.h"

/* From the place `symbols` to the logits, [rows, model->symbols] in the place `wide`. */
void qp_network_forward(qp_pass *pass);

/* From the logits and `targets` to `losses`. The logits become probabilities. */
void qp_network_losses(const qp_pass *pass);

/* After those two: adds the gradient of loss_scale * sum(losses) to the step's. */
void qp_network_backward(qp_pass *pass);

/* Before a step's first pass, and after its last. Only then is pass->gradients complete. */
void qp_network_clear_gradients(const qp_pass *pass);
void qp_network_finish_gradients(const qp_pass *pass);

#endif
