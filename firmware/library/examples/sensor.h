/* An MPU-6050 accelerometer on I2C. For another sensor, write your own `sensor`, start_sensor,
 * read_sensor and stop_sensor. */
#pragma once

#include <math.h>
#include <qapla.h>
#include <qapla_mpu6050.h>

#include "board.h"

enum { SENSOR_SDA = 8, SENSOR_SCL = 9, SENSOR_BUS_HZ = 400000 };

/* Three axes, 200 times a second. The zeros choose the usual lesson and model. */
static const qp_node_config sensor = {QP_VIBRATION, 3, 200, 0, 0, NULL, NULL};

#ifdef ARDUINO
#include <Wire.h>

static inline bool start_bus(void) {
    Wire.setBufferSize(192); /* the driver's longest read */
    return Wire.begin(SENSOR_SDA, SENSOR_SCL, SENSOR_BUS_HZ);
}

static inline bool transfer(uint8_t address, const uint8_t *out, uint32_t sent, uint8_t *in,
                            uint32_t wanted) {
    Wire.beginTransmission(address);
    Wire.write(out, sent);
    if (Wire.endTransmission(wanted == 0) != 0)
        return false;
    return !wanted || (Wire.requestFrom(address, (size_t)wanted, true) == wanted &&
                       Wire.readBytes(in, wanted) == wanted);
}
#else
#include <driver/i2c_master.h>

static i2c_master_bus_handle_t bus;

static inline bool start_bus(void) {
    const i2c_master_bus_config_t config = {.sda_io_num = (gpio_num_t)SENSOR_SDA,
                                            .scl_io_num = (gpio_num_t)SENSOR_SCL,
                                            .clk_source = I2C_CLK_SRC_DEFAULT,
                                            .glitch_ignore_cnt = 7,
                                            .flags.enable_internal_pullup = true};
    return i2c_new_master_bus(&config, &bus) == ESP_OK;
}

static inline bool transfer(uint8_t address, const uint8_t *out, uint32_t sent, uint8_t *in,
                            uint32_t wanted) {
    static i2c_master_dev_handle_t devices[2]; /* its two addresses differ in the last bit */
    i2c_master_dev_handle_t *device = &devices[address & 1];
    const i2c_device_config_t config = {.device_address = address, .scl_speed_hz = SENSOR_BUS_HZ};
    if (!*device && i2c_master_bus_add_device(bus, &config, device) != ESP_OK)
        return false;
    return ESP_OK == (wanted ? i2c_master_transmit_receive(*device, out, sent, in, wanted, 50)
                             : i2c_master_transmit(*device, out, sent, 50));
}
#endif

static qp_mpu6050 mpu;
static uint32_t read_until_ms;

/* Returns false, and says why, if it cannot give such readings. */
static inline bool start_sensor(const qp_node_config *config) {
    const qp_recording wanted = {0, 0, config->kind, config->channels, 0, config->rate, 0, 0};
    qp_mpu6050_start(&mpu, transfer, &wanted);
    if (!mpu.period_ms) {
        printf("An MPU-6050 gives 3 axes at 1000/n Hz. Put your own sensor in sensor.h.\n");
        return false;
    }
    uint32_t count;
    bool answers = start_bus();
    while (answers && qp_mpu6050_read(&mpu, milliseconds(), NULL, 0, &count) == QP_SENSOR_OK) {
        read_until_ms = milliseconds();
        if (mpu.stage == QP_MPU_RUNNING)
            return true;
        vTaskDelay(pdMS_TO_TICKS(10));
    }
    printf("No MPU-6050 answers with SDA on GPIO %d and SCL on GPIO %d.\n", SENSOR_SDA, SENSOR_SCL);
    return false;
}

/* Waits for the next reading. The sensor keeps the pace, and holds 0.85 s of them at 200 Hz. Each
 * one that was lost comes as NaN, so that the node sees the gap and its clock stays right. */
static inline void read_sensor(float *reading) {
    enum { BATCH = 32 };
    static float batch[3 * BATCH];
    static uint32_t count, taken, lost;
    while (taken == count && !lost) {
        if (count < BATCH)
            vTaskDelay(pdMS_TO_TICKS(20));
        uint32_t now = milliseconds();
        qp_sensor_status status = qp_mpu6050_read(&mpu, now, batch, BATCH, &count);
        taken = 0;
        if (status == QP_SENSOR_MISSING || status == QP_SENSOR_OVERRUN) {
            lost = (now - read_until_ms) / mpu.period_ms;
            read_until_ms += lost * mpu.period_ms;
            lost += !lost && status == QP_SENSOR_OVERRUN;
        } else if (count) {
            read_until_ms = now;
        }
    }
    for (int axis = 0; axis < 3; axis++)
        reading[axis] = lost ? NAN : batch[3 * taken + axis];
    if (lost)
        lost--;
    else
        taken++;
}

/* From 3.8 mA to 5 uA, until start_sensor. */
static inline void stop_sensor(void) {
    const uint8_t power_down[] = {0x6B, 0x40}; /* PWR_MGMT_1, and its SLEEP bit */
    if (mpu.stage != QP_MPU_UNSEEN)
        transfer(mpu.address, power_down, sizeof power_down, NULL, 0);
}
