/* The commands of docs/protocol.md. Each sends its whole reply. */
#ifndef QAPLA_APP_COMMANDS_H
#define QAPLA_APP_COMMANDS_H

#include "../state.h"
#include "../wire/request.h"

void qp_command_status(qp_app *app, qp_request *request);
void qp_command_start(qp_app *app, qp_request *request);
void qp_command_pulled(qp_app *app, qp_request *request);
void qp_command_erase(qp_app *app, qp_request *request);
void qp_command_read(qp_app *app, qp_request *request);
void qp_command_generate(qp_app *app, qp_request *request);
void qp_command_upload(qp_app *app, qp_request *request);
void qp_command_put(qp_app *app, qp_request *request);
void qp_command_probe(qp_app *app, qp_request *request);
void qp_command_accept(qp_app *app, qp_request *request);
void qp_command_bench(qp_app *app, qp_request *request);

/* The upload of that kind if it is whole, else NULL. */
const qp_input *qp_upload_find(const qp_app *app, qp_input_kind kind);

/* Forgets the uploads, finished or not. */
void qp_upload_forget(qp_app *app);

/* Training gives way for a moment after each piece, or an upload would crawl. */
bool qp_upload_is_flowing(const qp_app *app);

/* Replays one pass. Returns false once it only waits for the host. */
bool qp_probe_advance(qp_app *app);

#endif
