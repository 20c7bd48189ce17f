/* Giving a field's node its hours, and telling of its forecasts. */
#ifndef QAPLA_APP_FIELD_H
#define QAPLA_APP_FIELD_H

#include "state.h"

/* Reads state->field from the image, whose readings end at `end`. */
bool qp_field_load(qp_readings_state *state, const qp_content *image, uint32_t end);

/* Takes the hour's reading if it has come. The first call starts the sensor. */
qp_heard qp_field_listen(qp_readings_state *state, qp_run *run);

/* As a qp_task's `serve`. */
bool qp_field_serve(qp_readings_state *state, qp_run *run);

/* Sets the level at which to water a field that is being watched. */
void qp_field_set_level(qp_readings_state *state, qp_run *run, float dry_at);

#endif
