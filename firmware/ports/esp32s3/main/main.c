/* Start-up, what the board says of itself, and its clocks. */
#include "esp_app_desc.h"
#include "esp_cpu.h"
#include "esp_log.h"
#include "esp_system.h"
#include "esp_timer.h"
#include "sdkconfig.h"

#include "app/app.h"
#include "chip.h"

_Static_assert(QAPLA_SOIL_DRY ? QAPLA_SOIL_WET && QAPLA_SOIL_WET != QAPLA_SOIL_DRY
                              : !QAPLA_SOIL_WET,
               "set QAPLA_SOIL_DRY and QAPLA_SOIL_WET to two different voltages, or both to 0");

/* Right after ESP-IDF's description of the image, where a host finds it if nothing answers. */
static const char wiring[192] __attribute__((section(".rodata_custom_desc"))) = QAPLA_WIRING;

static qp_board board = {
    .kind = "esp32s3",
    .profile = QAPLA_PROFILE,
    .firmware = QAPLA_FIRMWARE,
    .wiring = wiring,
    .channels = QP_PORT_CHANNELS,
    .block_write_us = 60000, /* LittleFS's published 69 kB/s on an ESP32 */
    .cycles_per_us = CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ,
    .soil_scale = {.dry_mv = QAPLA_SOIL_DRY, .wet_mv = QAPLA_SOIL_WET},
    .on_packet = NULL, /* your function that sends by radio; it may block (radio.c) */
};

static const char *reset_cause(void) {
    switch (esp_reset_reason()) {
    case ESP_RST_POWERON: /* also the EN button, and a reset through the UART bridge */
        return "power-on";
    case ESP_RST_BROWNOUT:
    case ESP_RST_PWR_GLITCH:
        return "brownout";
    case ESP_RST_USB:
    case ESP_RST_JTAG:
        return "usb";
    case ESP_RST_SW:
        return "software";
    case ESP_RST_PANIC:
    case ESP_RST_CPU_LOCKUP:
        return "panic";
    case ESP_RST_INT_WDT:
    case ESP_RST_TASK_WDT:
    case ESP_RST_WDT:
        return "watchdog";
    default:
        return "unknown";
    }
}

const qp_board *qp_port_board(void) {
    return &board;
}

/* The task watchdog is off (sdkconfig.defaults), and the interrupt watchdog feeds itself. */
void qp_port_feed_watchdog(void) {}

/* Not from the cycle counter, which wraps every 18 seconds. */
uint32_t qp_port_microseconds(void) {
    return (uint32_t)esp_timer_get_time();
}

uint32_t qp_port_milliseconds(void) {
    return (uint32_t)(esp_timer_get_time() / 1000);
}

uint32_t qp_port_cycles(void) {
    return esp_cpu_get_cycle_count();
}

void qp_port_instructions(qp_instructions *executed) {
    *executed = (qp_instructions){0};
}

void app_main(void) {
    if (!*board.firmware)
        board.firmware = esp_app_get_elf_sha256_str();
    board.reset_cause = reset_cause();
    chip_start_flash();
    chip_start_cores();
    board.has_display = chip_start_display();
    chip_start_serial();
    chip_start_button();

    /* ESP-IDF's log bypasses the drivers: it would cut into our lines, and wait for the UART. */
    esp_log_level_set("*", ESP_LOG_NONE);

    board.on_packet = chip_start_radio(board.on_packet);
    static qp_app app;
    qp_app_start(&app);
    for (;;)
        qp_app_poll(&app);
}
