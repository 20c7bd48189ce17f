/* Generating one sample, a character at a time. Only one writer can be under way. */
#ifndef QAPLA_APP_WRITER_H
#define QAPLA_APP_WRITER_H

#include "corpus.h"

enum { QP_USUAL_SAMPLE_LENGTH = 120 };

typedef struct {
    qp_engine *engine;
    const qp_corpus *corpus;
    qp_sampler sampler;
    uint32_t draws_left, size;
    bool is_blank; /* nothing has been fed or drawn */
    char text[QP_HISTORY_TEXT_BYTES + 1];
} qp_writer;

typedef struct {
    uint32_t seed, index, length;
    float temperature;
} qp_sample_order;

void qp_writer_begin(qp_writer *writer, qp_engine *engine, const qp_corpus *corpus,
                     const float *weights, const qp_sample_order *order);

/* Adds a prompt's character, which has a symbol. */
void qp_writer_feed(qp_writer *writer, uint32_t code_point);

/* Draws a character. Returns true when the sample is over, or `text` is full. A newline ends it,
 * unless the corpus is a stream. */
bool qp_writer_advance(qp_writer *writer);

/* Empties `text`, so that a longer sample can continue. */
void qp_writer_drain(qp_writer *writer);

#endif
