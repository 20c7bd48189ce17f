/* A soil probe's hours: collecting them, and forecasting from them. */
#ifndef QAPLA_APP_FIELD_H
#define QAPLA_APP_FIELD_H

#include "state.h"

/* Takes RAM for `count` frames and for watching. Returns where those frames go, or NULL. */
qp_frames *qp_field_open(qp_readings_state *state, qp_run *run, uint32_t count);

/* Takes the hour's reading if it has come. The first call starts the sensor. */
qp_heard qp_field_listen(qp_readings_state *state, qp_run *run);

/* As a qp_task's `serve`. */
bool qp_field_serve(qp_readings_state *state, qp_run *run);

#endif
