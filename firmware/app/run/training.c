#include "training.h"

#include "best.h"

enum {
    SAVE_COSTS_APART = 20,
    LEAST_SAVE_GAP_MS = 5000,
    STEP_EVENT_GAP_MS = 100,
    STEPS_AVERAGED = 16,
    FLASH_BLOCK_BYTES = 4096
};

static bool is_last_step(const qp_run *run) {
    return run->ledger.common.step == run->engine.settings.steps;
}

static void begin_scoring(qp_run *run, qp_phase next, qp_split split, const float *weights) {
    qp_score_begin(&run->training.score, run->sources[split], weights);
    run->training.doing = next;
}

static bool advance_scoring(qp_run *run) {
    qp_instructions before;
    qp_port_instructions(&before);
    bool done = qp_score_advance(&run->training.score, &run->engine);
    qp_run_count_instructions(run, &before, &run->ledger.instructions.evaluation);
    return done;
}

/* A checkpoint counts on the best weights. If flash will not take those, the last one holds them.
 */
static bool write_checkpoint(qp_run *run) {
    run->ledger.history = qp_history_flush(&run->history);
    if (!qp_best_save(run)) {
        if (run->ledger.stage == QP_STAGE_TRAINING)
            return false;
        float *weights = qp_model_weights(&run->engine);
        if (run->best.held != weights)
            __builtin_memcpy(weights, run->best.held,
                             qp_region_bytes(run->model, QP_FOR_TRAINING, QP_WEIGHTS));
        run->ledger.best_is_in_ram = true;
    }
    if (!run->is_stored)
        return false;
    qp_run_store_inputs(run);
    return qp_checkpoint_save(run->store, &run->saved, &run->ledger, &run->engine);
}

static void save(qp_run *run) {
    uint32_t began_ms = qp_port_milliseconds();
    bool saved = write_checkpoint(run);
    run->training.saved_at_ms = qp_port_milliseconds();
    run->training.save_cost_ms = run->training.saved_at_ms - began_ms;
    if (!saved)
        return;
    qp_begin_event(run->link, "checkpoint");
    qp_put_number(run->link, "step", run->ledger.common.step);
    qp_put_number(run->link, "ms", run->training.save_cost_ms);
    qp_send(run->link);
}

static bool save_due(const qp_run *run) {
    uint32_t step = run->ledger.common.step, every = run->record.checkpoint_every;
    if (!step || every)
        return step && step % every == 0;
    uint32_t waited_ms = qp_ms_since(run->training.saved_at_ms);
    bool ends_soon = 2 * (run->engine.settings.steps - step) < step - run->saved.step;
    return !ends_soon && waited_ms >= LEAST_SAVE_GAP_MS &&
           waited_ms / SAVE_COSTS_APART >= run->training.save_cost_ms;
}

static void begin_test(qp_run *run, const float *weights) {
    if (run->sources[QP_TEST]->length)
        begin_scoring(run, QP_PHASE_TEST, QP_TEST, weights);
    else
        run->training.doing = QP_PHASE_CONCLUDE;
}

/* A run always ends with a model. If it has none that can be read, it falls back on the last
 * weights, or after a divergence the first. */
static void begin_ending(qp_run *run) {
    const float *weights = qp_run_has_best(run) ? qp_best_weights(run) : NULL;
    if (weights) {
        begin_test(run, weights);
        return;
    }
    if (qp_run_has_best(run))
        qp_store_check(run->store, QP_FILE_FAILED);
    if (run->ledger.diverged_step)
        qp_run_rewind(run);
    begin_scoring(run, QP_PHASE_VALIDATE_FALLBACK, QP_VALIDATION, qp_model_weights(&run->engine));
}

static void validate_fallback(qp_run *run) {
    if (!advance_scoring(run))
        return;
    qp_best_keep(run, run->engine.progress.step, qp_score_bits(&run->training.score), true);
    begin_test(run, qp_best_weights(run));
}

static void diverge(qp_run *run, uint32_t step) {
    run->ledger.diverged_step = step;
    begin_ending(run);
}

static bool report_due(const qp_run *run) {
    return run->task->report_due && run->task->report_due(run);
}

static void after_validation(qp_run *run) {
    if (is_last_step(run))
        begin_ending(run);
    else
        run->training.doing = report_due(run) ? QP_PHASE_REPORT
                              : save_due(run) ? QP_PHASE_CHECKPOINT
                                              : QP_PHASE_STEP;
}

static void report_step(qp_run *run) {
    qp_link *link = run->link;
    if (qp_ms_since(run->training.reported_at_ms) < STEP_EVENT_GAP_MS && !is_last_step(run))
        return;
    run->training.reported_at_ms = qp_port_milliseconds();
    qp_begin_event(link, "step");
    qp_put_number(link, "step", run->ledger.common.step);
    qp_put_number(link, "steps", run->engine.settings.steps);
    qp_put_float(link, "loss", run->engine.loss);
    qp_put_number(link, "seconds_left", qp_training_seconds_left(run));
    qp_send(link);
}

static void record_step(qp_run *run) {
    uint32_t step = run->ledger.common.step = run->engine.progress.step;
    run->ledger.cursor = run->engine.progress.cursor;
    float change = run->engine.loss - run->ledger.smoothed_loss;
    run->ledger.smoothed_loss += step == 1 ? change : change * 0.125f;
    uint32_t averaged = qp_least(step, STEPS_AVERAGED);
    run->ledger.step_us += run->training.step_us / averaged - run->ledger.step_us / averaged;
    run->training.step_us = 0;
    if (qp_history_keeps(step, run->engine.settings.steps)) {
        qp_history_add(&run->history, QP_ROW_LOSS, step, qp_bits_of(run->engine.loss));
        qp_run_plot_loss(run, step, run->engine.loss);
    }
    report_step(run);
}

static void advance_step(qp_run *run) {
    qp_best_unload(run);
    uint32_t began_us = qp_port_microseconds();
    qp_instructions before;
    qp_port_instructions(&before);
    bool batch_done = qp_advance(&run->engine);
    bool updated = batch_done && qp_update(&run->engine) == QP_OK;
    qp_run_count_instructions(run, &before, &run->ledger.instructions.training);
    run->training.step_us += qp_port_microseconds() - began_us;

    if (updated) {
        record_step(run);
        if (qp_evaluation_due(&run->engine))
            begin_scoring(run, QP_PHASE_VALIDATE, QP_VALIDATION, qp_model_weights(&run->engine));
        else
            after_validation(run);
    } else if (batch_done) {
        diverge(run, run->ledger.common.step + 1);
    }
}

static void validate(qp_run *run) {
    if (!advance_scoring(run))
        return;
    uint32_t step = run->ledger.common.step;
    float bpc = qp_score_bits(&run->training.score);
    if (!qp_is_finite(bpc)) {
        diverge(run, step);
        return;
    }
    qp_history_add(&run->history, QP_ROW_VALIDATION, step, qp_bits_of(bpc));
    qp_history_add(&run->history, QP_ROW_TIME, step, run->ledger.elapsed_ms);
    if (bpc < run->ledger.best_bpc)
        qp_best_keep(run, step, bpc, is_last_step(run));
    qp_begin_event(run->link, "validation");
    qp_put_number(run->link, "step", step);
    qp_put_float(run->link, "val_bpc", bpc);
    qp_put_number(run->link, "best_step", run->ledger.best_step);
    qp_send(run->link);
    after_validation(run);
}

static void conclude(qp_run *run) {
    if (!run->task->conclude(run))
        return;
    run->ledger.stage = run->ledger.diverged_step ? QP_STAGE_DIVERGED : QP_STAGE_FINISHED;
    save(run);
    run->state = run->ledger.diverged_step ? QP_DIVERGED : QP_FINISHED;
}

static void begin(qp_run *run) {
    bool reports_first = !run->ledger.common.step && report_due(run);
    run->training.doing = reports_first ? QP_PHASE_REPORT : QP_PHASE_STEP;
    run->training.saved_at_ms = qp_port_milliseconds();
    uint32_t blocks = qp_checkpoint_bytes(run->model) / FLASH_BLOCK_BYTES + 1;
    run->training.save_cost_ms = blocks * qp_port_board()->block_write_us / 1000;
}

static void do_one_piece(qp_run *run) {
    switch (run->training.doing) {
    case QP_PHASE_BEGIN:
        begin(run);
        break;
    case QP_PHASE_STEP:
        advance_step(run);
        break;
    case QP_PHASE_VALIDATE:
        validate(run);
        break;
    case QP_PHASE_REPORT:
        if (run->task->report(run))
            run->training.doing = save_due(run) ? QP_PHASE_CHECKPOINT : QP_PHASE_STEP;
        break;
    case QP_PHASE_CHECKPOINT:
        save(run);
        run->training.doing = QP_PHASE_STEP;
        break;
    case QP_PHASE_VALIDATE_FALLBACK:
        validate_fallback(run);
        break;
    case QP_PHASE_TEST:
        if (!advance_scoring(run))
            break;
        run->ledger.test_bpc = qp_score_bits(&run->training.score);
        run->training.doing = QP_PHASE_CONCLUDE;
        break;
    case QP_PHASE_CONCLUDE:
        conclude(run);
        break;
    }
}

void qp_training_advance(qp_run *run) {
    uint32_t began_us = qp_port_microseconds();
    do_one_piece(run);
    /* The final checkpoint has the last word, so that a reset changes no result. */
    if (run->state != QP_TRAINING)
        return;
    run->training.uncounted_us += qp_port_microseconds() - began_us;
    run->ledger.elapsed_ms += run->training.uncounted_us / 1000;
    run->training.uncounted_us %= 1000;
}

static bool is_between_steps(const qp_run *run) {
    return run->training.doing == QP_PHASE_STEP || run->training.doing == QP_PHASE_CHECKPOINT;
}

void qp_training_save_early(qp_run *run) {
    if (is_between_steps(run) && run->ledger.common.step > run->saved.step)
        save(run);
}

/* An evaluation is not worth waiting for once it takes longer than the work that would be lost. */
void qp_training_stop(qp_run *run) {
    uint32_t began_ms = qp_port_milliseconds();
    uint32_t patience_ms = LEAST_SAVE_GAP_MS + qp_ms_since(run->training.saved_at_ms);
    uint32_t step = run->ledger.common.step + (run->training.doing == QP_PHASE_STEP);
    while (run->state == QP_TRAINING && qp_ms_since(began_ms) < patience_ms &&
           (run->ledger.common.step < step || !is_between_steps(run)))
        qp_training_advance(run);
    if (run->state == QP_TRAINING)
        qp_training_save_early(run);
}

uint32_t qp_training_seconds_left(const qp_run *run) {
    if (!run->is_loaded || run->ledger.stage != QP_STAGE_TRAINING)
        return 0;
    int32_t steps_left = (int32_t)(run->record.settings.values.steps - run->ledger.common.step);
    float seconds =
        (float)steps_left * (float)(int32_t)qp_least(run->ledger.step_us, INT32_MAX) * 1e-6f;
    return seconds < 2e9f ? (uint32_t)(int32_t)(seconds + 0.5f) : INT32_MAX;
}
