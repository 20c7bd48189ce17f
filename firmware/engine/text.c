#include "text.h"

#define STRETCH_BITS 8
#define STRETCH (1u << STRETCH_BITS)

static int bits_per_symbol(const qp_model *model) {
    int bits = 1;
    while (1 << bits < model->symbols)
        bits++;
    return bits;
}

static uint32_t stretches(uint32_t symbols) {
    return (symbols + STRETCH - 1) >> STRETCH_BITS;
}

uint32_t qp_text_bytes(const qp_model *model, uint32_t capacity) {
    if (!capacity)
        return 0;
    /* A symbol is reached through three bytes, so two spare ones follow the last. */
    uint32_t packed = (capacity * (uint32_t)bits_per_symbol(model) + 7) / 8 + 2;
    return (4 * stretches(capacity) + packed + 15) & ~15u;
}

void qp_text_init(qp_text *text, const qp_model *model, void *memory, uint32_t capacity) {
    *text = (qp_text){.capacity = capacity, .bits = bits_per_symbol(model)};
    if (!capacity)
        return;
    text->lines_before = memory;
    text->packed = (uint8_t *)(text->lines_before + stretches(capacity));
}

bool qp_text_append(qp_text *text, qp_symbol symbol) {
    if (text->length == text->capacity)
        return false;
    if (text->length % STRETCH == 0)
        text->lines_before[text->length >> STRETCH_BITS] = text->lines;
    uint32_t bit = text->length++ * (uint32_t)text->bits, used = bit % 8;
    uint8_t *bytes = text->packed + bit / 8;
    uint32_t word = (uint32_t)symbol << used | (used ? bytes[0] : 0u);
    for (int i = 0; i < 3; i++)
        bytes[i] = (uint8_t)(word >> 8 * i);
    text->lines += symbol == QP_NEWLINE;
    return true;
}

qp_symbol qp_text_at(const qp_text *text, uint32_t index) {
    uint32_t bit = index * (uint32_t)text->bits;
    const uint8_t *bytes = text->packed + bit / 8;
    uint32_t word = bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16;
    return (qp_symbol)(word >> bit % 8 & ((1u << text->bits) - 1));
}

uint32_t qp_text_line_start(const qp_text *text, uint32_t line) {
    /* Find the last stretch before which fewer than `line` lines end, and walk on from there. */
    uint32_t low = 0, high = stretches(text->length);
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        *(text->lines_before[middle] < line ? &low : &high) = middle;
    }
    uint32_t index = low << STRETCH_BITS;
    for (uint32_t ended = text->lines_before[low]; ended < line; index++)
        ended += qp_text_at(text, index) == QP_NEWLINE;
    return index;
}
