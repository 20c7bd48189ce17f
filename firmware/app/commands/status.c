#include "../notices.h"
#include "../readings/node_files.h"
#include "../run/lifecycle.h"
#include "../run/training.h"
#include "commands.h"

static const qp_model no_model;

static void send_board(qp_app *app) {
    qp_link *link = &app->link;
    const qp_board *board = qp_port_board();
    const qp_model *model = app->run.model ? app->run.model : &no_model;
    qp_begin_reply(link, "board");
    qp_put_number(link, "protocol", QP_PROTOCOL);
    qp_put_word(link, "kind", board->kind);
    qp_put_word(link, "profile", board->profile);
    qp_put_word(link, "firmware", board->firmware);
    qp_put_hash(link, "model", app->run.model_hash);
    qp_put_hash(link, "layout", model->layout_hash);
    qp_put_hash(link, "recipe", model->recipe_hash);
    qp_put_number(link, "parameters", (uint32_t)model->parameters);
    qp_put_number(link, "symbols", (uint32_t)model->symbols);
    qp_put_hash(link, "builtin_model", qp_input_builtin(QP_MODEL).hash);
    qp_put_hash(link, "builtin_text", qp_input_builtin(QP_DATA).hash);
    qp_put_number(link, "boots", app->boots);
    qp_put_word(link, "reset", board->reset_cause);
    qp_put_number(link, "uptime_s", qp_port_milliseconds() / 1000);
    qp_put_number(link, "display", board->has_display);
    if (board->wiring)
        qp_put_word(link, "wiring", board->wiring);
    qp_send(link);
}

static void send_selftest(qp_app *app) {
    qp_link *link = &app->link;
    static const char *const kernels[] = {"portable", "assembly", "fallback"};
    static const char *const answers[] = {"skipped", "passed", "failed"};
    qp_begin_reply(link, "selftest");
    qp_put_number(link, "passed", qp_selftest_passed(&app->run.selftest));
    qp_put_number(link, "fused", app->run.selftest.fused);
    qp_put_word(link, "kernels", kernels[app->run.selftest.kernels]);
    qp_put_number(link, "wide_loads", app->run.selftest.wide_loads);
    qp_put_word(link, "int8_kernels", kernels[app->run.selftest.int8_kernels]);
    qp_put_word(link, "known_answer", answers[app->run.selftest.known_answer]);
    qp_send(link);
}

static void send_memory(qp_run *run) {
    qp_link *link = run->link;
    static const char *const states[] = {"unmountable", "ready", "formatted", "full", "failing"};
    qp_begin_reply(link, "memory");
    qp_put_number(link, "memory_bytes", qp_memory_used(&run->memory));
    qp_put_number(link, "missing_bytes", run->memory.missing_bytes);
    qp_put_number(link, "free_internal", qp_port_free_bytes(QP_RAM_INTERNAL));
    qp_put_number(link, "free_external", qp_port_free_bytes(QP_RAM_EXTERNAL));
    qp_put_word(link, "storage", states[run->store->health]);
    qp_send(link);
}

static void put_record(qp_link *link, const qp_run_record *record) {
    qp_put_hash(link, "layout", record->identity.layout);
    qp_put_hash(link, "recipe", record->settings.recipe);
    qp_put_hash(link, "text", record->identity.data);
    qp_put_hash(link, "settings", record->identity.settings);
    qp_put_word(link, "origin", record->flags & QP_SELF_STARTED ? "board" : "host");
    qp_put_number(link, "pulled", !!(record->flags & QP_PULLED));
    qp_put_number(link, "continued", !!(record->flags & QP_CONTINUED));
    qp_put_number(link, "steps", record->settings.values.steps);
}

static void put_progress(qp_run *run, const qp_ledger *ledger) {
    qp_link *link = run->link;
    static const char *const recoveries[] = {"none", "older-checkpoint", "restarted"};
    bool live = run->is_loaded;
    qp_put_number(link, "step", ledger->common.step);
    qp_put_float(link, "loss", ledger->smoothed_loss);
    qp_put_number(link, "step_us", ledger->step_us);
    qp_put_number(link, "elapsed_ms", ledger->elapsed_ms);
    qp_put_number(link, "seconds_left", qp_training_seconds_left(run));
    qp_put_number(link, "resumed_from_step", ledger->resumed_from_step);
    qp_put_number(link, "checkpoint_step", run->saved.step);
    qp_put_word(link, "recovery", recoveries[run->recovery]);
    qp_put_number(link, "history_bytes",
                  live ? qp_history_bytes(&run->history) : ledger->history.bytes);
    qp_put_number(link, "lost_rows",
                  live ? run->history.stored.lost_rows : ledger->history.lost_rows);
}

static void send_run(qp_run *run) {
    qp_link *link = run->link;
    qp_begin_reply(link, "run");
    qp_put_word(link, "state", qp_state_name(run));
    qp_put_hash(link, "run", run->record.token);
    qp_put_number(link, "replaceable", qp_run_is_replaceable(run));
    if (qp_run_has_record(run)) {
        put_record(link, &run->record);
        qp_put_number(link, "lacks_model", run->lacks_model);
        uint32_t taught = qp_node_file_crc(run);
        if (taught)
            qp_put_hash(link, "taught", taught);
        put_progress(run, &run->ledger);
    }
    qp_send(link);
}

static void send_settings(qp_run *run) {
    qp_link *link = run->link;
    qp_run_record record = run->record;
    if (!qp_run_has_record(run))
        qp_record_init(&record, run->model ? run->model : &no_model);
    qp_begin_reply(link, "settings");
    qp_put_number(link, "seed", record.settings.values.seed);
    qp_put_number(link, "steps", record.settings.values.steps);
    qp_put_float(link, "learning_rate", record.settings.values.learning_rate);
    qp_put_float(link, "muon_rate", record.settings.values.muon_rate);
    qp_put_number(link, "checkpoint_every", record.checkpoint_every);
    qp_put_number(link, "samples", record.samples);
    if (record.flags & QP_CONTINUED)
        qp_put_hash(link, "weights", record.identity.parent);
    qp_send(link);
}

static void send_result(qp_link *link, const qp_ledger *ledger) {
    qp_begin_reply(link, "result");
    qp_put_number(link, "best_step", ledger->best_step);
    qp_put_float(link, "val_bpc", ledger->best_bpc);
    if (ledger->stage != QP_STAGE_TRAINING)
        qp_put_float(link, "test_bpc", ledger->test_bpc);
    if (ledger->diverged_step)
        qp_put_number(link, "diverged_step", ledger->diverged_step);
    qp_send(link);
}

static void send_instructions(qp_link *link, const qp_run *run) {
    const qp_instruction_totals *totals = &run->ledger.instructions;
    qp_begin_reply(link, "instructions");
    qp_put_number(link, "training", totals->training);
    qp_put_number(link, "evaluation", totals->evaluation);
    qp_put_number(link, "sampling", totals->sampling);
    qp_put_number(link, "busier_core", totals->busier_core);
    qp_put_number(link, "loading", run->loading.busier_core);
    qp_send(link);
}

static void send_sensor(qp_link *link, const qp_readings_state *state, const qp_run *run) {
    static const char *const faults[] = {"none", "missing", "clipping", "stuck"};
    static const char *const stages[] = {"learning", "learning", "learning", "ready", "failed"};
    qp_begin_reply(link, "sensor");
    qp_put_number(link, "live", run->is_live);
    qp_put_word(link, "fault", faults[state->fault]);
    if (run->state == QP_COLLECTING) {
        qp_put_number(link, "frames", state->lesson->count);
        qp_put_number(link, "wanted", state->header.recording.count);
    }
    const qp_learner *machine = qp_is_soil(state) ? NULL : &state->learner;
    if (machine && machine->stage == QP_NODE_WATCH) {
        qp_put_float(link, "threshold", 1.0f);
        qp_put_number(link, "states", qp_node_states(&machine->node));
        qp_put_float(link, "vote", qp_node_vote(&machine->node));
        qp_put_number(link, "teaching", machine->node.is_being_taught);
        qp_put_number(link, "in_event", machine->node.event.is_under_way);
    }
    if (machine) {
        qp_put_word(link, "node", stages[machine->stage]);
        qp_put_number(link, "events", state->sent.events);
    }
    if (!machine && qp_is_finite(state->learner.node.soil.dry_at))
        qp_put_float(link, "dry_at", state->learner.node.soil.dry_at);
    if (state->field.scale.dry_mv != state->field.scale.wet_mv) {
        qp_put_number(link, "dry_mv", (uint32_t)state->field.scale.dry_mv);
        qp_put_number(link, "wet_mv", (uint32_t)state->field.scale.wet_mv);
    }
    qp_put_number(link, "verdicts", state->sent.verdicts);
    qp_put_number(link, "alarms", state->sent.alarms);
    qp_put_text(link, "text", run->caption);
    if (state->sent.packets)
        qp_put_bytes(link, "packet", state->sent.latest, state->sent.latest_bytes);
    qp_send(link);
}

void qp_command_status(qp_app *app, qp_request *request) {
    qp_run *run = &app->run;
    qp_link *link = &app->link;
    if (!qp_request_valid(request))
        return;
    send_board(app);
    send_selftest(app);
    send_memory(run);
    send_run(run);
    send_settings(run);
    if (qp_run_has_best(run))
        send_result(link, &run->ledger);
    if (qp_readings_of(run))
        send_sensor(link, qp_readings_of(run), run);
    if (qp_port_board()->counts_instructions)
        send_instructions(link, run);
    qp_notices_reply(app);
    qp_begin_ok(link);
    qp_send(link);
}
