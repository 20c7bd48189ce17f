/* What the examples need of the board: printing, a clock and the BOOT button. */
#pragma once

#include <driver/gpio.h>
#include <freertos/FreeRTOS.h>
#include <freertos/task.h>
#include <stdbool.h>
#include <stdio.h>

#ifdef ARDUINO
#include <stdarg.h>
static void say(const char *format, ...);
#define printf say
#endif

static inline uint32_t milliseconds(void) {
    return xTaskGetTickCount() * portTICK_PERIOD_MS;
}

/* Call it often. It is true once, when BOOT is released after 1 to 5 seconds. A serial monitor can
 * pull the same pin low, but it does so for a moment or for as long as it is open. */
static inline bool boot_was_held(void) {
    static gpio_config_t pin;
    static uint32_t since;
    static bool was_down;
    if (!pin.pin_bit_mask) {
        pin.pin_bit_mask = 1 << GPIO_NUM_0;
        pin.mode = GPIO_MODE_INPUT;
        pin.pull_up_en = GPIO_PULLUP_ENABLE;
        gpio_config(&pin);
    }
    if (was_down == !gpio_get_level(GPIO_NUM_0))
        return false;
    uint32_t lasted = milliseconds() - since;
    since += lasted;
    was_down = !was_down;
    return !was_down && lasted >= 1000 && lasted <= 5000;
}
