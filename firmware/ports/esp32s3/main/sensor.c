/* The sensors' pins. Nothing is set up until a run asks for its sensor, so text pays no RAM. */
#include "driver/gpio.h"
#include "esp_adc/adc_cali_scheme.h"
#include "esp_adc/adc_oneshot.h"
#include "esp_rom_sys.h"

#include "chip.h"
#include "pins.h"
#include "ports/sensors/mpu6050.h"
#include "ports/sensors/soil_probe.h"

_Static_assert(IS_FREE(QAPLA_SENSOR_SDA) && IS_FREE(QAPLA_SENSOR_SCL),
               "the accelerometer needs two free pins: see docs/sensors.md");
_Static_assert(IS_FREE(QAPLA_SOIL_PIN) && QAPLA_SOIL_PIN <= 10 && QAPLA_SOIL_PIN != QAPLA_SDA &&
                   QAPLA_SOIL_PIN != QAPLA_SCL,
               "the soil probe needs a free pin of ADC1: set QAPLA_SOIL_PIN");

enum { TRANSFER_MS = 50, PULL_US = 200 };

static bool transfer(uint8_t address, const uint8_t *out, uint32_t sent, uint8_t *in,
                     uint32_t wanted) {
    static i2c_master_dev_handle_t devices[2]; /* its two addresses differ in the last bit */
    i2c_master_dev_handle_t *device = &devices[address & 1];
    if (!*device)
        *device = chip_i2c_find(QAPLA_SENSOR_SDA, QAPLA_SENSOR_SCL, address);
    if (!*device)
        return false;
    return ESP_OK == (wanted
                          ? i2c_master_transmit_receive(*device, out, sent, in, wanted, TRANSFER_MS)
                          : i2c_master_transmit(*device, out, sent, TRANSFER_MS));
}

static adc_oneshot_unit_handle_t adc;
static adc_cali_handle_t calibration; /* from the factory's measurements, in the chip's fuses */
static const adc_channel_t channel = QAPLA_SOIL_PIN - 1;

static bool start_adc(void) {
    const adc_oneshot_unit_init_cfg_t unit = {.unit_id = ADC_UNIT_1};
    const adc_oneshot_chan_cfg_t input = {.atten = ADC_ATTEN_DB_12, .bitwidth = ADC_BITWIDTH_12};
    const adc_cali_curve_fitting_config_t curve = {
        .unit_id = ADC_UNIT_1, .chan = channel, .atten = input.atten, .bitwidth = input.bitwidth};
    return (adc || adc_oneshot_new_unit(&unit, &adc) == ESP_OK) &&
           adc_oneshot_config_channel(adc, channel, &input) == ESP_OK &&
           adc_cali_create_scheme_curve_fitting(&curve, &calibration) == ESP_OK;
}

static int32_t millivolts(bool pulled_down) {
    if (!calibration && !start_adc())
        return -1;
    if (pulled_down) {
        gpio_pulldown_en(QAPLA_SOIL_PIN);
        esp_rom_delay_us(PULL_US);
    }
    int result;
    esp_err_t error = adc_oneshot_get_calibrated_result(adc, calibration, channel, &result);
    gpio_pulldown_dis(QAPLA_SOIL_PIN);
    return error != ESP_OK ? -1 : result < 0 ? 0 : result;
}

static uint32_t job;
static qp_mpu6050 accelerometer;
static qp_soil_probe probe = {.millivolts = millivolts};

void qp_port_sensor_start(const qp_recording *wanted, qp_soil_scale scale) {
    job = wanted->job;
    probe.scale = scale;
    qp_mpu6050_start(&accelerometer, transfer, wanted);
}

qp_sensor_status qp_port_sensor_read(float *values, uint32_t capacity, uint32_t *count) {
    uint32_t now = qp_port_milliseconds();
    return job == QP_SOIL ? qp_soil_probe_read(&probe, now, values, count)
                          : qp_mpu6050_read(&accelerometer, now, values, capacity, count);
}
