#include "../base/clock.h"
#include "../boot.h"
#include "../port.h"
#include "../run/memory.h"
#include "../run/notices.h"
#include "../run/training.h"
#include "../storage/history.h"
#include "commands.h"

static uint32_t count_parameters(void) {
    const qp_model *model = &qp_exported_model;
    uint32_t count = 0;
    for (int i = 0; i < model->tensor_count; i++)
        count += (uint32_t)(model->tensors[i].rows * model->tensors[i].columns);
    return count;
}

static void send_board(void) {
    const qp_board *board = qp_port_board();
    qp_begin_reply("board");
    qp_put_number("protocol", QP_PROTOCOL);
    qp_put_word("kind", board->kind);
    qp_put_word("profile", board->profile);
    qp_put_word("firmware", board->firmware);
    qp_put_hash("layout", qp_layout_hash());
    qp_put_hash("recipe", qp_recipe_hash());
    qp_put_number("parameters", count_parameters());
    qp_put_number("symbols", (uint32_t)qp_exported_model.symbols);
    qp_put_hash("builtin_text", qp_image_builtin_hash());
    qp_put_number("boots", qp_boot.count);
    qp_put_word("reset", board->reset_cause);
    qp_put_number("uptime_s", qp_now_ms() / 1000);
    qp_put_number("display", board->has_display);
    qp_send();
}

static void send_selftest(void) {
    static const char *const kernels[] = {"portable", "assembly", "fallback"};
    static const char *const answers[] = {"skipped", "passed", "failed"};
    qp_begin_reply("selftest");
    qp_put_number("passed", qp_boot_passed());
    qp_put_number("fused", qp_boot.selftest.fused);
    qp_put_word("kernels", kernels[qp_boot.selftest.kernels]);
    qp_put_word("known_answer", answers[qp_boot.known_answer]);
    qp_send();
}

static void send_memory(void) {
    static const char *const states[] = {"unmountable", "ready", "formatted", "full", "failing"};
    qp_begin_reply("memory");
    qp_put_number("memory_bytes", qp_memory_bytes());
    qp_put_number("missing_bytes", qp_memory_missing_bytes());
    qp_put_number("free_internal", qp_port_free_bytes(QP_RAM_INTERNAL));
    qp_put_number("free_external", qp_port_free_bytes(QP_RAM_EXTERNAL));
    qp_put_word("storage", states[qp_store_health()]);
    qp_send();
}

static void put_record(const qp_run_record *record) {
    qp_put_hash("layout", record->identity.layout);
    qp_put_hash("recipe", record->settings.recipe);
    qp_put_hash("text", record->identity.text);
    qp_put_hash("settings", record->identity.settings);
    qp_put_word("origin", record->flags & QP_SELF_STARTED ? "board" : "host");
    qp_put_number("pulled", !!(record->flags & QP_PULLED));
    qp_put_number("continued", !!(record->flags & QP_CONTINUED));
    qp_put_number("steps", record->settings.values.steps);
}

static void put_progress(const qp_ledger *ledger) {
    static const char *const recoveries[] = {"none", "older-checkpoint", "restarted"};
    bool live = qp_run.is_loaded;
    qp_put_number("step", ledger->common.step);
    qp_put_float("loss", ledger->smoothed_loss);
    qp_put_number("step_us", ledger->step_us);
    qp_put_number("elapsed_ms", ledger->elapsed_ms);
    qp_put_number("seconds_left", qp_training_seconds_left());
    qp_put_number("resumed_from_step", ledger->resumed_from_step);
    qp_put_number("checkpoint_step", qp_run.saved.step);
    qp_put_word("recovery", recoveries[qp_run.recovery]);
    qp_put_number("history_bytes", live ? qp_history_bytes() : ledger->history.bytes);
    qp_put_number("lost_rows", live ? qp_history_lost_rows() : ledger->history.lost_rows);
}

static void send_run(void) {
    qp_begin_reply("run");
    qp_put_word("state", qp_state_name());
    qp_put_hash("run", qp_run.record.token);
    qp_put_number("replaceable", qp_run_is_replaceable());
    if (qp_run_has_record()) {
        put_record(&qp_run.record);
        put_progress(&qp_run.ledger);
    }
    qp_send();
}

static void send_settings(void) {
    qp_run_record record = qp_run.record;
    if (!qp_run_has_record())
        qp_record_init(&record);
    qp_begin_reply("settings");
    qp_put_number("seed", record.settings.values.seed);
    qp_put_number("steps", record.settings.values.steps);
    qp_put_float("learning_rate", record.settings.values.learning_rate);
    qp_put_float("muon_rate", record.settings.values.muon_rate);
    qp_put_number("checkpoint_every", record.checkpoint_every);
    qp_put_number("samples", record.samples);
    qp_send();
}

static void send_result(const qp_ledger *ledger) {
    qp_begin_reply("result");
    qp_put_number("best_step", ledger->best_step);
    qp_put_float("val_bpc", ledger->best_bpc);
    if (ledger->stage != QP_STAGE_TRAINING)
        qp_put_float("test_bpc", ledger->test_bpc);
    if (ledger->diverged_step)
        qp_put_number("diverged_step", ledger->diverged_step);
    qp_send();
}

static void send_instructions(const qp_instruction_totals *totals) {
    qp_begin_reply("instructions");
    qp_put_number("training", totals->training);
    qp_put_number("evaluation", totals->evaluation);
    qp_put_number("sampling", totals->sampling);
    qp_put_number("busier_core", totals->busier_core);
    qp_send();
}

void qp_command_status(qp_request *request) {
    if (!qp_request_sound(request))
        return;
    send_board();
    send_selftest();
    send_memory();
    send_run();
    send_settings();
    if (qp_run_has_model())
        send_result(&qp_run.ledger);
    if (qp_port_board()->counts_instructions)
        send_instructions(&qp_run.ledger.instructions);
    qp_notices_reply();
    qp_begin_ok();
    qp_send();
}
