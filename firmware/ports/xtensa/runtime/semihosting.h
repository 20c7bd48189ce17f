/* The services of the machine that QEMU runs on. They execute no Xtensa instructions. */
#ifndef QAPLA_SEMIHOSTING_H
#define QAPLA_SEMIHOSTING_H

#include <stdbool.h>
#include <stdint.h>

enum { SEMIHOSTING_INPUT = 0, SEMIHOSTING_OUTPUT = 1, SEMIHOSTING_PAGE = 4096 };

typedef enum {
    SEMIHOSTING_READ,    /* the file must exist */
    SEMIHOSTING_UPDATE,  /* created if need be, contents kept */
    SEMIHOSTING_REPLACE, /* created if need be, emptied */
} SemihostingMode;

/* Opens a file in QEMU's working directory. Returns its descriptor, or -1. */
int semihosting_open(const char *name, SemihostingMode mode);
bool semihosting_close(int file);

/* Returns the bytes read: 0 at the end of the file, -1 after an error. */
int semihosting_read(int file, void *data, uint32_t size);

/* Returns whether every byte was written. */
bool semihosting_write(int file, const void *data, uint32_t size);

bool semihosting_seek(int file, uint32_t offset);

/* Moves to the end of the file. Returns its size, or -1. */
int semihosting_seek_end(int file);

/* Sleeps until the file can be read or the time is up, and returns whether it can. */
bool semihosting_wait(int file, uint32_t milliseconds);

/* The one argument on QEMU's command line, or "". */
const char *semihosting_argument(void);

/* Ends QEMU with this exit status. */
_Noreturn void semihosting_exit(int status);

#endif
