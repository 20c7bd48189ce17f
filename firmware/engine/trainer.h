/* What the self-test needs of the trainer. */
#ifndef QP_TRAINER_H
#define QP_TRAINER_H

#include "include/qapla.h"

/* qp_advance, for a batch of another size than the model's. */
bool qp_advance_in_batch(qp_engine *engine, int batch);

#endif
