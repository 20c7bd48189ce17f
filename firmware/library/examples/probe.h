/* A soil probe with an analogue output. For another kind, write your own read_probe. */
#pragma once

#include <driver/rtc_io.h>
#include <esp_rom_sys.h>
#include <math.h>
#include <qapla_soil_probe.h>

#include "board.h"

/* The output goes to a pin of ADC1, from 1 to 10. A probe of a few mA can take its supply from the
 * power pin, and then draws nothing between readings. Otherwise leave that pin open. */
enum { PROBE_PIN = 4, PROBE_POWER_PIN = 5, PROBE_SETTLING_MS = 500 };

#ifdef ARDUINO
static inline int32_t convert(void) {
    return (int32_t)analogReadMilliVolts(PROBE_PIN);
}
#else
#include <esp_adc/adc_cali_scheme.h>
#include <esp_adc/adc_oneshot.h>

static inline int32_t convert(void) {
    static adc_oneshot_unit_handle_t adc;
    static adc_cali_handle_t calibration;
    const adc_channel_t channel = (adc_channel_t)(PROBE_PIN - 1);
    const adc_oneshot_unit_init_cfg_t unit = {.unit_id = ADC_UNIT_1};
    const adc_oneshot_chan_cfg_t input = {.atten = ADC_ATTEN_DB_12, .bitwidth = ADC_BITWIDTH_12};
    const adc_cali_curve_fitting_config_t curve = {
        .unit_id = ADC_UNIT_1, .chan = channel, .atten = input.atten, .bitwidth = input.bitwidth};
    if (!calibration && (adc_oneshot_new_unit(&unit, &adc) != ESP_OK ||
                         adc_oneshot_config_channel(adc, channel, &input) != ESP_OK ||
                         adc_cali_create_scheme_curve_fitting(&curve, &calibration) != ESP_OK))
        return -1;
    int result;
    esp_err_t error = adc_oneshot_get_calibrated_result(adc, calibration, channel, &result);
    return error == ESP_OK ? result : -1;
}
#endif

/* The pin has two pull-downs, and which of them is connected depends on ESP-IDF's release. */
static inline int32_t probe_millivolts(bool pulled_down) {
    if (pulled_down) {
        gpio_pulldown_en((gpio_num_t)PROBE_PIN);
        rtc_gpio_pulldown_en((gpio_num_t)PROBE_PIN);
        esp_rom_delay_us(200);
    }
    int32_t millivolts = convert();
    gpio_pulldown_dis((gpio_num_t)PROBE_PIN);
    rtc_gpio_pulldown_dis((gpio_num_t)PROBE_PIN);
    return millivolts;
}

/* In millivolts. If there is no valid reading it says why, and returns NaN. */
static inline float read_probe(void) {
    qp_soil_probe probe = {probe_millivolts, {0, 0}, false, 0};
    gpio_config_t power = {};
    power.pin_bit_mask = 1ull << PROBE_POWER_PIN;
    power.mode = GPIO_MODE_OUTPUT;
    gpio_config(&power);
    gpio_set_level((gpio_num_t)PROBE_POWER_PIN, 1);
    vTaskDelay(pdMS_TO_TICKS(PROBE_SETTLING_MS));
    float millivolts;
    uint32_t count;
    qp_sensor_status status = qp_soil_probe_read(&probe, 0, &millivolts, &count);
    gpio_set_level((gpio_num_t)PROBE_POWER_PIN, 0);
    if (status == QP_SENSOR_OK)
        return millivolts;
    printf("The probe on GPIO %d %s.\n", PROBE_PIN,
           status == QP_SENSOR_CLIPPING ? "gives 3 V or more, which is too much" : "is missing");
    return NAN;
}
