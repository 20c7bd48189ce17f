#include "../readings/field.h"
#include "../readings/lesson.h"
#include "../readings/machine.h"
#include "commands.h"

enum { MOST_SECONDS = 86400 };

void qp_command_accept(qp_app *app, qp_request *request) {
    qp_link *link = &app->link;
    qp_readings_state *state = qp_readings_of(&app->run);
    uint32_t seconds = qp_take_number(request, "seconds", 0, 0, MOST_SECONDS);
    uint32_t token = qp_has_field(request, "token") ? qp_take_hash(request, "token") : 0;
    bool has_level = qp_has_field(request, "dry_at");
    float dry_at = qp_take_float(request, "dry_at", 0.0f);
    if (!qp_request_valid(request))
        return;
    if (!state || !qp_learner_is_watching(state, &app->run)) {
        qp_refuse(
            link, "no-model",
            "The board is not watching its sensor. It does once qapla sense has collected and "
            "learned.",
            0);
        return;
    }
    if (has_level != qp_is_soil(state) || (has_level && seconds)) {
        qp_refuse(
            link, "bad-request",
            has_level && !qp_is_soil(state)
                ? "The board watches a machine, which has no level at which it is dry."
                : "The board watches a field, so it accepts only the level at which that is dry.",
            0);
        return;
    }
    if (has_level) {
        qp_field_set_level(state, &app->run, dry_at);
        app->accepted.any = true;
    }
    /* A repeat must not accept an alarm that has come since. */
    else if (!token || token != app->accepted.token)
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
