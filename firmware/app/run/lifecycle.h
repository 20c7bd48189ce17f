/* Beginning, replacing and erasing the run. */
#ifndef QAPLA_APP_LIFECYCLE_H
#define QAPLA_APP_LIFECYCLE_H

#include "run.h"

/* Loads what flash holds; if that is nothing, begins the image's run or waits. */
void qp_run_boot(qp_run *run);

/* Replaces the run by `record`'s. If its inputs cannot be loaded, or it needs flash and cannot have
 * it, the old run resumes from its last checkpoint. */
qp_problem qp_run_replace(qp_run *run, qp_run_record *record);

/* The same run starts to train, with the image of what it has collected as its data. The spare
 * slot must be free. */
void qp_run_use_collected(qp_run *run, const qp_content *image);

/* Lets a run that lacks its model have this one, if it is of the run's recipe. */
bool qp_run_supply_model(qp_run *run, qp_input model);

bool qp_run_erase(qp_run *run);

bool qp_run_is_replaceable(const qp_run *run);

#endif
