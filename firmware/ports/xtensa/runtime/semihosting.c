#include "semihosting.h"

enum { EXIT = 1, READ = 3, WRITE = 4, OPEN = 5, CLOSE = 6, SEEK = 19, SELECT = 29 };
enum { ARGUMENTS_SIZE = 1001, ARGUMENTS = 1002 };
enum { FROM_START = 0, FROM_END = 2, READABLE = 1 };

int semihosting_call(int service, uintptr_t a, uintptr_t b, uintptr_t c); /* in start.S */

int semihosting_open(const char *name, SemihostingMode mode) {
    /* QEMU hands the flags to open() untranslated, so the build supplies the host's own. */
    static const uintptr_t flags[] = {
        [SEMIHOSTING_READ] = HOST_OPEN_READ,
        [SEMIHOSTING_UPDATE] = HOST_OPEN_UPDATE,
        [SEMIHOSTING_REPLACE] = HOST_OPEN_REPLACE,
    };
    return semihosting_call(OPEN, (uintptr_t)name, flags[mode], 0666);
}

bool semihosting_close(int file) {
    return semihosting_call(CLOSE, (uintptr_t)file, 0, 0) == 0;
}

int semihosting_read(int file, void *data, uint32_t size) {
    return semihosting_call(READ, (uintptr_t)file, (uintptr_t)data, size);
}

bool semihosting_write(int file, const void *data, uint32_t size) {
    const unsigned char *next = data;
    while (size > 0) {
        int written = semihosting_call(WRITE, (uintptr_t)file, (uintptr_t)next, size);
        if (written <= 0)
            return false;
        next += written;
        size -= (uint32_t)written;
    }
    return true;
}

bool semihosting_seek(int file, uint32_t offset) {
    return semihosting_call(SEEK, (uintptr_t)file, offset, FROM_START) >= 0;
}

int semihosting_seek_end(int file) {
    return semihosting_call(SEEK, (uintptr_t)file, 0, FROM_END);
}

bool semihosting_wait(int file, uint32_t milliseconds) {
    uint32_t seconds_and_microseconds[2] = {milliseconds / 1000, milliseconds % 1000 * 1000};
    return semihosting_call(SELECT, (uintptr_t)file, READABLE,
                            (uintptr_t)seconds_and_microseconds) > 0;
}

const char *semihosting_argument(void) {
    static const char *pointers_then_text[32];
    if ((uint32_t)semihosting_call(ARGUMENTS_SIZE, 0, 0, 0) <= sizeof pointers_then_text)
        semihosting_call(ARGUMENTS, (uintptr_t)pointers_then_text, 0, 0);
    return pointers_then_text[0] ? pointers_then_text[0] : "";
}

_Noreturn void semihosting_exit(int status) {
    for (;;)
        semihosting_call(EXIT, (uintptr_t)status, 0, 0);
}
