/* A stand-in's sensor: the file `sensor` among its own, a qp_recording and its readings, replayed
 * once as fast as they are taken. NaN is a missing reading, and an infinity is one that clipped.
 * A rate of 0 marks a sensor that reports only changes. */
#include "../../app/port.h"

static uint32_t channels, position = sizeof(qp_recording);

void qp_port_sensor_start(const qp_recording *wanted, qp_soil_scale scale) {
    (void)scale; /* the file holds readings, not voltages */
    channels = wanted->channels;
}

qp_sensor_status qp_port_sensor_read(float *values, uint32_t capacity, uint32_t *count) {
    uint32_t size = channels * sizeof(float);
    int32_t file = qp_port_open("sensor", QP_FILE_READ);
    qp_recording recording = {0};
    int32_t got = 0;
    if (file >= 0) {
        qp_port_read(file, 0, &recording, sizeof recording);
        got = qp_port_read(file, position, values, capacity * size);
        qp_port_close(file);
    }
    *count = got > 0 ? (uint32_t)got / size : 0;
    position += *count * size;
    for (uint32_t i = 0; i < *count * channels; i++)
        if (!qp_is_finite(values[i]))
            return qp_bits_of(values[i]) << 9 ? QP_SENSOR_MISSING : QP_SENSOR_CLIPPING;
    return !*count ? QP_SENSOR_MISSING : recording.rate > 0.0f ? QP_SENSOR_OK : QP_SENSOR_STATE;
}
