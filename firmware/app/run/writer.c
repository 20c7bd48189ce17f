#include "writer.h"

#include "../../engine/random.h"
#include "../base/utf8.h"
#include "run.h"

static void append(qp_writer *writer, uint32_t code_point) {
    writer->size += qp_utf8_encode(writer->text + writer->size, code_point);
    writer->text[writer->size] = '\0';
    writer->is_blank = false;
}

void qp_writer_begin(qp_writer *writer, const float *weights, const qp_sample_order *order) {
    qp_sample_begin(&writer->sampler, &qp_run.trainer, weights,
                    qp_random(order->seed, order->index), order->temperature,
                    (int)qp_run.corpus.alphabet.size);
    writer->draws_left = order->length;
    writer->is_blank = true;
    qp_writer_drain(writer);
}

void qp_writer_feed(qp_writer *writer, uint32_t code_point) {
    uint32_t symbol = qp_alphabet_encode(&qp_run.corpus.alphabet, code_point);
    qp_sample_feed(&writer->sampler, &qp_run.trainer, (qp_symbol)symbol);
    append(writer, code_point);
}

bool qp_writer_advance(qp_writer *writer) {
    if (!writer->draws_left)
        return true;
    writer->draws_left--;
    qp_symbol symbol = qp_sample_next(&writer->sampler, &qp_run.trainer);
    if (symbol != QP_NEWLINE)
        append(writer, qp_alphabet_decode(&qp_run.corpus.alphabet, symbol));
    else if (!writer->is_blank)
        return true;
    return !writer->draws_left || writer->size + QP_UTF8_LONGEST >= sizeof writer->text;
}

void qp_writer_drain(qp_writer *writer) {
    writer->size = 0;
    writer->text[0] = '\0';
}
