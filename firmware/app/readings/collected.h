/* Keeping the frames that come from the sensor in flash, so that they outlast a reset. */
#ifndef QAPLA_APP_COLLECTED_H
#define QAPLA_APP_COLLECTED_H

#include "state.h"

/* Makes those in flash the lesson, and takes a field's scale if that is stored with them. */
void qp_collected_read(qp_readings_state *state, qp_run *run);

/* Appends the new ones once there are `together` of them, or writes all if none count as kept. */
void qp_collected_keep(qp_readings_state *state, qp_run *run, uint32_t together);

/* If state->lesson is full, its older half goes. */
void qp_collected_make_room(qp_readings_state *state);

#endif
