/* An MPU-6050 accelerometer, or one of the relatives that are sold under its name. It is read
 * through its own FIFO, which keeps filling while the flash stops both cores. */
#ifndef QAPLA_PORTS_SENSORS_MPU6050_H
#define QAPLA_PORTS_SENSORS_MPU6050_H

#include "../../app/port.h"

/* Sends `sent` bytes to an I2C device, then reads `wanted`, which may be 0. Returns whether the
 * device answered. */
typedef bool (*qp_i2c_transfer)(uint8_t address, const uint8_t *out, uint32_t sent, uint8_t *in,
                                uint32_t wanted);

typedef struct {
    qp_i2c_transfer transfer;
    uint32_t divider; /* of 1,000 Hz; 0 if the part cannot give what was asked for */
    enum { QP_MPU_UNSEEN, QP_MPU_RESETTING, QP_MPU_SETTLING, QP_MPU_RUNNING } stage;
    uint32_t since_ms; /* the stage's beginning, or the latest reading */
    bool missing;
    uint8_t address;
    uint16_t fifo_bytes;
} qp_mpu6050;

/* It gives three channels, at 1,000 / n Hz for n from 1 to 256. For anything else it is missing. */
void qp_mpu6050_start(qp_mpu6050 *mpu, qp_i2c_transfer transfer, const qp_recording *wanted);

/* qp_port_sensor_read, in g. The part is found and set up over the first calls. */
qp_sensor_status qp_mpu6050_read(qp_mpu6050 *mpu, uint32_t now_ms, float *values, uint32_t capacity,
                                 uint32_t *count);

#endif
