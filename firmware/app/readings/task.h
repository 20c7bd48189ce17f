/* Readings as a task. They come from a host, or the board collects them from its own sensor; then
 * it watches that sensor once it has learned. */
#ifndef QAPLA_APP_READINGS_TASK_H
#define QAPLA_APP_READINGS_TASK_H

#include "state.h"

extern const qp_task qp_readings_task;

/* NULL unless the run's data is readings. */
qp_readings_state *qp_readings_of(const qp_run *run);

#endif
