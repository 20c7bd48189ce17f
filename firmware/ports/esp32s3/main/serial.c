/* Both sockets: native USB and the UART bridge. Through the drivers, because the console reads only
 * the UART and rewrites line ends. */
#include "driver/uart.h"
#include "driver/usb_serial_jtag.h"
#include "driver/usb_serial_jtag_select.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"

#include "app/port.h"
#include "chip.h"

enum { USB, UART };

/* The UART's queue holds pieces of at most half its size, and a line must fit in one. */
enum { INPUT_BYTES = 2048 + 128, OUTPUT_BYTES = 1536, REPLY_WAIT_MS = 250 };

/* A USB host that has stopped reading costs one wait, not one for every line. */
static bool stalled[QP_PORT_CHANNELS];

void chip_start_serial(void) {
    usb_serial_jtag_driver_config_t usb = {.rx_buffer_size = INPUT_BYTES,
                                           .tx_buffer_size = OUTPUT_BYTES};
    ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&usb));

    /* The console has already set this UART's pins. */
    const uart_config_t uart = {.baud_rate = 115200,
                                .data_bits = UART_DATA_8_BITS,
                                .parity = UART_PARITY_DISABLE,
                                .stop_bits = UART_STOP_BITS_1,
                                .flow_ctrl = UART_HW_FLOWCTRL_DISABLE,
                                .source_clk = UART_SCLK_DEFAULT};
    ESP_ERROR_CHECK(
        uart_driver_install(UART_NUM_0, INPUT_BYTES, OUTPUT_BYTES, 0, NULL, ESP_INTR_FLAG_IRAM));
    uart_wait_tx_done(UART_NUM_0,
                      pdMS_TO_TICKS(100)); /* configuring would cut off a boot warning */
    ESP_ERROR_CHECK(uart_param_config(UART_NUM_0, &uart));
}

uint32_t qp_port_serial_read(uint32_t channel, uint8_t *bytes, uint32_t capacity) {
    int count = channel == USB ? usb_serial_jtag_read_bytes(bytes, capacity, 0)
                               : uart_read_bytes(UART_NUM_0, bytes, capacity, 0);
    if (count <= 0)
        return 0;
    if (channel == UART)
        chip_button_hear_host();
    stalled[channel] = false;
    return (uint32_t)count;
}

/* All of the line or none, without waiting. uart_write_bytes has no timeout, so look first. */
static bool queue_line(uint32_t channel, const uint8_t *bytes, uint32_t size) {
    if (channel == USB)
        return usb_serial_jtag_write_bytes(bytes, size, 0) > 0;
    size_t room = 0;
    uart_get_tx_buffer_free_size(UART_NUM_0, &room);
    return room >= size && uart_write_bytes(UART_NUM_0, bytes, size) > 0;
}

bool qp_port_serial_write(uint32_t channel, const uint8_t *bytes, uint32_t size, bool may_wait) {
    TickType_t ticks = may_wait && !stalled[channel] ? pdMS_TO_TICKS(REPLY_WAIT_MS) : 0;
    for (; !queue_line(channel, bytes, size); ticks--) {
        if (!ticks) {
            stalled[channel] |= may_wait;
            return false;
        }
        vTaskDelay(1);
    }
    stalled[channel] = false;
    return true;
}

static bool input_waits(void) {
    size_t on_uart = 0;
    uart_get_buffered_data_len(UART_NUM_0, &on_uart);
    return on_uart || usb_serial_jtag_read_ready();
}

void qp_port_idle(uint32_t milliseconds) {
    for (TickType_t ticks = pdMS_TO_TICKS(milliseconds); ticks && !input_waits(); ticks--)
        vTaskDelay(1);
}
