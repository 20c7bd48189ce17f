/* The board's instruction counts, its clock and its two "cores", which all come from one counter.
 */
#ifndef QAPLA_XTENSA_METER_H
#define QAPLA_XTENSA_METER_H

#include <stdint.h>

/* Moves the clock on over a wait, in which no instructions ran. */
void meter_slept(uint32_t milliseconds);

#endif
