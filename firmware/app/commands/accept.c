#include "../readings/machine.h"
#include "commands.h"

enum { MOST_SECONDS = 86400 };

void qp_command_accept(qp_app *app, qp_request *request) {
    qp_link *link = &app->link;
    qp_readings_state *state = qp_readings_of(&app->run);
    uint32_t seconds = qp_take_number(request, "seconds", 0, 0, MOST_SECONDS);
    if (!qp_request_valid(request))
        return;
    if (!state || !qp_machine_is_watching(state, &app->run)) {
        qp_refuse(link, "no-model", "The board is not watching a machine.", 0);
        return;
    }
    /* No refusal if there is no event, since a request may be repeated after a lost reply. */
    bool is_accepted = qp_machine_accept(state, &app->run, seconds);
    if (!request->id) {
        qp_say(link, is_accepted ? "Accepted.\n" : "There is no alarm to accept.\n");
        return;
    }
    qp_begin_ok(link);
    qp_put_number(link, "accepted", is_accepted);
    qp_send(link);
}
