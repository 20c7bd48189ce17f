/* The history file. Rows wait in RAM, because appending to flash costs a whole block's erase; a
 * power cut loses none, since the steps after the last checkpoint are run again. */
#ifndef QAPLA_APP_HISTORY_H
#define QAPLA_APP_HISTORY_H

#include "checkpoint.h"

enum { QP_HISTORY_BUFFER_BYTES = 1536, QP_HISTORY_TEXT_BYTES = 240 };

/* Begins an empty history. `saved` is where to find room when flash is full, or NULL if the run
 * may not write at all. */
void qp_history_begin(uint32_t token, const qp_checkpoints *saved);

/* After qp_history_begin: goes on from a checkpoint's mark, if the file bears it out. Reports each
 * loss as it checks. */
bool qp_history_restore(const qp_history_mark *mark, void (*on_loss)(uint32_t step, float loss));

/* The thinning rule. */
bool qp_history_keeps(uint32_t step, uint32_t steps);

void qp_history_add(qp_row_kind kind, uint32_t step, uint32_t value);

/* At most QP_HISTORY_TEXT_BYTES. */
void qp_history_add_text(qp_row_kind kind, uint32_t step, const char *text, uint32_t size);

/* Writes the waiting rows, and returns what a checkpoint can count on. */
qp_history_mark qp_history_flush(void);

/* The rows in flash, then those that wait. */
void qp_history_open(qp_source *source);

uint32_t qp_history_bytes(void);
uint32_t qp_history_lost_rows(void);

#endif
