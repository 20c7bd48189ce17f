/* The BOOT button, sampled at every tick. The tick's interrupt runs during flash writes too, and
 * leaves the GPIO interrupt service for a radio's driver to install.
 *
 * A USB-serial bridge pulls the same pin low while DTR is asserted and RTS is not. A false press
 * would teach the node that a fault is normal, so whatever looks like the bridge is ignored. */
#include "driver/gpio.h"
#include "driver/uart.h"
#include "esp_attr.h"
#include "esp_freertos_hooks.h"
#include "freertos/FreeRTOS.h"
#include "hal/gpio_ll.h"

#include "app/port.h"
#include "chip.h"

_Static_assert(configTICK_RATE_HZ == 1000, "ticks are counted as milliseconds");

enum {
    SHORTEST_MS = 50,   /* unbroken. A host that opens the port gives a pulse of one USB transfer */
    LONGEST_MS = 10000, /* a terminal may hold DTR for as long as it is open */
    RELEASE_MS = 250,   /* outlasts any bounce, and the wait for a new host's first request */
    SILENCE_MS = 3000   /* `qapla monitor` speaks every second, so it is a new host only once */
};

/* The tick interrupts the main task on its own core, so volatile is enough. */
static volatile uint32_t pressed_ms, host_ms; /* host_ms counts down from the UART's latest input */
static volatile bool is_ignored = true;       /* so is a press that began before the firmware did */

static void IRAM_ATTR sample(void) {
    static uint32_t held_ms, unbroken_ms, released_ms;
    static bool is_firm;
    if (host_ms)
        host_ms--;
    if (!gpio_ll_get_level(&GPIO, GPIO_NUM_0)) {
        released_ms = 0;
        held_ms += held_ms <= LONGEST_MS;
        is_firm |= ++unbroken_ms >= SHORTEST_MS;
        return;
    }
    unbroken_ms = 0;
    if (held_ms && ++released_ms < RELEASE_MS)
        return;
    if (is_firm && !is_ignored && held_ms <= LONGEST_MS)
        pressed_ms = held_ms;
    held_ms = 0;
    is_firm = is_ignored = false;
}

void chip_button_hear_host(void) {
    if (!host_ms) {
        is_ignored = true;
        pressed_ms = 0;
    }
    host_ms = SILENCE_MS;
}

uint32_t qp_port_button(void) {
    if (!pressed_ms)
        return 0;
    size_t unread = 0; /* by a main loop that has been busy */
    uart_get_buffered_data_len(UART_NUM_0, &unread);
    if (unread)
        chip_button_hear_host();
    uint32_t milliseconds = pressed_ms;
    pressed_ms = 0;
    return milliseconds;
}

void chip_start_button(void) {
    const gpio_config_t pin = {
        .pin_bit_mask = 1 << GPIO_NUM_0, .mode = GPIO_MODE_INPUT, .pull_up_en = GPIO_PULLUP_ENABLE};
    ESP_ERROR_CHECK(gpio_config(&pin));
    ESP_ERROR_CHECK(esp_register_freertos_tick_hook_for_cpu(sample, CHIP_MAIN_CORE));
}
