#include "training.h"

#include "../base/clock.h"
#include "../storage/history.h"
#include "../wire/line.h"
#include "best.h"
#include "display.h"
#include "meter.h"
#include "samples.h"

enum {
    SAVE_COSTS_APART = 20,
    LEAST_SAVE_GAP_MS = 5000,
    STEP_EVENT_GAP_MS = 100,
    STEPS_AVERAGED = 16,
    FLASH_BLOCK_BYTES = 4096
};

/* A step is followed by whichever of the next three are due. Checkpoints come last, so a resumed
 * run always goes on with a step. */
typedef enum {
    STEP,
    VALIDATE,
    STAGE_SAMPLE,
    CHECKPOINT,
    VALIDATE_STAND_IN,
    TEST,
    FINAL_SAMPLES
} phase;

static struct {
    phase doing;
    qp_score score;
    uint32_t samples_done, step_us, uncounted_us;
    uint32_t saved_at_ms, save_cost_ms, reported_at_ms;
} work;

static qp_ledger *const ledger = &qp_run.ledger;
static qp_trainer *const trainer = &qp_run.trainer;

static bool is_last_step(void) {
    return ledger->common.step == trainer->settings.steps;
}

static void begin_scoring(phase next, qp_split split, const float *weights) {
    qp_score_begin(&work.score, &qp_run.corpus.texts[split], weights);
    work.doing = next;
}

static bool advance_scoring(void) {
    qp_instructions meter;
    qp_meter_start(&meter);
    bool done = qp_score_advance(&work.score, trainer);
    qp_meter_stop(&meter, &ledger->instructions, QP_FOR_EVALUATION);
    return done;
}

static void save(void) {
    uint32_t began_ms = qp_now_ms();
    bool saved = qp_run_save();
    work.saved_at_ms = qp_now_ms();
    work.save_cost_ms = work.saved_at_ms - began_ms;
    if (!saved)
        return;
    qp_begin_event("checkpoint");
    qp_put_number("step", ledger->common.step);
    qp_put_number("ms", work.save_cost_ms);
    qp_send();
}

static bool save_due(void) {
    uint32_t every = qp_run.record.checkpoint_every, waited_ms = qp_ms_since(work.saved_at_ms);
    if (!ledger->common.step)
        return false;
    if (every)
        return ledger->common.step % every == 0;
    return waited_ms >= LEAST_SAVE_GAP_MS && waited_ms / SAVE_COSTS_APART >= work.save_cost_ms;
}

/* A run always ends with a model. If it has none that can be read, the last weights stand in, or
 * after a divergence the first. */
static void begin_ending(void) {
    const float *weights = qp_run_has_model() ? qp_best_weights() : NULL;
    if (weights) {
        begin_scoring(TEST, QP_TEST, weights);
        return;
    }
    if (qp_run_has_model())
        qp_store_check(QP_FILE_FAILED);
    if (ledger->diverged_step)
        qp_run_rewind();
    begin_scoring(VALIDATE_STAND_IN, QP_VALIDATION, qp_model_weights(trainer));
}

static void validate_stand_in(void) {
    if (!advance_scoring())
        return;
    qp_best_keep(trainer->progress.step, qp_score_bits(&work.score), true);
    if (!qp_best_weights())
        ledger->best_is_in_ram = true;
    begin_scoring(TEST, QP_TEST, qp_best_weights());
}

static void diverge(uint32_t step) {
    ledger->diverged_step = step;
    begin_ending();
}

static void after_validation(void) {
    if (is_last_step())
        begin_ending();
    else
        work.doing = qp_samples_stage_due() ? STAGE_SAMPLE : save_due() ? CHECKPOINT : STEP;
}

static void report_step(void) {
    if (qp_ms_since(work.reported_at_ms) < STEP_EVENT_GAP_MS && !is_last_step())
        return;
    work.reported_at_ms = qp_now_ms();
    qp_begin_event("step");
    qp_put_number("step", ledger->common.step);
    qp_put_number("steps", trainer->settings.steps);
    qp_put_float("loss", trainer->loss);
    qp_put_number("seconds_left", qp_training_seconds_left());
    qp_send();
}

static void record_step(void) {
    uint32_t step = ledger->common.step = trainer->progress.step;
    ledger->cursors = trainer->progress.cursors;
    float change = trainer->loss - ledger->smoothed_loss;
    ledger->smoothed_loss += step == 1 ? change : change * 0.125f;
    uint32_t averaged = qp_least(step, STEPS_AVERAGED);
    ledger->step_us += work.step_us / averaged - ledger->step_us / averaged;
    work.step_us = 0;
    if (qp_history_keeps(step, trainer->settings.steps)) {
        qp_history_add(QP_ROW_LOSS, step, qp_bits_of(trainer->loss));
        qp_display_note_loss(step, trainer->loss);
    }
    report_step();
}

static void advance_step(void) {
    qp_best_unload();
    uint32_t began_us = qp_port_microseconds();
    qp_instructions meter;
    qp_meter_start(&meter);
    bool batch_done = qp_train_advance(trainer);
    bool updated = batch_done && qp_train_update(trainer);
    qp_meter_stop(&meter, &ledger->instructions, QP_FOR_TRAINING);
    work.step_us += qp_port_microseconds() - began_us;

    if (updated) {
        record_step();
        if (qp_evaluation_due(trainer))
            begin_scoring(VALIDATE, QP_VALIDATION, qp_model_weights(trainer));
        else
            after_validation();
    } else if (batch_done) {
        diverge(ledger->common.step + 1);
    }
}

static void validate(void) {
    if (!advance_scoring())
        return;
    uint32_t step = ledger->common.step;
    float bpc = qp_score_bits(&work.score);
    if (!qp_is_number(bpc)) {
        diverge(step);
        return;
    }
    qp_history_add(QP_ROW_VALIDATION, step, qp_bits_of(bpc));
    qp_history_add(QP_ROW_TIME, step, ledger->elapsed_ms);
    if (bpc < ledger->best_bpc)
        qp_best_keep(step, bpc, is_last_step());
    qp_begin_event("validation");
    qp_put_number("step", step);
    qp_put_float("val_bpc", bpc);
    qp_put_number("best_step", ledger->best_step);
    qp_send();
    after_validation();
}

static void advance_ending(void) {
    if (work.samples_done < qp_run.record.samples) {
        if (qp_samples_advance_final(work.samples_done))
            work.samples_done++;
        return;
    }
    ledger->stage = ledger->diverged_step ? QP_STAGE_DIVERGED : QP_STAGE_FINISHED;
    save();
    qp_run.state = ledger->diverged_step ? QP_DIVERGED : QP_FINISHED;
}

static void do_one_piece(void) {
    switch (work.doing) {
    case STEP:
        advance_step();
        break;
    case VALIDATE:
        validate();
        break;
    case STAGE_SAMPLE:
        if (qp_samples_advance_stage())
            work.doing = save_due() ? CHECKPOINT : STEP;
        break;
    case CHECKPOINT:
        save();
        work.doing = STEP;
        break;
    case VALIDATE_STAND_IN:
        validate_stand_in();
        break;
    case TEST:
        if (!advance_scoring())
            break;
        ledger->test_bpc = qp_score_bits(&work.score);
        work.doing = FINAL_SAMPLES;
        break;
    case FINAL_SAMPLES:
        advance_ending();
        break;
    }
}

void qp_training_begin(void) {
    qp_best_unload();
    qp_samples_interrupt();
    work.doing = !ledger->common.step && qp_samples_stage_due() ? STAGE_SAMPLE : STEP;
    work.samples_done = work.step_us = 0;
    work.saved_at_ms = qp_now_ms();
    uint32_t blocks = qp_checkpoint_bytes(trainer) / FLASH_BLOCK_BYTES + 1;
    work.save_cost_ms = blocks * qp_port_board()->block_write_us / 1000;
}

void qp_training_advance(void) {
    uint32_t began_us = qp_port_microseconds();
    do_one_piece();
    /* The final checkpoint has the last word, so that a reset changes no result. */
    if (qp_run.state != QP_TRAINING)
        return;
    work.uncounted_us += qp_port_microseconds() - began_us;
    ledger->elapsed_ms += work.uncounted_us / 1000;
    work.uncounted_us %= 1000;
}

const float *qp_training_lend_model(void) {
    qp_samples_interrupt();
    if (qp_best_needs_loading() && work.doing == STEP) {
        qp_trainer_resume(trainer, &(qp_progress){ledger->common.step, ledger->cursors});
        work.step_us = 0;
    }
    return qp_best_weights();
}

void qp_training_save_early(void) {
    bool between_steps = work.doing == STEP || work.doing == CHECKPOINT;
    if (between_steps && ledger->common.step > qp_run.saved.step)
        save();
}

uint32_t qp_training_seconds_left(void) {
    if (!qp_run.is_loaded || ledger->stage != QP_STAGE_TRAINING)
        return 0;
    int32_t steps_left = (int32_t)(qp_run.record.settings.values.steps - ledger->common.step);
    float seconds =
        (float)steps_left * (float)(int32_t)qp_least(ledger->step_us, INT32_MAX) * 1e-6f;
    return seconds < 2e9f ? (uint32_t)(int32_t)(seconds + 0.5f) : INT32_MAX;
}
