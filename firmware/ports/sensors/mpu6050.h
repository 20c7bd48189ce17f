/* An MPU-6050 accelerometer, or one of the relatives that are sold under its name. It is read
 * through its own FIFO, which keeps filling while the flash stops both cores. */
#ifndef QAPLA_PORTS_SENSORS_MPU6050_H
#define QAPLA_PORTS_SENSORS_MPU6050_H

#include "../../app/port.h"

/* Sends `sent` bytes to an I2C device, then reads `wanted`, which may be 0. Returns whether the
 * device answered. */
typedef bool (*qp_i2c_transfer)(uint8_t address, const uint8_t *out, uint32_t sent, uint8_t *in,
                                uint32_t wanted);

typedef enum { QP_MPU_UNSEEN, QP_MPU_RESETTING, QP_MPU_SETTLING, QP_MPU_RUNNING } qp_mpu_stage;

typedef struct {
    qp_i2c_transfer transfer;
    uint32_t period_ms; /* between readings; 0 if the part cannot give what was asked for */
    uint32_t divider;   /* ms between the part's own samples, which are averaged if they are more */
    struct {
        int32_t sums[3]; /* counts times ms */
        uint32_t ms;
        bool clipped;
    } next; /* the reading so far */
    qp_mpu_stage stage;
    uint32_t since_ms; /* the stage's beginning, or the latest reading */
    bool missing;
    uint8_t address;
    uint16_t fifo_bytes;
} qp_mpu6050;

/* It gives three channels of vibration, at 1,000 / n Hz for n from 1 to 60,000, if that is within
 * 0.2% of the wanted rate. For anything else it is missing. Under 10 Hz, each reading is the mean
 * over its period of samples taken at 50 Hz. */
void qp_mpu6050_start(qp_mpu6050 *mpu, qp_i2c_transfer transfer, const qp_recording *wanted);

/* qp_port_sensor_read, in g. The part is found and set up over the first calls. */
qp_sensor_status qp_mpu6050_read(qp_mpu6050 *mpu, uint32_t now_ms, float *values, uint32_t capacity,
                                 uint32_t *count);

#endif
