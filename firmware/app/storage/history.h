/* The history file. Rows wait in RAM, because appending to flash costs a whole block's erase; a
 * power cut loses none, since the steps after the last checkpoint are run again. */
#ifndef QAPLA_APP_HISTORY_H
#define QAPLA_APP_HISTORY_H

#include "checkpoint.h"

enum { QP_HISTORY_BUFFER_BYTES = 1536, QP_HISTORY_TEXT_BYTES = 240 };

typedef struct {
    qp_store *store; /* the owner's to set */
    qp_history_mark stored;
    const qp_checkpoints *saved;
    uint32_t waiting_bytes, waiting_rows;
    uint8_t waiting[QP_HISTORY_BUFFER_BYTES];
} qp_history;

typedef void qp_loss_sink(void *context, uint32_t step, float loss);

/* Begins an empty history. `saved` is where to find room when flash is full, or NULL if the run
 * may not write at all. */
void qp_history_begin(qp_history *history, uint32_t token, const qp_checkpoints *saved);

/* After qp_history_begin: resumes from a checkpoint's mark, if the file matches it. Reports each
 * loss as it checks. */
bool qp_history_restore(qp_history *history, const qp_history_mark *mark, qp_loss_sink *on_loss,
                        void *context);

/* The thinning rule. */
bool qp_history_keeps(uint32_t step, uint32_t steps);

void qp_history_add(qp_history *history, qp_row_kind kind, uint32_t step, uint32_t value);

/* At most QP_HISTORY_TEXT_BYTES. */
void qp_history_add_text(qp_history *history, qp_row_kind kind, uint32_t step, const char *text,
                         uint32_t size);

/* Writes the waiting rows, and returns what a checkpoint can count on. */
qp_history_mark qp_history_flush(qp_history *history);

/* The rows in flash, then those that wait. */
void qp_history_open(const qp_history *history, qp_content *content);

uint32_t qp_history_bytes(const qp_history *history);

#endif
