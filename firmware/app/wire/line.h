/* Lines to the host (docs/protocol.md): begin one, put its fields, send it. There is one buffer, so
 * nothing that may send a line of its own, such as storage, is called in between. */
#ifndef QAPLA_APP_LINE_H
#define QAPLA_APP_LINE_H

#include "../base/basics.h"

enum {
    QP_PROTOCOL = 1,
    QP_LINE_BYTES = 512,
    QP_LINE_DATA_BYTES = 336, /* the most that qp_put_bytes takes */
    QP_LINE_TEXT_BYTES = 128  /* text of this size fits a line however it is escaped */
};

/* Addresses the replies that follow. */
void qp_reply_to(uint32_t channel, uint32_t id);

/* Whether the port has dropped a line of this reply. The rest is then not sent either. */
bool qp_reply_abandoned(void);

void qp_begin_reply(const char *word);
void qp_begin_event(const char *word);

/* Begins the last line of a reply. */
void qp_begin_ok(void);

void qp_put_number(const char *key, uint64_t value);
void qp_put_hash(const char *key, uint32_t value);
void qp_put_float(const char *key, float value);
void qp_put_bytes(const char *key, const uint8_t *bytes, uint32_t size);

/* Text is UTF-8, and is cut at a whole character if the line is full. A word is left unquoted
 * where it can be. */
void qp_put_text(const char *key, const char *text);
void qp_put_word(const char *key, const char *word);

/* Puts `code` and `message`; a # in the message stands for `number`. */
void qp_put_message(const char *code, const char *message, uint32_t number);

void qp_send(void);

/* Sends a whole last line. Returns false, for the caller to pass on. */
bool qp_refuse(const char *code, const char *message, uint32_t number);

/* Call all through a long job: feeds the watchdog, and now and then tells the host to wait. */
void qp_keep_alive(void);

/* The application has come back to its commands, so no job is long yet. */
void qp_note_listening(void);

#endif
