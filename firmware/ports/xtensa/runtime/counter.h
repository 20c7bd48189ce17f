/* Exact instruction counts from the cycle counter.
 *
 * Under `-icount shift=5` an instruction takes 32 ns, and this core's counter ticks every 25 ns. */
#ifndef QAPLA_COUNTER_H
#define QAPLA_COUNTER_H

#include <stdint.h>

static inline uint32_t counter_ticks(void) {
    uint32_t ticks;
    __asm__ volatile("rsr %0, ccount" : "=r"(ticks) : : "memory");
    return ticks;
}

/* The n for which floor(n * 32 / 25) is `ticks`. */
static inline uint32_t counter_instructions_at(uint32_t ticks) {
    return (ticks >> 5) * 25 + (((ticks & 31) * 25 + 31) >> 5);
}

/* Instructions between two readings that are less than 3.3e9 instructions apart.
 * The pattern of ticks repeats every 32, which divides 2^32, so a wrap does not disturb it. */
static inline uint32_t counter_instructions(uint32_t start, uint32_t end) {
    uint32_t phase = start & 31;
    return counter_instructions_at(end - start + phase) - counter_instructions_at(phase);
}

/* Moves every caller's registers to the stack. */
void counter_spill_windows(void);

#endif
