/* Which text each step sees.
 *
 * Windows are numbered through the run: n = (step - 1) * batch + place in the batch. Each is
 * context + 1 symbols: all but the last are inputs, all but the first are targets. With key(S) for
 * qp_random(seed, QP_STREAM_S), window n is
 *
 *   the next of the extra text's stream, if qp_uniform(key(SOURCE), n) < model->headwords;
 *   else the next of the training text's stream, if model->shuffle_lines;
 *   else the training text from qp_random(key(WINDOWS), n) % (length - context) on.
 *
 * A text's stream is a newline and then its lines, epoch after epoch; one window begins with the
 * symbol that ended the last. Line number `rank` of an epoch is qp_shuffled(qp_random(key, epoch),
 * rank, lines), with key(LINES) or key(EXTRA_LINES). The extra stream's newlines, the first too,
 * become the separator. */
#ifndef QP_BATCHES_H
#define QP_BATCHES_H

#include "text.h"

/* A place in a stream. All zeros is its beginning. */
typedef struct {
    uint32_t lines_begun, index, last_symbol;
} qp_cursor;

typedef struct {
    const qp_text *train; /* longer than the context */
    const qp_text *extra; /* may be NULL or empty: every window is then from `train` */
    qp_symbol separator;  /* joins the extra text's lines: the space */
} qp_sources;

typedef struct {
    qp_cursor train, extra;
} qp_cursors;

/* Writes `context` symbols and as many targets. */
void qp_next_window(qp_cursors *cursors, qp_symbol *symbols, qp_symbol *targets,
                    const qp_model *model, const qp_sources *sources, uint32_t seed, uint32_t n);

/* A permutation of 0 ... count - 1 that needs no table. With h the least number of bits, at least
 * 1, for which 4^h >= count, a value is split into its high and low h bits, and rounds 0 to 3 make
 * (high, low) = (low, high ^ (qp_random(key, round << 16 | low) mod 2^h)). That is repeated, from
 * `rank`, until the value is below `count`. */
uint32_t qp_shuffled(uint32_t key, uint32_t rank, uint32_t count);

#endif
