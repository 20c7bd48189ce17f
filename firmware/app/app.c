/* The application's main loop: commands first, then one short piece of whatever there is to do. */
#include "app.h"

#include "commands/commands.h"
#include "commands/dispatch.h"
#include "display.h"
#include "notices.h"
#include "readings/machine.h"
#include "run/lifecycle.h"
#include "run/training.h"

enum { IDLE_MS = 100 };

static const qp_task *const tasks[] = {&qp_text_task, &qp_readings_task, NULL};

void qp_app_start(qp_app *app) {
    qp_link *link = &app->link;
    app->store.link = app->run.link = &app->link;
    app->run.store = app->run.history.store = &app->store;
    app->run.tasks = tasks;
    app->run.task_state = &app->task_state;
    qp_link_reset_busy(link);
    app->boots = qp_store_start(&app->store);

    qp_begin_event(link, "boot");
    qp_put_number(link, "protocol", QP_PROTOCOL);
    qp_put_word(link, "kind", qp_port_board()->kind);
    qp_put_number(link, "boots", app->boots);
    qp_put_word(link, "reset", qp_port_board()->reset_cause);
    qp_send(link);
    qp_run_boot(&app->run);
}

static bool collect(qp_app *app) {
    qp_content image;
    bool is_idle = app->run.task->collect(&app->run);
    if (app->run.task->list_collected(&app->run, &image)) {
        qp_upload_forget(app);
        qp_run_use_collected(&app->run, &image);
    }
    return !is_idle;
}

/* Returns false if there is nothing to do. */
static bool work(qp_app *app) {
    if (qp_upload_is_flowing(app))
        return false;
    switch (app->run.state) {
    case QP_COLLECTING:
        return collect(app);
    case QP_TRAINING:
        qp_training_advance(&app->run);
        return true;
    case QP_PROBING:
        return qp_probe_advance(app);
    case QP_FINISHED:
    case QP_DIVERGED:
        return !app->run.task->serve(&app->run);
    default:
        return false;
    }
}

void qp_app_poll(qp_app *app) {
    qp_port_feed_watchdog();
    qp_link_reset_busy(&app->link);
    bool served = qp_commands_serve(app);
    uint32_t pressed_ms = qp_port_button(); /* taken in every state, or it would wait its turn */
    if (pressed_ms && qp_readings_of(&app->run))
        qp_machine_press(qp_readings_of(&app->run), &app->run, pressed_ms);
    qp_notices_announce(app);
    qp_display_refresh(app);
    if (!work(app) && !served)
        qp_port_idle(IDLE_MS);
}

void qp_app_stop(qp_app *app) {
    qp_training_stop(&app->run);
}
