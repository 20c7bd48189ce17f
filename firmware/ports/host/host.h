/* The `virtual` board: the firmware as a process. Its serial line is standard input and output, and
 * its flash is the working directory. */
#ifndef QAPLA_PORTS_HOST_H
#define QAPLA_PORTS_HOST_H

#include <stdbool.h>
#include <stdint.h>

/* Each of these is unlimited, near enough, unless it is set. */
void qp_host_limit_ram(uint32_t bytes);
void qp_host_limit_flash(uint32_t bytes);

void qp_host_serial_start(void);
bool qp_host_input_has_ended(void);

#endif
