/* The best model. It lives in flash, and is loaded over the gradients when it is needed. */
#ifndef QAPLA_APP_BEST_H
#define QAPLA_APP_BEST_H

#include "run.h"

/* Keeps the trainer's model as the best. If flash will not take it the earlier one stands, unless
 * training is over: RAM then holds it for good. */
void qp_best_keep(uint32_t step, float bpc, bool training_is_over);

/* Whether qp_best_weights will overwrite the gradients. */
bool qp_best_needs_loading(void);

/* The trainer's own weights before there is a best model; NULL if its file is damaged. */
const float *qp_best_weights(void);

/* Call before the gradients are used for anything else. */
void qp_best_unload(void);

#endif
