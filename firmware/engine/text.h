/* A text as symbols, packed into as few bits as the model's alphabet needs. It is a run of lines,
 * each ending in QP_NEWLINE. */
#ifndef QP_TEXT_H
#define QP_TEXT_H

#include "model.h"

typedef struct {
    uint32_t *lines_before; /* for each stretch of 256 symbols, the lines that end before it */
    uint8_t *packed;
    uint32_t length, capacity, lines;
    int bits;
} qp_text;

/* The memory that `capacity` symbols need: a multiple of 16 bytes, and 0 for none. */
uint32_t qp_text_bytes(const qp_model *model, uint32_t capacity);

/* Begins an empty text in `memory`, which is 4-byte aligned and need not be zeroed. */
void qp_text_init(qp_text *text, const qp_model *model, void *memory, uint32_t capacity);

/* `symbol` is below model->symbols. Returns false, and adds nothing, when the text is full. */
bool qp_text_append(qp_text *text, qp_symbol symbol);

/* `index` is below text->length. */
qp_symbol qp_text_at(const qp_text *text, uint32_t index);

/* The index of the first symbol of `line`, which is below text->lines. */
uint32_t qp_text_line_start(const qp_text *text, uint32_t line);

#endif
