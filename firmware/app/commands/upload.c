/* An upload goes to the text slot that the run is not using, so until `start` it changes nothing.
 */
#include "../base/clock.h"
#include "../port.h"
#include "../run/memory.h"
#include "commands.h"

enum { GIVE_WAY_MS = 100 };

static struct {
    bool begun, is_open;
    int32_t file; /* stays open, because LittleFS copies a block at every reopening */
    uint32_t slot, hash, size, have, put_at_ms;
} upload;

bool qp_accept_text(qp_corpus_verdict verdict) {
    switch (verdict) {
    case QP_CORPUS_SOUND:
        return true;
    case QP_CORPUS_TOO_MANY_SYMBOLS:
        return qp_refuse("alphabet",
                         "The text has more different characters than the model's # symbols. Fold "
                         "rare ones, or flash a recipe with more.",
                         (uint32_t)qp_exported_model.symbols);
    case QP_CORPUS_TOO_SHORT:
        return qp_refuse("bad-text",
                         "The text is too short: it needs a validation part, a test part and more "
                         "than # characters to train on.",
                         (uint32_t)qp_exported_model.context);
    case QP_CORPUS_NO_MEMORY:
        return qp_refuse("no-memory",
                         "The board has no room for # bytes. Use a smaller text or recipe, or a "
                         "board with more PSRAM.",
                         qp_memory_missing_bytes());
    default:
        return qp_refuse("bad-text", "The corpus image is damaged. Send it again.", 0);
    }
}

bool qp_upload_find(uint32_t *hash, uint32_t *slot) {
    if (!upload.begun || upload.is_open)
        return false;
    *hash = upload.hash;
    *slot = upload.slot;
    return true;
}

static bool close_file(void) {
    bool was_open = upload.is_open;
    upload.is_open = false;
    return !was_open || qp_port_close(upload.file) >= 0;
}

void qp_upload_forget(void) {
    close_file();
    upload.begun = false;
}

bool qp_upload_is_flowing(void) {
    return upload.is_open && qp_ms_since(upload.put_at_ms) < GIVE_WAY_MS;
}

/* The run's own saves are none the worse for it, so the store is not told of trouble. */
static bool give_up(void) {
    qp_upload_forget();
    qp_store_remove(QP_TEXT_FILE(upload.slot));
    return false;
}

static bool refuse_storage(void) {
    give_up();
    return qp_refuse("storage",
                     "Flash cannot take a text of # bytes beside the stored run. Pull the run and "
                     "erase it, or send less text.",
                     upload.size);
}

static uint32_t free_slot(void) {
    if (qp_run_has_record())
        return !qp_run.record.text_slot;
    return qp_run.record.token == QP_UNKNOWN_TOKEN && qp_store_has(QP_TEXT_FILE(0));
}

static bool open_file(uint32_t size, uint32_t hash) {
    if (!qp_store_mounted())
        return qp_refuse("storage", "The flash partition is unreadable: erase the board first.", 0);
    qp_upload_forget();
    upload.slot = free_slot();
    upload.hash = hash;
    upload.size = size;
    upload.have = 0;
    qp_store_remove(QP_TEXT_FILE(upload.slot));
    upload.file = qp_port_open(QP_TEXT_FILE(upload.slot), QP_FILE_CREATE);
    upload.begun = upload.is_open = upload.file >= 0;
    return upload.begun || refuse_storage();
}

static bool finish(void) {
    if (!close_file())
        return refuse_storage();
    qp_source image;
    qp_source_open(&image, QP_TEXT_FILE(upload.slot), UINT32_MAX);
    qp_corpus_verdict verdict = qp_image_check(&image, upload.hash);
    qp_source_close(&image);
    return qp_accept_text(verdict) || give_up();
}

static bool append(const uint8_t *bytes, uint32_t size) {
    if (size > upload.size - upload.have)
        return qp_refuse("bad-request", "The upload was announced as # bytes.", upload.size);
    if (qp_port_write(upload.file, upload.have, bytes, size) < 0)
        return refuse_storage();
    upload.have += size;
    return upload.have < upload.size || finish();
}

static void send_progress(void) {
    upload.put_at_ms = qp_now_ms();
    qp_begin_ok();
    qp_put_number("have", upload.have);
    qp_send();
}

void qp_command_upload(qp_request *request) {
    qp_require(request, "size");
    uint32_t size = qp_take_number(request, "size", 0, sizeof(qp_image_header), INT32_MAX);
    uint32_t hash = qp_take_hash(request, "text");
    if (!qp_request_sound(request))
        return;
    bool is_repeat = upload.begun && upload.hash == hash && upload.size == size;
    if (is_repeat || open_file(size, hash))
        send_progress();
}

void qp_command_put(qp_request *request) {
    qp_require(request, "at");
    uint32_t hash = qp_take_hash(request, "text"), size;
    uint32_t at = qp_take_number(request, "at", 0, 0, UINT32_MAX);
    const uint8_t *bytes = qp_take_bytes(request, "bytes", &size);
    if (!qp_request_sound(request))
        return;
    if (!upload.begun || hash != upload.hash) {
        qp_refuse("missing", "That text is not being uploaded. Begin the upload again.", 0);
        return;
    }
    bool is_next = upload.is_open && at == upload.have;
    if (!is_next || append(bytes, size))
        send_progress();
}
