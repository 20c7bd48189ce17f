/* The course of a run, cut into pieces of at most one pass through the network or one save. */
#ifndef QAPLA_APP_TRAINING_H
#define QAPLA_APP_TRAINING_H

#include "../base/basics.h"

/* Call when the run has been loaded. */
void qp_training_begin(void);

/* Does the next piece of a run that is in training. */
void qp_training_advance(void);

/* Lends out the best model and the sampler. What that spoils is done again, with the same result.
 * NULL if the model's file is damaged. */
const float *qp_training_lend_model(void);

/* Saves a checkpoint now, if the run is at a point where it can and has got anywhere since. */
void qp_training_save_early(void);

uint32_t qp_training_seconds_left(void);

#endif
