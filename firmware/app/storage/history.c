#include "history.h"

#include "../base/crc.h"
#include "../port.h"
#include "../wire/line.h"

enum { UNTHINNED_STEPS = 100000, STEP_MASK = (1 << QP_ROW_STEP_BITS) - 1 };

static struct {
    qp_history_mark stored;
    const qp_checkpoints *saved;
    uint32_t waiting_bytes, waiting_rows;
    uint8_t waiting[QP_HISTORY_BUFFER_BYTES];
} history;

static uint32_t padded(uint32_t size) {
    return (size + sizeof(qp_row) - 1) & ~(uint32_t)(sizeof(qp_row) - 1);
}

static void add_bytes(const void *bytes, uint32_t size) {
    uint8_t *end = history.waiting + history.waiting_bytes;
    __builtin_memset(end, 0, padded(size));
    __builtin_memcpy(end, bytes, size);
    history.waiting_bytes += padded(size);
}

void qp_history_begin(uint32_t token, const qp_checkpoints *saved) {
    qp_history_header header = {QP_MAGIC_HISTORY, QP_FORMAT, token, 0};
    history.stored = (qp_history_mark){0};
    history.saved = saved;
    history.waiting_bytes = history.waiting_rows = 0;
    add_bytes(&header, sizeof header);
}

/* Returns the bytes of text that follow the row. */
static uint32_t replay(qp_row row, void (*on_loss)(uint32_t step, float loss)) {
    uint32_t kind = row.tag >> QP_ROW_STEP_BITS;
    if (kind == QP_ROW_LOSS)
        on_loss(row.tag & STEP_MASK, qp_float_of(row.value));
    return kind == QP_ROW_STAGE_SAMPLE || kind == QP_ROW_FINAL_SAMPLE ? padded(row.value) : 0;
}

bool qp_history_restore(const qp_history_mark *mark, void (*on_loss)(uint32_t step, float loss)) {
    qp_source file;
    qp_row rows[QP_CHUNK_BYTES / sizeof(qp_row)];
    uint32_t crc = 0, to_skip = sizeof(qp_history_header);
    qp_source_open(&file, QP_HISTORY_FILE, mark->bytes);
    bool intact = mark->bytes == padded(mark->bytes);
    for (uint32_t at = 0; intact && at < mark->bytes; at += sizeof rows) {
        uint32_t size = qp_least(sizeof rows, mark->bytes - at);
        intact = qp_source_read(&file, at, rows, size);
        if (!intact)
            break;
        crc = qp_crc(crc, rows, size);
        for (uint32_t i = 0; i < size / sizeof(qp_row); i++)
            to_skip = to_skip ? to_skip - (uint32_t)sizeof(qp_row) : replay(rows[i], on_loss);
    }
    qp_source_close(&file);
    if (!intact || crc != mark->crc)
        return false;
    history.stored = *mark;
    if (mark->bytes)
        history.waiting_bytes = 0;
    return true;
}

bool qp_history_keeps(uint32_t step, uint32_t steps) {
    uint32_t spacing = 1;
    for (uint32_t end = UNTHINNED_STEPS; step > end; end *= 2)
        spacing *= 4;
    return !(step & (spacing - 1)) || step == steps;
}

/* A resumed run finds its rows already there, and writing in the middle of a LittleFS file would
 * copy all that follows. */
static bool already_stored(void) {
    qp_source file;
    uint8_t chunk[QP_CHUNK_BYTES];
    bool same = qp_source_open(&file, QP_HISTORY_FILE, UINT32_MAX);
    for (uint32_t at = 0; same && at < history.waiting_bytes; at += sizeof chunk) {
        uint32_t size = qp_least(sizeof chunk, history.waiting_bytes - at);
        same = qp_source_read(&file, history.stored.bytes + at, chunk, size) &&
               qp_same_bytes(chunk, history.waiting + at, size);
    }
    qp_source_close(&file);
    return same;
}

static bool write_waiting(void) {
    int32_t file = qp_port_open(QP_HISTORY_FILE, QP_FILE_UPDATE);
    if (!qp_store_check(file))
        return false;
    bool written = qp_store_check(
        qp_port_write(file, history.stored.bytes, history.waiting, history.waiting_bytes));
    written = qp_store_check(qp_port_close(file)) && written;
    qp_keep_alive();
    return written;
}

qp_history_mark qp_history_flush(void) {
    if (history.waiting_bytes && history.saved &&
        (already_stored() || write_waiting() ||
         (qp_checkpoint_drop_older(history.saved) && write_waiting()))) {
        history.stored.crc = qp_crc(history.stored.crc, history.waiting, history.waiting_bytes);
        history.stored.bytes += history.waiting_bytes;
        history.waiting_bytes = history.waiting_rows = 0;
    }
    qp_history_mark mark = history.stored;
    mark.lost_rows += history.waiting_rows;
    return mark;
}

static void make_room(uint32_t size) {
    if (history.waiting_bytes + size > sizeof history.waiting)
        qp_history_flush();
    if (history.waiting_bytes + size <= sizeof history.waiting)
        return;
    history.stored.lost_rows += history.waiting_rows;
    history.waiting_rows = 0;
    history.waiting_bytes = history.stored.bytes ? 0 : sizeof(qp_history_header);
}

void qp_history_add(qp_row_kind kind, uint32_t step, uint32_t value) {
    qp_row row = {(uint32_t)kind << QP_ROW_STEP_BITS | step, value};
    make_room(sizeof row);
    add_bytes(&row, sizeof row);
    history.waiting_rows++;
}

void qp_history_add_text(qp_row_kind kind, uint32_t step, const char *text, uint32_t size) {
    make_room(sizeof(qp_row) + padded(size));
    qp_history_add(kind, step, size);
    add_bytes(text, size);
}

void qp_history_open(qp_source *source) {
    qp_source_open(source, QP_HISTORY_FILE, history.stored.bytes);
    qp_source_add(source, history.waiting, history.waiting_bytes);
}

uint32_t qp_history_bytes(void) {
    return history.stored.bytes + history.waiting_bytes;
}

uint32_t qp_history_lost_rows(void) {
    return history.stored.lost_rows;
}
