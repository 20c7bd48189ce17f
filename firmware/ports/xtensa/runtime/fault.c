/* The last words of a program that raised a processor exception. */
#include "semihosting.h"

_Noreturn void report_fault(uint32_t cause, uint32_t instruction, uint32_t address);

static void write_field(const char *label, uint32_t value) {
    while (*label)
        semihosting_write(SEMIHOSTING_OUTPUT, label++, 1);
    for (int shift = 28; shift >= 0; shift -= 4)
        semihosting_write(SEMIHOSTING_OUTPUT, &"0123456789abcdef"[value >> shift & 15], 1);
}

_Noreturn void report_fault(uint32_t cause, uint32_t instruction, uint32_t address) {
    write_field("\nXtensa exception: EXCCAUSE 0x", cause);
    write_field(", PC 0x", instruction);
    write_field(", EXCVADDR 0x", address);
    semihosting_write(SEMIHOSTING_OUTPUT, "\n", 1);
    semihosting_exit(128 + (int)cause);
}
