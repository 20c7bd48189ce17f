/* An upload goes to the slot that the run is not using, so until `start` it changes nothing. */
#include "../run/lifecycle.h"
#include "../run/loading.h"
#include "commands.h"

enum { GIVE_WAY_MS = 100 };

static const char *file_of(const qp_upload *upload) {
    return qp_input_file(upload->input.kind, upload->input.slot);
}

static bool close_file(qp_upload *upload) {
    bool was_open = upload->is_open;
    upload->is_open = false;
    return !was_open || qp_port_close(upload->file) >= 0;
}

static void forget(qp_upload *upload) {
    close_file(upload);
    upload->begun = false;
}

const qp_input *qp_upload_find(const qp_app *app, qp_input_kind kind) {
    const qp_upload *upload = &app->uploads[kind];
    return upload->begun && !upload->is_open ? &upload->input : NULL;
}

void qp_upload_forget(qp_app *app) {
    for (int kind = 0; kind < QP_INPUT_COUNT; kind++)
        forget(&app->uploads[kind]);
}

bool qp_upload_is_flowing(const qp_app *app) {
    for (int kind = 0; kind < QP_INPUT_COUNT; kind++)
        if (app->uploads[kind].is_open && qp_ms_since(app->uploads[kind].put_at_ms) < GIVE_WAY_MS)
            return true;
    return false;
}

/* This does not affect the run's own saves, so it is not recorded as a storage fault. */
static bool give_up(qp_app *app, qp_upload *upload) {
    forget(upload);
    qp_store_remove(&app->store, file_of(upload));
    return false;
}

static bool refuse_storage(qp_app *app, qp_upload *upload) {
    give_up(app, upload);
    return qp_refuse(&app->link, "storage",
                     "Flash cannot take # more bytes beside the stored run. Pull the run and erase "
                     "it, or send less.",
                     upload->size);
}

static uint32_t free_slot(const qp_run *run, qp_input_kind kind) {
    if (kind == QP_INIT)
        return 0;
    if (qp_run_has_record(run))
        return !qp_input_of(&run->record, kind).slot;
    return run->record.token == QP_UNKNOWN_TOKEN &&
           qp_store_has(run->store, qp_input_file(kind, 0));
}

static bool open_file(qp_app *app, qp_input input, uint32_t size) {
    if (!qp_store_mounted(&app->store))
        return qp_refuse(&app->link, "storage",
                         "The flash partition is unreadable: erase the board first.", 0);
    /* A port has few handles, so only one upload can be unfinished. */
    for (int kind = 0; kind < QP_INPUT_COUNT; kind++)
        if (app->uploads[kind].is_open)
            forget(&app->uploads[kind]);
    qp_upload *upload = &app->uploads[input.kind];
    input.slot = free_slot(&app->run, input.kind);
    *upload = (qp_upload){.input = input, .size = size};
    qp_store_remove(&app->store, file_of(upload));
    upload->file = qp_port_open(file_of(upload), QP_FILE_CREATE);
    upload->begun = upload->is_open = upload->file >= 0;
    return upload->begun || refuse_storage(app, upload);
}

static bool finish(qp_app *app, qp_upload *upload) {
    if (!close_file(upload))
        return refuse_storage(app, upload);
    if (!qp_accept(&app->link, qp_check_input(&app->run, upload->input)))
        return give_up(app, upload);
    /* The slot is then the run's, and no longer an upload's. */
    if (upload->input.kind == QP_MODEL && app->run.lacks_model)
        upload->begun = !qp_run_supply_model(&app->run, upload->input);
    return true;
}

static bool append(qp_app *app, qp_upload *upload, const uint8_t *bytes, uint32_t size) {
    if (size > upload->size - upload->have)
        return qp_refuse(&app->link, "bad-request", "The upload was announced as # bytes.",
                         upload->size);
    if (qp_port_write(upload->file, upload->have, bytes, size) < 0)
        return refuse_storage(app, upload);
    upload->have += size;
    return upload->have < upload->size || finish(app, upload);
}

static void send_progress(qp_link *link, qp_upload *upload) {
    upload->put_at_ms = qp_port_milliseconds();
    qp_begin_ok(link);
    qp_put_number(link, "have", upload->have);
    qp_send(link);
}

static qp_input take_input(qp_request *request) {
    static const char *const fields[QP_INPUT_COUNT] = {"text", "model", "weights"};
    qp_input_kind kind = qp_has_field(request, fields[QP_MODEL])  ? QP_MODEL
                         : qp_has_field(request, fields[QP_INIT]) ? QP_INIT
                                                                  : QP_DATA;
    return (qp_input){kind, qp_take_hash(request, fields[kind]), 0};
}

void qp_command_upload(qp_app *app, qp_request *request) {
    qp_require(request, "size");
    uint32_t size = qp_take_number(request, "size", 0, sizeof(qp_image_start), INT32_MAX);
    qp_input input = take_input(request);
    if (!qp_request_valid(request))
        return;
    qp_upload *upload = &app->uploads[input.kind];
    bool is_repeat = upload->begun && upload->input.hash == input.hash && upload->size == size;
    if (is_repeat || open_file(app, input, size))
        send_progress(&app->link, upload);
}

void qp_command_put(qp_app *app, qp_request *request) {
    qp_require(request, "at");
    qp_input input = take_input(request);
    uint32_t at = qp_take_number(request, "at", 0, 0, UINT32_MAX), size;
    const uint8_t *bytes = qp_take_bytes(request, "bytes", &size);
    if (!qp_request_valid(request))
        return;
    qp_upload *upload = &app->uploads[input.kind];
    if (!upload->begun || input.hash != upload->input.hash) {
        qp_refuse(&app->link, "missing", "That is not being uploaded. Begin the upload again.", 0);
        return;
    }
    bool is_next = upload->is_open && at == upload->have;
    if (!is_next || append(app, upload, bytes, size))
        send_progress(&app->link, upload);
}
