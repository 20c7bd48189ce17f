/* The whole network, from symbols to losses and back. */
#ifndef QP_NETWORK_H
#define QP_NETWORK_H

#include "pass.h"

/* From the place `symbols` to the logits, [rows, model->symbols] in the place `wide`. */
void qp_network_forward(qp_pass *pass);

/* From the logits and `targets` to `losses`. The logits become probabilities. */
void qp_network_losses(const qp_pass *pass);

/* After those two: adds the gradient of loss_scale * sum(losses) to pass->gradients. */
void qp_network_backward(qp_pass *pass);

#endif
