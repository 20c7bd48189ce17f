#include "utf8.h"

static uint32_t encoded_size(uint32_t code_point) {
    return code_point < 0x80 ? 1 : code_point < 0x800 ? 2 : code_point < 0x10000 ? 3 : 4;
}

bool qp_is_character(uint32_t code_point) {
    return code_point && code_point <= 0x10ffff && (code_point < 0xd800 || code_point > 0xdfff);
}

uint32_t qp_utf8_decode(uint32_t *code_point, const uint8_t *bytes, uint32_t size) {
    if (!size)
        return 0;
    uint32_t lead = bytes[0];
    uint32_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (!length || length > size || lead >= 0xf8)
        return 0;
    uint32_t value = length == 1 ? lead : lead & (0x7fu >> length);
    for (uint32_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3fu);
    }
    *code_point = value;
    return qp_is_character(value) && encoded_size(value) == length ? length : 0;
}

uint32_t qp_utf8_encode(char *bytes, uint32_t code_point) {
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    uint32_t length = encoded_size(code_point);
    for (uint32_t i = length - 1; i > 0; i--, code_point >>= 6)
        bytes[i] = (char)(0x80 | (code_point & 0x3f));
    bytes[0] = (char)(leads[length] | code_point);
    return length;
}
