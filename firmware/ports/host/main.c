#define _POSIX_C_SOURCE 200809L

#include "../../app/app.h"
#include "cores.h"
#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "usage: board FOLDER [--wait] [--firmware HEX] [--ram BYTES] [--flash BYTES]\n"
    "Speaks docs/protocol.md on standard input and output, until the input ends.\n";

static qp_board board = {.kind = "virtual",
                         .profile = "",
                         .firmware = "",
                         .reset_cause = "power-on",
                         .channels = 1,
                         .block_write_us = 50,
                         .cycles_per_us = 1000};

static uint64_t started_ns;

const qp_board *qp_port_board(void) {
    return &board;
}

qp_runner qp_port_runner(const qp_model *model) {
    return qp_host_runner(model, 0);
}

void qp_port_show(const uint8_t *frame) {
    (void)frame;
}

uint32_t qp_port_button(void) {
    return 0;
}

uint32_t qp_port_milliseconds(void) {
    return (uint32_t)((qp_host_nanoseconds() - started_ns) / 1000000);
}

uint32_t qp_port_microseconds(void) {
    return (uint32_t)(qp_host_nanoseconds() / 1000);
}

uint32_t qp_port_cycles(void) {
    return qp_host_clock();
}

void qp_port_instructions(qp_instructions *executed) {
    *executed = (qp_instructions){0};
}

static bool take_option(const char *name, const char *value) {
    if (!strcmp(name, "--firmware")) {
        board.firmware = value;
        return strlen(value) <= 64 && !value[strspn(value, "0123456789abcdef")];
    }
    char *end;
    unsigned long long bytes = strtoull(value, &end, 10);
    if (end == value || *end || bytes > UINT32_MAX)
        return false;
    if (!strcmp(name, "--ram"))
        qp_host_limit_ram((uint32_t)bytes);
    else if (!strcmp(name, "--flash"))
        qp_host_limit_flash((uint32_t)bytes);
    else
        return false;
    return true;
}

int main(int count, char **arguments) {
    bool understood = count >= 2;
    for (int i = 2; understood && i < count; i++) {
        const char *name = arguments[i];
        if (!strcmp(name, "--wait"))
            board.waits_for_host = true;
        else
            understood = ++i < count && take_option(name, arguments[i]);
    }
    if (!understood) {
        fputs(usage, stderr);
        return 2;
    }
    if (chdir(arguments[1])) {
        perror(arguments[1]);
        return 1;
    }
    started_ns = qp_host_nanoseconds();
    qp_host_serial_start();
    static qp_app app;
    qp_app_start(&app);
    while (!qp_host_input_has_ended())
        qp_app_poll(&app);
    qp_app_stop(&app);
    _Exit(0); /* the second core's thread never ends */
}
