/* The chip's button, a tick at a time. The arguments are a script: `L80` and `H300` hold the pin
 * low or high for that many ms, `u` is input arriving on the UART, `r` is the main loop reading it,
 * and `?` prints what qp_port_button returns. */
#include <stdio.h>
#include <stdlib.h>

#include "ports/esp32s3/main/chip.h"

uint32_t GPIO;
static size_t unread;
static void (*tick)(void);

int gpio_config(const gpio_config_t *config) {
    return config->pin_bit_mask != 1 || config->mode != GPIO_MODE_INPUT || !config->pull_up_en;
}

int gpio_ll_get_level(const uint32_t *pins, uint32_t pin) {
    return *pins >> pin & 1;
}

int uart_get_buffered_data_len(int uart, size_t *size) {
    *size = unread;
    return uart;
}

int esp_register_freertos_tick_hook_for_cpu(void (*hook)(void), unsigned core) {
    tick = hook;
    return core != CHIP_MAIN_CORE;
}

int main(int count, char **words) {
    chip_start_button();
    for (int i = 1; i < count; i++) {
        char order = words[i][0];
        if (order == '?') {
            printf("%u\n", qp_port_button());
        } else if (order == 'u') {
            unread++;
        } else if (order == 'r') {
            unread = 0;
            chip_button_hear_host();
        } else {
            GPIO = order == 'H';
            for (int ms = atoi(words[i] + 1); ms > 0; ms--)
                tick();
        }
    }
    return 0;
}
