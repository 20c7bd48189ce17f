/* Telling of a verdict, a forecast or a fault: as a packet, as an event and on the screen. */
#ifndef QAPLA_APP_VERDICTS_H
#define QAPLA_APP_VERDICTS_H

#include "live.h"

enum { QP_PACKET_VERDICT = 1, QP_PACKET_FORECAST, QP_PACKET_FAULT };

/* As docs/formats.md describes it. */
typedef struct {
    uint8_t kind, flag;
    uint16_t number;
    uint32_t token;
    float values[1 + 2 * QP_HORIZONS];
} qp_packet;

_Static_assert(sizeof(qp_packet) <= 51, "one LoRaWAN payload at the slowest rate");

/* Since the run was loaded. */
typedef struct {
    uint32_t packets, verdicts, alarms;
    qp_packet latest;
    uint32_t latest_bytes;
} qp_verdicts;

void qp_send_verdict(qp_verdicts *sent, qp_run *run, const qp_verdict *verdict, float threshold);
void qp_send_forecast(qp_verdicts *sent, qp_run *run, const qp_outlook *outlook, float now);
void qp_send_fault(qp_verdicts *sent, qp_run *run, qp_fault fault);

/* Puts on the screen how much has been collected, or the threshold that was set. */
void qp_show_collected(qp_run *run, uint32_t frames, uint32_t wanted);
void qp_show_threshold(qp_run *run, float threshold);

#endif
