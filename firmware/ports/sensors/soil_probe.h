/* A soil probe with an analogue output, read once an hour. */
#ifndef QAPLA_PORTS_SENSORS_SOIL_PROBE_H
#define QAPLA_PORTS_SENSORS_SOIL_PROBE_H

#include "../../app/port.h"

/* Set the first two, and zero the rest. */
typedef struct {
    /* One conversion, or a negative number if it failed. With `pulled_down`, a weak resistor has
     * just been pulling the pin to ground, for a fraction of a millisecond. */
    int32_t (*millivolts)(bool pulled_down);
    qp_soil_scale scale;

    bool begun;
    uint32_t due_ms;
} qp_soil_probe;

/* qp_port_sensor_read. The first reading is due at once. */
qp_sensor_status qp_soil_probe_read(qp_soil_probe *probe, uint32_t now_ms, float *value,
                                    uint32_t *count);

#endif
