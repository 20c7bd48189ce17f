#include "../readings/machine.h"
#include "commands.h"

enum { MOST_SECONDS = 86400 };

void qp_command_accept(qp_app *app, qp_request *request) {
    qp_link *link = &app->link;
    qp_readings_state *state = qp_readings_of(&app->run);
    uint32_t seconds = qp_take_number(request, "seconds", 0, 0, MOST_SECONDS);
    uint32_t token = qp_has_field(request, "token") ? qp_take_hash(request, "token") : 0;
    if (!qp_request_valid(request))
        return;
    if (!state || !qp_machine_is_watching(state, &app->run)) {
        qp_refuse(link, "no-model",
                  "The board is not watching a machine. It does once qapla sense has collected and "
                  "learned.",
                  0);
        return;
    }
    /* A repeat must not accept an alarm that has come since. */
    if (!token || token != app->accepted.token)
        app->accepted.any = qp_machine_accept(state, &app->run, seconds);
    app->accepted.token = token;
    if (!request->id) {
        qp_say(link, app->accepted.any ? "Accepted.\n" : "There is no alarm to accept.\n");
        return;
    }
    qp_begin_ok(link);
    qp_put_number(link, "accepted", app->accepted.any);
    qp_send(link);
}
