/* Giving a machine's node its readings, telling of what it finds, and teaching it more. */
#ifndef QAPLA_APP_MACHINE_H
#define QAPLA_APP_MACHINE_H

#include "state.h"

/* Takes a few readings. The first call starts the sensor. */
qp_heard qp_machine_listen(qp_readings_state *state, qp_run *run);

/* As a qp_task's. */
bool qp_machine_serve(qp_readings_state *state, qp_run *run);

/* qp_node_accept, on a machine that is being watched. False if there was no event to accept. */
bool qp_machine_accept(qp_readings_state *state, qp_run *run, uint32_t seconds);

/* A press of the button that lasted so long. */
void qp_machine_press(qp_readings_state *state, qp_run *run, uint32_t milliseconds);

#endif
