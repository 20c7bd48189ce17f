#include "digits.h"

/* Long division on 16-bit pieces, because not every board can divide 64 bits. */
static uint32_t divide_by_ten(uint32_t pieces[4]) {
    uint32_t remainder = 0;
    for (int i = 0; i < 4; i++) {
        uint32_t dividend = remainder << 16 | pieces[i];
        pieces[i] = dividend / 10;
        remainder = dividend % 10;
    }
    return remainder;
}

uint32_t qp_digits_decimal(char *text, uint64_t value) {
    uint32_t high = (uint32_t)(value >> 32), low = (uint32_t)value, count = 0;
    uint32_t pieces[4] = {high >> 16, high & 0xffff, low >> 16, low & 0xffff};
    char backwards[QP_DIGITS_LONGEST];
    do
        backwards[count++] = (char)('0' + divide_by_ten(pieces));
    while (pieces[0] | pieces[1] | pieces[2] | pieces[3]);
    for (uint32_t i = 0; i < count; i++)
        text[i] = backwards[count - 1 - i];
    return count;
}

uint32_t qp_digits_hex(char *text, uint32_t value) {
    for (int i = 0; i < 8; i++)
        text[i] = "0123456789abcdef"[value >> (28 - 4 * i) & 15];
    return 8;
}

uint32_t qp_digits_rounded(char *text, float value) {
    uint32_t size = 0, bits = qp_bits_of(value);
    if (bits >> 31)
        text[size++] = '-';
    if (!qp_is_number(value)) {
        __builtin_memcpy(text + size, bits << 9 ? "nan" : "inf", 3);
        return size + 3;
    }
    /* Denormals count as zero, since a processor may flush them. */
    float magnitude = bits & 0x7f800000u ? qp_float_of(bits & 0x7fffffffu) : 0.0f;
    int32_t exponent = 0;
    if (magnitude >= 1000.0f)
        for (; magnitude >= 10.0f; exponent++)
            magnitude *= 0.1f;
    if (magnitude > 0.0f && magnitude < 0.01f)
        for (; magnitude < 1.0f; exponent--)
            magnitude *= 10.0f;

    uint32_t scaled = (uint32_t)(int32_t)(magnitude * 10000.0f + 0.5f);
    size += qp_digits_decimal(text + size, scaled / 10000);
    /* The added 10000 keeps the fraction's leading zeros, and its 1 becomes the point. */
    uint32_t point = size;
    size += qp_digits_decimal(text + size, 10000 + scaled % 10000);
    text[point] = '.';
    if (!exponent)
        return size;
    text[size++] = 'e';
    if (exponent < 0)
        text[size++] = '-';
    return size + qp_digits_decimal(text + size, (uint32_t)(exponent < 0 ? -exponent : exponent));
}
