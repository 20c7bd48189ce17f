#ifndef QP_KNOWN_ANSWER_H
#define QP_KNOWN_ANSWER_H

#include "trainer.h"

/* Trains fixed random weights on one made-up window and hashes the outcome: a number that every
 * sound build of this model agrees on. It needs an attached trainer but no text or settings, and
 * overwrites every region, so ask before a run is loaded. */
uint32_t qp_known_answer(const qp_trainer *trainer);

#endif
