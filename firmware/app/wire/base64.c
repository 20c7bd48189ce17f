#include "base64.h"

static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

uint32_t qp_base64_encode(char *text, const uint8_t *bytes, uint32_t size) {
    uint32_t written = 0;
    for (uint32_t at = 0; at < size; at += 3) {
        uint32_t count = qp_least(3, size - at), group = 0;
        for (uint32_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (uint32_t i = 0; i < 4; i++)
            text[written++] = i <= count ? digits[group >> (18 - 6 * i) & 63] : '=';
    }
    return written;
}

static int32_t value_of(char digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

int32_t qp_base64_decode(char *text) {
    uint32_t length = qp_string_length(text), held = 0, held_bits = 0;
    if (length & 3)
        return -1;
    for (int padding = 0; padding < 2 && length && text[length - 1] == '='; padding++)
        length--;
    int32_t size = 0;
    for (uint32_t i = 0; i < length; i++) {
        int32_t value = value_of(text[i]);
        if (value < 0)
            return -1;
        held = held << 6 | (uint32_t)value;
        held_bits += 6;
        if (held_bits >= 8) {
            held_bits -= 8;
            text[size++] = (char)(held >> held_bits & 0xff);
        }
    }
    return size;
}
