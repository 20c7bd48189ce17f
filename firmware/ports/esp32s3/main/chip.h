/* The parts of the ESP32-S3 port. Each starts before the application does, because the application
 * may take all the RAM that is left. */
#ifndef QAPLA_PORTS_ESP32S3_CHIP_H
#define QAPLA_PORTS_ESP32S3_CHIP_H

#include <stdbool.h>

/* The application has core 0 to itself. On core 1 the display may interrupt the worker, for the
 * microseconds that it takes to refill the I2C queue. */
enum { CHIP_SECOND_CORE = 1, CHIP_WORKER_PRIORITY = 1, CHIP_DISPLAY_PRIORITY = 2 };

void chip_start_cores(void);
void chip_start_flash(void);
void chip_start_serial(void);

/* Returns whether a display answered. */
bool chip_start_display(void);

#endif
