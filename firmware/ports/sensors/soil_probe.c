#include "soil_probe.h"

#include "../../engine/maths.h"

enum { HOUR_MS = 3600000, CONVERSIONS = 64 };

/* The ESP32-S3's converter ends at about 3,100 mV. */
enum { LOWEST_MV = 100, HIGHEST_MV = 3000 };

/* 100 / (wet - dry), or 1 with no calibration. The last step rounds it as a division would. */
static float units_per_mv(qp_soil_scale scale) {
    float span = (float)(scale.wet_mv == scale.dry_mv ? 100 : scale.wet_mv - scale.dry_mv);
    float inverse = span * qp_reciprocal(span * span); /* the span may be negative */
    float quotient = 100.0f * inverse;
    return qp_fma(qp_fma(-span, quotient, 100.0f), inverse, quotient);
}

static qp_sensor_status measure(const qp_soil_probe *probe, float *value) {
    int32_t sum = 0;
    for (int i = 0; i < CONVERSIONS; i++) {
        int32_t millivolts = probe->millivolts(false);
        if (millivolts < 0)
            return QP_SENSOR_MISSING;
        sum += millivolts;
    }
    /* An open pin reads as anything, but follows the resistor at once. This comes last, and is
     * brief, because a capacitive probe's output is itself weak and only held up by a capacitor. */
    if (probe->millivolts(true) < LOWEST_MV)
        return QP_SENSOR_MISSING;
    *value = (float)(sum - CONVERSIONS * probe->scale.dry_mv) * (1.0f / CONVERSIONS) *
             units_per_mv(probe->scale);
    return sum >= CONVERSIONS * HIGHEST_MV ? QP_SENSOR_CLIPPING : QP_SENSOR_OK;
}

qp_sensor_status qp_soil_probe_read(qp_soil_probe *probe, uint32_t now_ms, float *value,
                                    uint32_t *count) {
    if (!probe->begun)
        probe->due_ms = now_ms;
    probe->begun = true;
    int32_t late_ms = (int32_t)(now_ms - probe->due_ms);
    *count = late_ms >= 0;
    if (!*count)
        return QP_SENSOR_OK;
    probe->due_ms += HOUR_MS;
    *value = 0.0f;
    return late_ms >= HOUR_MS ? QP_SENSOR_OVERRUN : measure(probe, value);
}
