/* The engine: a transformer's arithmetic on symbols. Freestanding C11, no heap and no I/O.
 *
 *   allocate model->regions, fill in a qp_trainer, qp_trainer_attach
 *   qp_trainer_reset, or restore the stored regions and trainer.progress
 *   each step:   while (!qp_train_advance(t)) {}   then   qp_train_update(t)
 *   when qp_evaluation_due:   qp_score_begin, qp_score_advance until done, qp_score_bits
 *
 * Every call returns after at most one pass through the network, so a caller can serve its serial
 * line in between. Scoring and sampling may come between the passes of a step. */
#ifndef QP_ENGINE_H
#define QP_ENGINE_H

#include "known_answer.h"
#include "sample.h"
#include "score.h"
#include "trainer.h"

#endif
