/* The xtensa board: the firmware under QEMU, with standard input and output as its serial line. */
#include <stddef.h>

#include "../../app/app.h"
#include "meter.h"
#include "runtime/semihosting.h"

enum { ALIGNMENT = 16 };

extern unsigned char free_memory_start[], free_memory_end[]; /* from link.ld */
static unsigned char *next_free = free_memory_start;
static bool input_has_ended; /* whoever started this board has stopped it, or is gone */

static qp_board board = {
    .kind = "xtensa",
    .profile = "",
    .reset_cause = "power-on",
    .channels = 1,
    .counts_instructions = true,
    .waits_for_host = true,
};

const qp_board *qp_port_board(void) {
    return &board;
}

void qp_port_show(const uint8_t *frame) {
    (void)frame;
}

uint32_t qp_port_button(void) {
    return 0;
}

uint32_t qp_port_free_bytes(qp_ram kind) {
    (void)kind;
    return (uint32_t)((uintptr_t)free_memory_end - (uintptr_t)next_free);
}

void *qp_port_allocate(qp_ram kind, uint32_t bytes) {
    if (bytes > qp_port_free_bytes(kind))
        return NULL;
    void *memory = next_free;
    next_free += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memory;
}

void qp_port_release(void *memory) {
    if (memory)
        next_free = memory;
}

void qp_port_idle(uint32_t milliseconds) {
    if (!semihosting_wait(SEMIHOSTING_INPUT, milliseconds))
        meter_slept(milliseconds);
}

uint32_t qp_port_serial_read(uint32_t channel, uint8_t *bytes, uint32_t capacity) {
    (void)channel;
    if (capacity == 0 || !semihosting_wait(SEMIHOSTING_INPUT, 0))
        return 0;
    /* QEMU reads a page at a time, and would wait for more input after filling the first. */
    uint32_t left_in_page = SEMIHOSTING_PAGE - (uintptr_t)bytes % SEMIHOSTING_PAGE;
    uint32_t size = capacity < left_in_page ? capacity : left_in_page;
    int count = semihosting_read(SEMIHOSTING_INPUT, bytes, size);
    input_has_ended = count == 0;
    return count < 0 ? 0 : (uint32_t)count;
}

bool qp_port_serial_write(uint32_t channel, const uint8_t *bytes, uint32_t size, bool may_wait) {
    (void)channel;
    (void)may_wait; /* the other end of the pipe is always drained */
    return semihosting_write(SEMIHOSTING_OUTPUT, bytes, size);
}

int main(void) {
    board.firmware = semihosting_argument();
    static qp_app app;
    qp_app_start(&app);
    while (!input_has_ended)
        qp_app_poll(&app);
    qp_app_stop(&app);
    semihosting_exit(0);
}
