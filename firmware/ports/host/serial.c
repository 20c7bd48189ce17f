/* The serial line is a pair of pipes. The input ends when the parent does, however it dies, and the
 * board then saves a checkpoint and stops. */
#define _POSIX_C_SOURCE 200809L

#include "../../app/port.h"
#include "host.h"

#include <string.h>
#include <unistd.h>

enum { REPLY_WAIT_MS = 2000, LOOK_EVERY_US = 1000 };

#ifdef _WIN32
#include <fcntl.h>
#include <windows.h>

void qp_host_serial_start(void) {
    _setmode(STDIN_FILENO, _O_BINARY);
    _setmode(STDOUT_FILENO, _O_BINARY);
}

/* An anonymous pipe cannot be waited on, only looked into. */
static bool can_read(uint32_t wait_ms) {
    ULONGLONG deadline = GetTickCount64() + wait_ms;
    for (DWORD waiting = 0;; Sleep(1)) {
        if (!PeekNamedPipe(GetStdHandle(STD_INPUT_HANDLE), NULL, 0, NULL, &waiting, NULL))
            return true; /* the read then finds the end */
        if (waiting || GetTickCount64() >= deadline)
            return waiting != 0;
    }
}

/* Windows cannot tell, but the parent always drains the pipe. */
static bool can_write(uint32_t wait_ms) {
    (void)wait_ms;
    return true;
}
#else
#include <poll.h>
#include <signal.h>

/* With nobody left to read its output, the board must still save. */
void qp_host_serial_start(void) {
    signal(SIGPIPE, SIG_IGN);
}

static bool can_read(uint32_t wait_ms) {
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, (int)wait_ms) > 0;
}

static bool can_write(uint32_t wait_ms) {
    return poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, (int)wait_ms) > 0;
}
#endif

static struct {
    uint8_t bytes[1 << 16];
    uint32_t start, end, looked_at_us;
    bool has_ended;
} input;

bool qp_host_input_has_ended(void) {
    return input.has_ended;
}

/* Input that overflows is lost, as on a UART: reading must continue for its end to be seen. */
static void receive(uint32_t wait_ms) {
    input.looked_at_us = qp_port_microseconds();
    if (input.has_ended || !can_read(wait_ms))
        return;
    input.end -= input.start;
    memmove(input.bytes, input.bytes + input.start, input.end);
    input.start = 0;
    if (input.end == sizeof input.bytes)
        input.end = 0;
    long count = (long)read(STDIN_FILENO, input.bytes + input.end, sizeof input.bytes - input.end);
    input.has_ended = count <= 0;
    input.end += count > 0 ? (uint32_t)count : 0;
}

void qp_port_feed_watchdog(void) {
    if (qp_port_microseconds() - input.looked_at_us >= LOOK_EVERY_US)
        receive(0);
}

void qp_port_idle(uint32_t milliseconds) {
    if (input.start == input.end)
        receive(milliseconds);
}

uint32_t qp_port_serial_read(uint32_t channel, uint8_t *bytes, uint32_t capacity) {
    (void)channel;
    uint32_t count = input.end - input.start < capacity ? input.end - input.start : capacity;
    memcpy(bytes, input.bytes + input.start, count);
    input.start += count;
    return count;
}

/* A pipe with any room takes a line of 512 bytes whole. */
bool qp_port_serial_write(uint32_t channel, const uint8_t *bytes, uint32_t size, bool may_wait) {
    (void)channel;
    if (!can_write(may_wait ? REPLY_WAIT_MS : 0))
        return false;
    return (long)write(STDOUT_FILENO, bytes, size) == (long)size;
}
