/* The parts of the ESP32-S3 port. Each starts before the application does, because the application
 * may take all the RAM that is left. */
#ifndef QAPLA_PORTS_ESP32S3_CHIP_H
#define QAPLA_PORTS_ESP32S3_CHIP_H

#include <stdbool.h>

#include "driver/i2c_master.h"

#include "app/port.h"

/* The application has core 0 to itself. On core 1 the display may interrupt the worker, for the
 * microseconds that it takes to refill the I2C queue. The radio takes turns with the worker, a tick
 * each: both may spin, and the main loop waits for the worker. */
enum { CHIP_MAIN_CORE, CHIP_SECOND_CORE };
enum { CHIP_WORKER_PRIORITY = 1, CHIP_RADIO_PRIORITY = 1, CHIP_DISPLAY_PRIORITY = 2 };

void chip_start_button(void);
void chip_start_cores(void);
void chip_start_flash(void);
void chip_start_serial(void);

/* Tells the button of input on the UART. A host that has only just begun to speak has opened the
 * port, so a press that has not yet been taken may be its doing. */
void chip_button_hear_host(void);

/* Returns a function that queues each packet for `on_packet` and never waits; NULL for NULL. */
qp_packet_handler chip_start_radio(qp_packet_handler on_packet);

/* The device that answers at `address` on these pins, or NULL. Only for the main task. */
i2c_master_dev_handle_t chip_i2c_find(int sda, int scl, uint16_t address);

/* Returns whether a display answered. */
bool chip_start_display(void);

#endif
