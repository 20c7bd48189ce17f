#include "../display.h"
#include "../run/best.h"
#include "../run/replay.h"
#include "commands.h"

enum { MOST_BYTES = 65536 };

typedef enum { RUN, TEXT, HISTORY, BEST, CHECKPOINT, SCREEN, RECIPE, MODEL, NODE, PARENT } readable;

/* From flash where possible, since the CRC of weights in RAM is worked out for every request. */
static void open_best(qp_run *run, qp_content *content, qp_weights_header *header) {
    if (run->best.unsaved)
        qp_replay_end(run);
    if (run->store->health == QP_STORE_READY || run->store->health == QP_STORE_FORMATTED)
        qp_best_save(run);
    if (run->best.unsaved)
        qp_weights_content(run->link, content, header, &run->ledger, run->model, run->best.held);
    else
        qp_store_open(run->store, content, QP_BEST_FILE, UINT32_MAX);
}

/* Leaves the source empty if there is no such thing. */
static void open_readable(qp_app *app, qp_content *content, qp_weights_header *header,
                          readable name, uint32_t at) {
    qp_run *run = &app->run;
    qp_store *store = &app->store;
    qp_run_record *record = &run->record;
    *content = (qp_content){.link = &app->link};
    switch (name) {
    case RUN:
        if (run->is_loaded && !run->is_stored)
            qp_record_content(&app->link, content, record, run->recipe);
        else
            qp_store_open(store, content, QP_RUN_FILE, UINT32_MAX);
        break;
    case TEXT:
        qp_input_open(store, content,
                      record->token ? qp_input_of(record, QP_DATA) : qp_input_builtin(QP_DATA));
        break;
    case HISTORY:
        if (run->is_loaded)
            qp_history_open(&app->run.history, content);
        else
            qp_store_open(store, content, QP_HISTORY_FILE, UINT32_MAX);
        break;
    case BEST:
        open_best(run, content, header);
        break;
    case CHECKPOINT:
        qp_store_open(store, content, QP_CHECKPOINT_FILE(run->saved.slot), UINT32_MAX);
        break;
    case NODE:
        qp_store_open(store, content, QP_NODE_FILE, UINT32_MAX);
        break;
    case PARENT:
        qp_store_open(store, content, QP_PARENT_FILE, UINT32_MAX);
        break;
    case SCREEN:
        qp_content_add(content, qp_display_frame(app, at == 0), QP_SCREEN_BYTES);
        break;
    case RECIPE:
        qp_content_add(content, run->recipe.bytes, run->recipe.size);
        break;
    case MODEL:
        qp_content_add(content, run->model, run->model ? run->model->size + run->recipe.size : 0);
        break;
    }
}

static void send_range(qp_run *run, const qp_content *content, uint32_t at, uint32_t size) {
    qp_link *link = run->link;
    uint8_t chunk[QP_LINE_DATA_BYTES];
    uint32_t end = at < content->size ? at + qp_least(size, content->size - at) : at;
    while (at < end && !qp_reply_abandoned(link)) {
        uint32_t count = qp_least(sizeof chunk, end - at);
        if (!qp_content_read(content, at, chunk, count)) {
            qp_refuse(link, "storage", "Flash could not be read at byte # of the file.", at);
            return;
        }
        qp_begin_reply(link, "data");
        qp_put_number(link, "at", at);
        qp_put_bytes(link, "bytes", chunk, count);
        qp_send(link);
        qp_keep_alive(link);
        at += count;
    }
    qp_begin_ok(link);
    qp_put_number(link, "total", content->size);
    qp_put_hash(link, "run", run->record.token);
    qp_send(link);
}

void qp_command_read(qp_app *app, qp_request *request) {
    static const char *const names[] = {"run",    "text",   "history", "best", "checkpoint",
                                        "screen", "recipe", "model",   "node", "parent"};
    qp_require(request, "name");
    readable name = (readable)qp_take_choice(request, "name", names, QP_COUNT_OF(names));
    uint32_t at = qp_take_number(request, "at", 0, 0, UINT32_MAX);
    uint32_t size = qp_take_number(request, "size", 0, 0, MOST_BYTES);
    if (!qp_request_valid(request))
        return;

    qp_content content;
    qp_weights_header header;
    open_readable(app, &content, &header, name, at);
    if (content.size)
        send_range(&app->run, &content, at, size);
    else
        qp_refuse(&app->link, "missing", "The board has no such file yet.", 0);
    qp_content_close(&content);
}
