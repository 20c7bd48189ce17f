#include "batches.h"

#include "random.h"

uint32_t qp_shuffled(uint32_t key, uint32_t rank, uint32_t count) {
    int bits = 1;
    while (1u << 2 * bits < count)
        bits++;
    uint32_t mask = (1u << bits) - 1;
    do {
        uint32_t high = rank >> bits, low = rank & mask;
        for (uint32_t round = 0; round < 4; round++) {
            uint32_t mixed = high ^ (qp_random(key, round << 16 | low) & mask);
            high = low;
            low = mixed;
        }
        rank = high << bits | low;
    } while (rank >= count);
    return rank;
}

static void advance(qp_cursor *cursor, const qp_text *text, uint32_t key) {
    /* The second test only matters for a cursor that was stored with another text. */
    if (cursor->last_symbol == QP_NEWLINE || cursor->index >= text->length) {
        uint32_t epoch = cursor->lines_begun / text->lines;
        uint32_t rank = cursor->lines_begun++ % text->lines;
        uint32_t line = qp_shuffled(qp_random(key, epoch), rank, text->lines);
        cursor->index = qp_text_line_start(text, line);
    }
    cursor->last_symbol = qp_text_at(text, cursor->index++);
}

static void read_stream(qp_cursor *cursor, qp_symbol *symbols, qp_symbol *targets,
                        const qp_model *model, const qp_text *text, uint32_t key,
                        qp_symbol line_end) {
    if (cursor->last_symbol >= (uint32_t)model->symbols)
        cursor->last_symbol = QP_NEWLINE;
    for (int t = 0; t < model->context; t++) {
        symbols[t] = cursor->last_symbol == QP_NEWLINE ? line_end : (qp_symbol)cursor->last_symbol;
        advance(cursor, text, key);
        targets[t] = cursor->last_symbol == QP_NEWLINE ? line_end : (qp_symbol)cursor->last_symbol;
    }
}

void qp_next_window(qp_cursors *cursors, qp_symbol *symbols, qp_symbol *targets,
                    const qp_model *model, const qp_sources *sources, uint32_t seed, uint32_t n) {
    const qp_text *train = sources->train, *extra = sources->extra;
    if (extra && extra->lines &&
        qp_uniform(qp_random(seed, QP_STREAM_SOURCE), n) < model->headwords) {
        read_stream(&cursors->extra, symbols, targets, model, extra,
                    qp_random(seed, QP_STREAM_EXTRA_LINES), sources->separator);
    } else if (model->shuffle_lines && train->lines) {
        read_stream(&cursors->train, symbols, targets, model, train,
                    qp_random(seed, QP_STREAM_LINES), QP_NEWLINE);
    } else {
        uint32_t context = (uint32_t)model->context;
        uint32_t start =
            qp_random(qp_random(seed, QP_STREAM_WINDOWS), n) % (train->length - context);
        for (uint32_t t = 0; t < context; t++) {
            symbols[t] = qp_text_at(train, start + t);
            targets[t] = qp_text_at(train, start + t + 1);
        }
    }
}
