#include "receiver.h"

#include "../port.h"
#include "line.h"

/* So that a stream of noise cannot keep the board from training. */
enum { MOST_BYTES_A_CALL = 4 * QP_LINE_BYTES };

typedef struct {
    char line[QP_LINE_BYTES]; /* what has come since the @ */
    uint32_t size;
    bool in_line;
    uint8_t unread[32], unread_at, unread_size;
} receiver;

static receiver receivers[QP_PORT_CHANNELS];

static bool next_byte(receiver *from, char *byte, uint32_t channel) {
    if (from->unread_at == from->unread_size) {
        from->unread_at = 0;
        from->unread_size =
            (uint8_t)qp_port_serial_read(channel, from->unread, sizeof from->unread);
        if (!from->unread_size)
            return false;
    }
    *byte = (char)from->unread[from->unread_at++];
    return true;
}

bool qp_receive(qp_request *request, uint32_t channel) {
    receiver *from = &receivers[channel];
    char byte;
    for (uint32_t i = 0; i < MOST_BYTES_A_CALL && next_byte(from, &byte, channel); i++) {
        if (byte == '@') {
            from->in_line = true;
            from->size = 0;
        } else if (from->in_line && byte == '\n') {
            from->in_line = false;
            if (!qp_request_parse(request, from->line, from->size))
                continue;
            qp_reply_to(channel, request->id);
            return true;
        } else if (from->in_line && from->size < sizeof from->line) {
            from->line[from->size++] = byte;
        } else {
            from->in_line = false;
        }
    }
    return false;
}
