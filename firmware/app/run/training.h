/* The course of a run, cut into pieces of at most one pass through the network or one save. */
#ifndef QAPLA_APP_TRAINING_H
#define QAPLA_APP_TRAINING_H

#include "run.h"

/* Does the next piece of a run that is in training. */
void qp_training_advance(qp_run *run);

/* Saves a checkpoint now, if the run is at a point where it can and has got anywhere since. */
void qp_training_save_early(qp_run *run);

/* Finishes the step that is under way, with its evaluation and sample, and saves a checkpoint. */
void qp_training_stop(qp_run *run);

uint32_t qp_training_seconds_left(const qp_run *run);

#endif
