#include "commands.h"

#include "../port.h"
#include "../run/detour.h"
#include "../wire/receiver.h"

/* So that a flood of requests slows training but cannot stop it. */
enum { MOST_REQUESTS_A_TURN = 8 };

static const struct {
    const char *name;
    void (*run)(qp_request *request);
    bool ends_probe;
} commands[] = {
    {"status", qp_command_status, false}, {"start", qp_command_start, true},
    {"pulled", qp_command_pulled, true},  {"erase", qp_command_erase, true},
    {"read", qp_command_read, false},     {"generate", qp_command_generate, true},
    {"upload", qp_command_upload, false}, {"put", qp_command_put, false},
    {"probe", qp_command_probe, false},   {"bench", qp_command_bench, true},
};

static void dispatch(qp_request *request) {
    if (request->fault && !qp_request_sound(request))
        return;
    for (uint32_t i = 0; i < QP_COUNT_OF(commands); i++) {
        if (!qp_same_string(request->command, commands[i].name))
            continue;
        if (commands[i].ends_probe)
            qp_detour_end();
        commands[i].run(request);
        return;
    }
    qp_refuse("bad-request", "This firmware has no such command.", 0);
}

bool qp_commands_serve(void) {
    bool any = false;
    qp_request request;
    for (uint32_t channel = 0; channel < qp_port_board()->channels; channel++) {
        for (int i = 0; i < MOST_REQUESTS_A_TURN && qp_receive(&request, channel); i++) {
            dispatch(&request);
            qp_port_breathe();
            any = true;
        }
    }
    return any;
}
