/* NOR flash in a file, which can lose power in the middle of an operation. */
#ifndef RIG_FLASH_H
#define RIG_FLASH_H

#include <stdint.h>

typedef enum { TEAR_NOTHING_DONE, TEAR_PREFIX, TEAR_RANDOM_BITS } tear;

/* What the flash has done, and the simulated time that took. */
extern uint32_t flash_operations;
extern uint64_t flash_microseconds;

void flash_attach(const char *path);

/* The process ends, with status 0, in the middle of the `count`th program or erase from now. */
void flash_cut_at(uint32_t count, tear how);

#endif
