/* The commands of docs/protocol.md. Each sends its whole reply. */
#ifndef QAPLA_APP_COMMANDS_H
#define QAPLA_APP_COMMANDS_H

#include "../run/run.h"
#include "../wire/line.h"
#include "../wire/request.h"

/* Answers a few waiting requests on each channel. Returns whether there were any. */
bool qp_commands_serve(void);

void qp_command_status(qp_request *request);
void qp_command_start(qp_request *request);
void qp_command_pulled(qp_request *request);
void qp_command_erase(qp_request *request);
void qp_command_read(qp_request *request);
void qp_command_generate(qp_request *request);
void qp_command_upload(qp_request *request);
void qp_command_put(qp_request *request);
void qp_command_probe(qp_request *request);
void qp_command_bench(qp_request *request);

/* Refuses, with the cause and the cure, unless the verdict is good. */
bool qp_accept_text(qp_corpus_verdict verdict);

/* Whether a whole image has been uploaded, and where it lies. */
bool qp_upload_find(uint32_t *hash, uint32_t *slot);

/* Forgets the upload, finished or not. */
void qp_upload_forget(void);

/* Training gives way for a moment after each piece, or an upload would crawl. */
bool qp_upload_is_flowing(void);

/* Replays one pass. Returns false once it only waits for the host. */
bool qp_probe_advance(void);

#endif
