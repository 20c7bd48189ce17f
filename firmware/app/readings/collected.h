/* Keeping the frames that come from the sensor in flash, so that they outlast a reset. */
#ifndef QAPLA_APP_COLLECTED_H
#define QAPLA_APP_COLLECTED_H

#include "state.h"

/* Adds those in flash to state->live. */
void qp_collected_read(qp_readings_state *state, qp_run *run);

/* Appends the new ones once there are `together` of them, or writes all if none count as kept. */
void qp_collected_keep(qp_readings_state *state, qp_run *run, uint32_t together);

/* Adds the last of `others` to state->live, until that is half full. */
void qp_collected_half_fill(qp_readings_state *state, const qp_frames *others);

/* If state->live is full, its older half goes. */
void qp_collected_make_room(qp_readings_state *state);

#endif
