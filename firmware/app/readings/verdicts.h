/* Telling of a verdict, a forecast or a fault: as a packet, as an event and on the screen. */
#ifndef QAPLA_APP_VERDICTS_H
#define QAPLA_APP_VERDICTS_H

#include "state.h"

/* Of whatever a node's call returned. */
void qp_send_news(qp_verdicts *sent, qp_run *run, const qp_node *node, qp_news news);
void qp_send_teaching(qp_run *run);
void qp_send_forecast(qp_verdicts *sent, qp_run *run, const qp_node *node);

/* The first is for the screen and `status`, and the second also sends a packet. The third does that
 * if it is a change. */
void qp_show_fault(qp_readings_state *state, qp_run *run, qp_fault fault);
void qp_send_fault(qp_readings_state *state, qp_run *run, qp_fault fault);
void qp_set_fault(qp_readings_state *state, qp_run *run, qp_fault fault);

/* Puts on the screen how much has been collected, or what a node has learned: NULL for nothing. */
void qp_show_collected(qp_run *run, uint32_t frames, uint32_t wanted);
void qp_show_learned(qp_run *run, const qp_node *node);

#endif
