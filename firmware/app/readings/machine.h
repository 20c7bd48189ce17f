/* A machine, through a node's calls. The run trains the node's network, so that training has its
 * history and its checkpoints, and flash keeps what the node is taught afterwards. */
#ifndef QAPLA_APP_MACHINE_H
#define QAPLA_APP_MACHINE_H

#include "state.h"

/* Takes RAM for a node whose lesson is `count` frames. Returns where those go, or NULL. */
qp_frames *qp_machine_open(qp_readings_state *state, qp_run *run, uint32_t count);

/* Back to a node that holds nothing but its lesson. */
void qp_machine_begin(qp_readings_state *state, qp_run *run);

/* Takes a few readings. The first call starts the sensor. */
qp_heard qp_machine_listen(qp_readings_state *state, qp_run *run);

/* As a qp_task's. */
bool qp_machine_conclude(qp_readings_state *state, qp_run *run);
bool qp_machine_serve(qp_readings_state *state, qp_run *run);

bool qp_machine_is_watching(const qp_readings_state *state, const qp_run *run);

/* qp_node_accept, on a machine that is being watched. False if there was no event to accept. */
bool qp_machine_accept(qp_readings_state *state, qp_run *run, uint32_t seconds);

/* The CRC in the header of the file that holds what the node was taught, or 0 if there is none. */
uint32_t qp_machine_taught(const qp_run *run);

/* A press of the button that lasted so long. */
void qp_machine_press(qp_readings_state *state, qp_run *run, uint32_t milliseconds);

#endif
