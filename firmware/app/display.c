#include "display.h"

#include "notices.h"
#include "run/training.h"

enum { REFRESH_MS = 1000 };

static const char *advice(const qp_run *run) {
    switch (run->state) {
    case QP_IDLE:
        return "No run. Reset to start one.";
    case QP_FOREIGN:
        return "Flash holds another run: qapla pull, or qapla erase.";
    case QP_NO_MEMORY:
        return "Too little RAM for this recipe: see qapla status.";
    default:
        return run->caption;
    }
}

const uint8_t *qp_display_frame(qp_app *app, bool afresh) {
    qp_run *run = &app->run;
    if (!afresh)
        return app->display.frame;
    qp_screen_view view = {.notice = qp_notice_for_screen(app),
                           .step = run->ledger.common.step,
                           .steps = run->is_loaded ? run->record.settings.values.steps : 0,
                           .is_continued = run->record.flags & QP_CONTINUED,
                           .loss = run->ledger.smoothed_loss,
                           .seconds_left = qp_training_seconds_left(run),
                           .curve = run->curve.losses,
                           .curve_points = run->curve.points,
                           .text = advice(run)};
    qp_screen_draw(app->display.frame, &view);
    app->display.drawn = true;
    app->display.drawn_at_ms = qp_port_milliseconds();
    return app->display.frame;
}

void qp_display_refresh(qp_app *app) {
    if (!qp_port_board()->has_display)
        return;
    if (!app->display.drawn || qp_ms_since(app->display.drawn_at_ms) >= REFRESH_MS)
        qp_port_show(qp_display_frame(app, true));
}
