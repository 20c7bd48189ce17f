/* A port that a test steps through: the chip's storage code on simulated flash, with a simulated
 * clock. Orders come on standard input, one a line, and each is answered by what the board sent
 * meanwhile and a line "# operations milliseconds watchdog-gap frames-shown". */
#include "app/app.h"
#include "flash.h"
#include "ports/host/host.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The radio: each packet is shown in hex, after a $. */
static void print_packet(const uint8_t *bytes, uint32_t size) {
    printf("$");
    for (uint32_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    printf("\n");
}

static qp_board board = {.kind = "virtual",
                         .profile = "",
                         .reset_cause = "power-on",
                         .channels = QP_PORT_CHANNELS,
                         .block_write_us = 70000,
                         .has_display = true,
                         .on_packet = print_packet};

static qp_app app;
static uint64_t other_microseconds, fed_at_us, longest_unfed_us;
static uint32_t poll_us = 1000, frames_shown, pressed_ms;
static bool has_idled, is_deaf;

static struct {
    uint8_t bytes[1 << 16];
    uint32_t start, end;
} inputs[QP_PORT_CHANNELS];

static uint64_t now_us(void) {
    return flash_microseconds + other_microseconds;
}

const qp_board *qp_port_board(void) {
    return &board;
}

qp_runner qp_port_runner(const qp_model *model) {
    (void)model;
    return NULL;
}

void qp_port_feed_watchdog(void) {
    if (now_us() - fed_at_us > longest_unfed_us)
        longest_unfed_us = now_us() - fed_at_us;
    fed_at_us = now_us();
}

void qp_port_idle(uint32_t milliseconds) {
    other_microseconds += milliseconds * 1000;
    has_idled = true;
}

void qp_port_show(const uint8_t *frame) {
    (void)frame;
    frames_shown++;
}

uint32_t qp_port_button(void) {
    uint32_t milliseconds = pressed_ms;
    pressed_ms = 0;
    return milliseconds;
}

uint32_t qp_port_milliseconds(void) {
    return (uint32_t)(now_us() / 1000);
}

uint32_t qp_port_microseconds(void) {
    return (uint32_t)now_us();
}

uint32_t qp_port_cycles(void) {
    static uint32_t ticks;
    return ticks++;
}

void qp_port_instructions(qp_instructions *executed) {
    *executed = (qp_instructions){0};
}

uint32_t qp_port_serial_read(uint32_t channel, uint8_t *bytes, uint32_t capacity) {
    uint32_t count = qp_least(capacity, inputs[channel].end - inputs[channel].start);
    memcpy(bytes, inputs[channel].bytes + inputs[channel].start, count);
    inputs[channel].start += count;
    return count;
}

/* A frame is a line by itself. What is meant for a person is shown in hex, after a ~. */
static void print_sent(uint32_t channel, const uint8_t *bytes, uint32_t size) {
    if (size > 2 && bytes[0] == '@' && (bytes[1] == '<' || bytes[1] == '!')) {
        printf("%u%.*s", channel, (int)size, (const char *)bytes);
        return;
    }
    printf("~%u", channel);
    for (uint32_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    printf("\n");
}

bool qp_port_serial_write(uint32_t channel, const uint8_t *bytes, uint32_t size, bool may_wait) {
    assert(size <= 512);
    if (is_deaf)
        other_microseconds += may_wait ? 250000 : 0;
    else
        print_sent(channel, bytes, size);
    return !is_deaf;
}

static void poll_once(void) {
    other_microseconds += poll_us;
    qp_app_poll(&app);
}

static void deliver(uint32_t channel, uint32_t size) {
    inputs[channel].start = 0;
    inputs[channel].end = (uint32_t)fread(inputs[channel].bytes, 1, size, stdin);
    while (inputs[channel].start < inputs[channel].end)
        poll_once();
    poll_once();
}

static void press(uint32_t milliseconds) {
    pressed_ms = milliseconds;
    poll_once();
}

static void obey(const char *order, uint32_t a, uint32_t b) {
    has_idled = false;
    if (!strcmp(order, "boot"))
        qp_app_start(&app);
    else if (!strcmp(order, "send"))
        deliver(a, b);
    else if (!strcmp(order, "press"))
        press(a);
    else if (!strcmp(order, "cut"))
        flash_cut_at(a, (tear)b);
    else if (!strcmp(order, "ram"))
        qp_host_limit_ram(a);
    else if (!strcmp(order, "wait"))
        board.waits_for_host = true;
    else if (!strcmp(order, "scale"))
        board.soil_scale = (qp_soil_scale){(int32_t)a, (int32_t)b};
    else if (!strcmp(order, "deaf"))
        is_deaf = a;
    else if (!strcmp(order, "pace"))
        poll_us = a;
    else if (!strcmp(order, "poll"))
        while (a--)
            poll_once();
    else if (!strcmp(order, "until")) /* step a, or rest, or b polls */
        while (!has_idled && app.run.ledger.common.step < a && b--)
            poll_once();
    else
        abort();
}

int main(int count, char **arguments) {
    assert(count == 3);
    flash_attach(arguments[1]);
    board.firmware = arguments[2];
    char line[64], order[16];
    for (uint32_t a, b; fgets(line, sizeof line, stdin);) {
        if (sscanf(line, "%15s %u %u", order, &a, &b) != 3)
            abort();
        obey(order, a, b);
        printf("# %u %u %u %u\n", flash_operations, (uint32_t)(now_us() / 1000),
               (uint32_t)(longest_unfed_us / 1000), frames_shown);
        fflush(stdout);
    }
    return 0;
}
