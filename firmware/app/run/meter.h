/* Counts the instructions of engine calls, and of nothing between them. */
#ifndef QAPLA_APP_METER_H
#define QAPLA_APP_METER_H

#include "../port.h"
#include "../storage/formats.h"

typedef enum { QP_FOR_TRAINING, QP_FOR_EVALUATION, QP_FOR_SAMPLING } qp_purpose;

static inline void qp_meter_start(qp_instructions *meter) {
    qp_port_instructions(meter);
}

static inline void qp_meter_stop(const qp_instructions *meter, qp_instruction_totals *totals,
                                 qp_purpose purpose) {
    qp_instructions now;
    qp_port_instructions(&now);
    uint64_t spent = now.all - meter->all;
    if (purpose == QP_FOR_TRAINING)
        totals->training += spent;
    if (purpose == QP_FOR_EVALUATION)
        totals->evaluation += spent;
    if (purpose == QP_FOR_SAMPLING)
        totals->sampling += spent;
    else
        totals->busier_core += now.busier_core - meter->busier_core;
}

#endif
