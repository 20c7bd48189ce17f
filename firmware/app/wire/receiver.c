#include "receiver.h"

#include "../base/utf8.h"

/* So that a stream of noise cannot keep the board from training. */
enum { MOST_BYTES_A_CALL = 4 * QP_LINE_BYTES };

enum { CHECKSUM_BYTES = 9, PAUSE_MS = 1000 };
enum { CONTROL_C = 3, CONTROL_U = 21, ESCAPE = 27, DELETE = 127 };
enum { TYPING, IN_ESCAPE, IN_FRAME, IN_LONG_FRAME };

static void read_ahead(qp_receiver *from, uint32_t channel) {
    uint32_t kept = 0;
    while (from->unread_at < from->unread_size)
        from->unread[kept++] = from->unread[from->unread_at++];
    if (kept < sizeof from->unread)
        kept += qp_port_serial_read(channel, from->unread + kept, sizeof from->unread - kept);
    from->unread_at = 0;
    from->unread_size = (uint8_t)kept;
}

static bool next_byte(qp_receiver *from, char *byte, uint32_t channel) {
    if (from->unread_at == from->unread_size)
        read_ahead(from, channel);
    if (!from->unread_size)
        return false;
    *byte = (char)from->unread[from->unread_at++];
    return true;
}

bool qp_receiver_interrupted(qp_receiver *from, uint32_t channel) {
    read_ahead(from, channel);
    for (uint32_t i = 0; i < from->unread_size; i++)
        if (from->unread[i] == CONTROL_C)
            return true;
    return false;
}

static void echo(qp_link *link, uint32_t channel, const char *bytes, uint32_t size) {
    link->people[channel].is_typing = true;
    link->people[channel].at_ms = qp_port_milliseconds();
    qp_port_serial_write(channel, (const uint8_t *)bytes, size, false);
}

static void show_typed(qp_receiver *from, qp_link *link, uint32_t channel) {
    if (from->size > from->echoed)
        echo(link, channel, from->line + from->echoed, from->size - from->echoed);
    from->echoed = from->size;
}

static void rub_out(qp_receiver *from, qp_link *link, uint32_t channel) {
    bool was_shown = from->size == from->echoed;
    while (from->size && (from->line[--from->size] & 0xc0) == 0x80)
        continue;
    if (was_shown && from->echoed)
        echo(link, channel, "\b \b", 3);
    from->echoed = from->size;
}

/* What follows the @ of a frame. Replies and events count too, since some adapters echo them. */
static bool is_direction(char byte) {
    return byte == '>' || byte == '<' || byte == '!';
}

/* Only whole, printable characters are kept. An @ is not shown until it proves to begin no frame.
 */
static void add_typed(qp_receiver *from, char byte, qp_link *link, uint32_t channel) {
    if (from->size > from->echoed && from->line[from->echoed] == '@')
        show_typed(from, link, channel);
    if ((byte & 0xc0) != 0x80 || from->size - from->echoed == QP_UTF8_LONGEST)
        from->size = from->echoed;
    if (from->size == sizeof from->line - 1)
        return;
    /* With its noise dropped, a damaged frame would be echoed as a valid one. */
    if (from->size && from->line[from->size - 1] == '@' && is_direction(byte))
        return;
    from->line[from->size++] = byte == '\t' ? ' ' : byte;
    uint32_t code_point;
    const uint8_t *unshown = (const uint8_t *)from->line + from->echoed;
    if (!qp_utf8_decode(&code_point, unshown, from->size - from->echoed))
        return;
    if (qp_is_control(code_point))
        from->size = from->echoed;
    else if (code_point != '@')
        show_typed(from, link, channel);
}

static void take_key(qp_receiver *from, char byte, qp_link *link, uint32_t channel) {
    if (from->mode == IN_ESCAPE) {
        /* An arrow or function key: ESC, [ or O, any digits and signs, and one more character. */
        bool opens = from->previous == ESCAPE && (byte == '[' || byte == 'O');
        from->mode = opens || (byte >= ' ' && byte < '@') ? IN_ESCAPE : TYPING;
    } else if (byte == ESCAPE) {
        from->mode = IN_ESCAPE;
    } else if (byte == '\b' || byte == DELETE) {
        rub_out(from, link, channel);
    } else if (byte == CONTROL_C || byte == CONTROL_U) {
        while (from->size)
            rub_out(from, link, channel);
    } else {
        add_typed(from, byte, link, channel);
    }
}

/* The end of a frame whose beginning was lost. */
static bool ends_in_checksum(const char *line, uint32_t size) {
    uint32_t crc;
    return size >= CHECKSUM_BYTES && line[size - CHECKSUM_BYTES] == '*' &&
           qp_read_hex(&crc, line + size - CHECKSUM_BYTES + 1, 8);
}

/* A port that echoes, as `cat` leaves one, would otherwise have the board talk to itself for ever.
 */
static void stop_answering(qp_receiver *from, qp_link *link, uint32_t channel) {
    from->is_machine = true;
    from->size = from->echoed = 0;
    link->people[channel].is_typing = false;
}

static qp_received end_line(qp_receiver *from, uint32_t *size, qp_link *link, uint32_t channel) {
    qp_received got = from->mode == IN_FRAME ? QP_GOT_FRAME : QP_GOT_NOTHING;
    if (!from->is_machine && (from->mode == TYPING || from->mode == IN_ESCAPE)) {
        if (from->size > from->echoed && from->line[from->echoed] == '@')
            show_typed(from, link, channel);
        from->size = from->echoed;
        echo(link, channel, "\r\n", 2);
        if (ends_in_checksum(from->line, from->size))
            stop_answering(from, link, channel);
        else
            got = QP_GOT_TYPED;
    }
    *size = from->size;
    from->line[*size] = '\0';
    from->size = from->echoed = 0;
    from->mode = TYPING;
    return got;
}

static qp_received take(qp_receiver *from, char byte, uint32_t *size, qp_link *link,
                        uint32_t channel) {
    if (byte == '\r' || byte == '\n')
        return byte == '\n' && from->previous == '\r' ? QP_GOT_NOTHING
                                                      : end_line(from, size, link, channel);
    if (from->previous == '@' && is_direction(byte)) {
        from->mode = IN_FRAME;
        from->size = from->echoed = 0;
    }
    if (from->mode == IN_FRAME && from->size < sizeof from->line - 1)
        from->line[from->size++] = byte;
    else if (from->mode == IN_FRAME || from->mode == IN_LONG_FRAME)
        from->mode = IN_LONG_FRAME;
    else if (!from->is_machine)
        take_key(from, byte, link, channel);
    if (from->echoed == sizeof QP_PROMPT - 1 && qp_same_bytes(from->line, QP_PROMPT, from->echoed))
        stop_answering(from, link, channel);
    return QP_GOT_NOTHING;
}

qp_received qp_receive(qp_receiver *from, uint32_t *size, qp_link *link, uint32_t channel) {
    qp_received got = QP_GOT_NOTHING;
    char byte;
    for (uint32_t i = 0; !got && i < MOST_BYTES_A_CALL && next_byte(from, &byte, channel); i++) {
        from->is_machine = from->is_machine && qp_ms_since(from->heard_at_ms) < PAUSE_MS;
        from->heard_at_ms = qp_port_milliseconds();
        got = take(from, byte, size, link, channel);
        from->previous = byte;
    }
    return got;
}
