#include "samples.h"

#include "../base/clock.h"
#include "../wire/line.h"
#include "best.h"
#include "display.h"
#include "meter.h"
#include "writer.h"

enum { STAGE_LENGTH = 64, FEWEST_STEPS_FOR_STAGES = 64, IDLE_REST_MS = 5000 };

static struct {
    qp_writer writer;
    bool writing;
    uint32_t idle_count, shown_at_ms;
} samples;

/* Close together at first, where the text changes fastest; then every eighth of the run. */
bool qp_samples_stage_due(void) {
    uint32_t step = qp_run.ledger.common.step, steps = qp_run.record.settings.values.steps;
    if (!qp_run.record.samples || steps < FEWEST_STEPS_FOR_STAGES || step == steps)
        return false;
    return step == steps / 64 || step == steps / 16 || step % ((steps + 7) / 8) == 0;
}

static bool advance(const float *weights, uint32_t index, uint32_t length, bool metered) {
    qp_instructions meter;
    qp_meter_start(&meter);
    qp_sample_order order = {qp_run.record.settings.values.seed, index, length, 1.0f};
    if (!samples.writing)
        qp_writer_begin(&samples.writer, weights, &order);
    samples.writing = !qp_writer_advance(&samples.writer);
    if (metered)
        qp_meter_stop(&meter, &qp_run.ledger.instructions, QP_FOR_SAMPLING);
    if (samples.writing)
        return false;

    samples.shown_at_ms = qp_now_ms();
    qp_display_note_text(samples.writer.text);
    qp_begin_event("sample");
    qp_put_number("step", qp_run.ledger.common.step);
    qp_put_text("text", samples.writer.text);
    qp_send();
    return true;
}

bool qp_samples_advance_stage(void) {
    uint32_t step = qp_run.ledger.common.step;
    if (!advance(qp_model_weights(&qp_run.trainer), step, STAGE_LENGTH, true))
        return false;
    qp_history_add_text(QP_ROW_STAGE_SAMPLE, step, samples.writer.text, samples.writer.size);
    return true;
}

bool qp_samples_advance_final(uint32_t index) {
    const float *weights = qp_best_weights();
    if (!weights)
        return true;
    if (!advance(weights, index, QP_USUAL_SAMPLE_LENGTH, true))
        return false;
    qp_history_add_text(QP_ROW_FINAL_SAMPLE, qp_run.ledger.best_step, samples.writer.text,
                        samples.writer.size);
    return true;
}

bool qp_samples_advance_idle(void) {
    bool resting = qp_display_has_text() && qp_ms_since(samples.shown_at_ms) < IDLE_REST_MS;
    if (resting && !samples.writing)
        return false;
    const float *weights = qp_best_weights();
    if (!weights) {
        qp_display_note_text("The model in flash is damaged. Reset to rebuild it.");
        samples.shown_at_ms = qp_now_ms();
        return false;
    }
    uint32_t index = qp_run.record.samples + samples.idle_count;
    if (advance(weights, index, QP_USUAL_SAMPLE_LENGTH, false))
        samples.idle_count++;
    return true;
}

void qp_samples_interrupt(void) {
    samples.writing = false;
}
