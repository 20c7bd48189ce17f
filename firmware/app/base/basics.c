#include "basics.h"

uint32_t qp_string_length(const char *string) {
    /* Volatile, or compilers turn the loop into a call of strlen, which not every board has. */
    const volatile char *characters = string;
    uint32_t length = 0;
    while (characters[length])
        length++;
    return length;
}

bool qp_same_string(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    return *a == *b;
}

bool qp_read_hex(uint32_t *value, const char *text, uint32_t digits) {
    *value = 0;
    for (uint32_t i = 0; i < digits; i++) {
        char lower = (char)(text[i] | 0x20);
        bool decimal = text[i] >= '0' && text[i] <= '9';
        if (!decimal && (lower < 'a' || lower > 'f'))
            return false;
        *value = *value << 4 | (uint32_t)(decimal ? lower - '0' : lower - 'a' + 10);
    }
    return true;
}
