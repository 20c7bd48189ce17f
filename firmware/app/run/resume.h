/* Loading a run from flash: what is there, what of it can be trusted, and where to resume. */
#ifndef QAPLA_APP_RESUME_H
#define QAPLA_APP_RESUME_H

#include "run.h"

/* Sets everything from the record and the newest valid checkpoint. */
void qp_run_load(qp_run *run);

/* The same for a run that only lent its RAM out: it is not counted as resumed, nor unpaused. */
void qp_run_reload(qp_run *run, qp_state state_before);

#endif
