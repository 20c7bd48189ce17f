/* The little that the application would otherwise take from a C library. */
#ifndef QAPLA_APP_BASICS_H
#define QAPLA_APP_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs are stored as they lie in RAM");

#define QP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline uint32_t qp_least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

static inline uint32_t qp_bits_of(float value) {
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float qp_float_of(uint32_t bits) {
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

static inline bool qp_is_number(float value) {
    return (qp_bits_of(value) & 0x7f800000u) != 0x7f800000u;
}

static inline bool qp_same_bytes(const void *a, const void *b, uint32_t size) {
    return __builtin_memcmp(a, b, size) == 0;
}

uint32_t qp_string_length(const char *string);

bool qp_same_string(const char *a, const char *b);

/* Reads exactly `digits` hex digits, at most 8. Stops at the first other byte, a NUL included. */
bool qp_read_hex(uint32_t *value, const char *text, uint32_t digits);

#endif
