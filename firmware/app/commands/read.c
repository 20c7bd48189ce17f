#include "../exported_corpus.h"
#include "../run/detour.h"
#include "../run/display.h"
#include "../screen/screen.h"
#include "../storage/history.h"
#include "commands.h"

enum { MOST_BYTES = 65536 };

typedef enum { RUN, TEXT, HISTORY, BEST, CHECKPOINT, SCREEN, RECIPE } readable;

static void open_best(qp_source *source, qp_model_header *header) {
    if (qp_run.ledger.best_is_in_ram)
        qp_detour_end();
    if (qp_run.is_loaded && qp_run.ledger.best_is_in_ram)
        qp_model_content(source, header, &qp_run.ledger, qp_model_weights(&qp_run.trainer));
    else
        qp_source_open(source, QP_BEST_FILE, UINT32_MAX);
}

/* Leaves the source empty if there is no such thing. */
static void open_readable(qp_source *source, qp_model_header *header, readable name, uint32_t at) {
    qp_run_record *record = &qp_run.record;
    *source = (qp_source){0};
    switch (name) {
    case RUN:
        if (qp_run.is_loaded && !qp_run.is_stored)
            qp_record_content(source, record);
        else
            qp_source_open(source, QP_RUN_FILE, UINT32_MAX);
        break;
    case TEXT:
        if (record->token)
            qp_image_open(source, record->identity.text, record->text_slot);
        else
            qp_image_open_builtin(source);
        break;
    case HISTORY:
        if (qp_run.is_loaded)
            qp_history_open(source);
        else
            qp_source_open(source, QP_HISTORY_FILE, UINT32_MAX);
        break;
    case BEST:
        open_best(source, header);
        break;
    case CHECKPOINT:
        qp_source_open(source, QP_CHECKPOINT_FILE(qp_run.saved.slot), UINT32_MAX);
        break;
    case SCREEN:
        qp_source_add(source, qp_display_frame(at == 0), QP_SCREEN_BYTES);
        break;
    case RECIPE:
        qp_source_add(source, qp_exported_recipe, qp_string_length(qp_exported_recipe));
        break;
    }
}

static void send_range(const qp_source *source, uint32_t at, uint32_t size) {
    uint8_t chunk[QP_LINE_DATA_BYTES];
    uint32_t end = at < source->size ? at + qp_least(size, source->size - at) : at;
    while (at < end && !qp_reply_abandoned()) {
        uint32_t count = qp_least(sizeof chunk, end - at);
        if (!qp_source_read(source, at, chunk, count)) {
            qp_refuse("storage", "Flash could not be read at byte # of the file.", at);
            return;
        }
        qp_begin_reply("data");
        qp_put_number("at", at);
        qp_put_bytes("bytes", chunk, count);
        qp_send();
        qp_keep_alive();
        at += count;
    }
    qp_begin_ok();
    qp_put_number("total", source->size);
    qp_put_hash("run", qp_run.record.token);
    qp_send();
}

void qp_command_read(qp_request *request) {
    static const char *const names[] = {"run",        "text",   "history", "best",
                                        "checkpoint", "screen", "recipe"};
    qp_require(request, "name");
    readable name = (readable)qp_take_choice(request, "name", names, QP_COUNT_OF(names));
    uint32_t at = qp_take_number(request, "at", 0, 0, UINT32_MAX);
    uint32_t size = qp_take_number(request, "size", 0, 0, MOST_BYTES);
    if (!qp_request_sound(request))
        return;

    qp_source source;
    qp_model_header header;
    open_readable(&source, &header, name, at);
    if (source.size)
        send_range(&source, at, size);
    else
        qp_refuse("missing", "The board has no such file yet.", 0);
    qp_source_close(&source);
}
