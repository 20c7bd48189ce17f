/* The node, up to the end of its lesson. The run trains the node's network, so that
 * training has its history and its checkpoints. */
#ifndef QAPLA_APP_LESSON_H
#define QAPLA_APP_LESSON_H

#include "state.h"

/* Takes RAM for a node whose lesson is `count` frames. Returns where those go, or NULL. */
qp_frames *qp_learner_open(qp_readings_state *state, qp_run *run, uint32_t count);

/* Back to a node that holds nothing but its lesson. */
void qp_learner_begin(qp_readings_state *state, qp_run *run);

/* Does a piece of the work, and returns true when all is done. What the node learns follows from
 * the weights and the frames, so it is learned again after a reset. */
bool qp_learner_advance(qp_readings_state *state, qp_run *run);

/* Whether it has learned, and reads the board's own sensor. */
bool qp_learner_is_watching(const qp_readings_state *state, const qp_run *run);

/* As a qp_task's. */
bool qp_learner_conclude(qp_readings_state *state, qp_run *run);

#endif
