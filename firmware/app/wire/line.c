#include "line.h"

#include "../base/clock.h"
#include "../base/crc.h"
#include "../base/utf8.h"
#include "../port.h"
#include "base64.h"
#include "digits.h"

enum {
    ENDING_BYTES = 10, /* the star, the checksum and the newline */
    BODY_BYTES = QP_LINE_BYTES - ENDING_BYTES,
    ESCAPE_BYTES = 3,
    BUSY_EVERY_MS = 1000
};

static struct {
    char bytes[QP_LINE_BYTES];
    uint32_t size;
    bool is_event;
} line;

static struct {
    uint32_t channel, id, lines;
    bool abandoned;
} reply;

static uint32_t last_alive_ms;

static void add(const char *bytes, uint32_t size) {
    size = qp_least(size, BODY_BYTES - line.size);
    __builtin_memcpy(line.bytes + line.size, bytes, size);
    line.size += size;
}

static void add_string(const char *string) {
    add(string, qp_string_length(string));
}

static void add_number(uint64_t value) {
    char digits[QP_DIGITS_LONGEST];
    add(digits, qp_digits_decimal(digits, value));
}

static void add_hex(uint32_t value) {
    char digits[QP_DIGITS_LONGEST];
    add(digits, qp_digits_hex(digits, value));
}

static void add_key(const char *key) {
    add_string(" ");
    add_string(key);
    add_string("=");
}

static bool needs_escape(uint32_t code_point) {
    bool is_control = code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0);
    return is_control || code_point == '"' || code_point == '%' || code_point == '@';
}

static void add_escaped(const char *text) {
    const uint8_t *next = (const uint8_t *)text;
    uint32_t left = qp_string_length(text), code_point, length;
    while ((length = qp_utf8_decode(&code_point, next, left)) != 0 &&
           line.size + ESCAPE_BYTES * length < BODY_BYTES) {
        for (left -= length; length; length--, next++) {
            if (needs_escape(code_point)) {
                const char *digits = "0123456789ABCDEF";
                add((char[]){'%', digits[*next >> 4], digits[*next & 15]}, ESCAPE_BYTES);
            } else {
                add((const char *)next, 1);
            }
        }
    }
}

static void begin(bool is_event, const char *word) {
    line.size = 0;
    line.is_event = is_event;
    add_string(is_event ? "@!" : "@<");
    add_number(is_event ? 0 : reply.id);
    add_string(" ");
    add_string(word);
}

void qp_reply_to(uint32_t channel, uint32_t id) {
    reply.channel = channel;
    reply.id = id;
    reply.lines = 0;
    reply.abandoned = false;
}

bool qp_reply_abandoned(void) {
    return reply.abandoned;
}

void qp_begin_reply(const char *word) {
    begin(false, word);
}

void qp_begin_event(const char *word) {
    begin(true, word);
}

void qp_begin_ok(void) {
    begin(false, "ok");
    qp_put_number("lines", reply.lines);
}

void qp_put_number(const char *key, uint64_t value) {
    add_key(key);
    add_number(value);
}

void qp_put_hash(const char *key, uint32_t value) {
    add_key(key);
    add_hex(value);
}

void qp_put_float(const char *key, float value) {
    char digits[QP_DIGITS_LONGEST];
    add_key(key);
    add(digits, qp_digits_rounded(digits, value));
    add_string("/");
    add_hex(qp_bits_of(value));
}

void qp_put_bytes(const char *key, const uint8_t *bytes, uint32_t size) {
    add_key(key);
    size = qp_least(size, (BODY_BYTES - line.size) / 4 * 3);
    line.size += qp_base64_encode(line.bytes + line.size, bytes, size);
}

void qp_put_text(const char *key, const char *text) {
    add_key(key);
    add_string("\"");
    add_escaped(text);
    add_string("\"");
}

void qp_put_word(const char *key, const char *word) {
    bool plain = *word != '\0';
    for (const char *next = word; *next; next++)
        plain = plain && *next > ' ' && !needs_escape((uint8_t)*next);
    if (plain) {
        add_key(key);
        add_string(word);
    } else {
        qp_put_text(key, word);
    }
}

void qp_put_message(const char *code, const char *message, uint32_t number) {
    qp_put_word("code", code);
    add_key("message");
    add_string("\"");
    for (; *message; message++) {
        if (*message == '#')
            add_number(number);
        else
            add(message, 1);
    }
    add_string("\"");
}

void qp_send(void) {
    uint32_t crc = qp_crc(0, line.bytes + 1, line.size - 1);
    line.bytes[line.size++] = '*';
    line.size += qp_digits_hex(line.bytes + line.size, crc);
    line.bytes[line.size++] = '\n';

    const uint8_t *bytes = (const uint8_t *)line.bytes;
    if (line.is_event) {
        for (uint32_t channel = 0; channel < qp_port_board()->channels; channel++)
            qp_port_serial_write(channel, bytes, line.size, false);
    } else if (!reply.abandoned) {
        reply.abandoned = !qp_port_serial_write(reply.channel, bytes, line.size, true);
        reply.lines++;
    }
}

bool qp_refuse(const char *code, const char *message, uint32_t number) {
    qp_begin_reply("error");
    qp_put_number("lines", reply.lines);
    qp_put_message(code, message, number);
    qp_send();
    return false;
}

void qp_keep_alive(void) {
    qp_port_breathe();
    if (qp_ms_since(last_alive_ms) < BUSY_EVERY_MS)
        return;
    last_alive_ms = qp_now_ms();
    qp_begin_event("busy");
    qp_send();
}

void qp_note_listening(void) {
    last_alive_ms = qp_now_ms();
}
