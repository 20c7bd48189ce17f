/* Replays the run to a chosen step and stops before its update, so that the host can find the first
 * tensor that differs from its own. */
#include "../base/clock.h"
#include "../base/crc.h"
#include "../run/detour.h"
#include "commands.h"

enum { PATIENCE_MS = 30000 };

static struct {
    uint32_t step, asked_at_ms;
    bool batch_done, diverged;
} probe;

static qp_trainer *const trainer = &qp_run.trainer;

static bool has_arrived(void) {
    return probe.batch_done && trainer->progress.step + 1 == probe.step;
}

bool qp_probe_advance(void) {
    if (qp_ms_since(probe.asked_at_ms) >= PATIENCE_MS) {
        qp_detour_end();
        return true;
    }
    if (has_arrived() || probe.diverged)
        return false;
    if (probe.batch_done) {
        probe.diverged = !qp_train_update(trainer);
        probe.batch_done = probe.diverged;
    } else {
        probe.batch_done = qp_train_advance(trainer);
    }
    return true;
}

static void send_tensors(void) {
    for (int i = 0; i < trainer->model->tensor_count; i++) {
        const qp_tensor *tensor = &trainer->model->tensors[i];
        uint32_t bytes = (uint32_t)(tensor->rows * tensor->columns) * sizeof(float);
        qp_keep_alive();
        qp_begin_reply("tensor");
        qp_put_number("index", (uint32_t)i);
        qp_put_word("name", tensor->name);
        qp_put_hash("weights", qp_crc(0, trainer->regions[QP_WEIGHTS] + tensor->offset, bytes));
        qp_put_hash("gradients", qp_crc(0, trainer->regions[QP_GRADIENTS] + tensor->offset, bytes));
        qp_send();
    }
}

static bool aim_at(uint32_t step) {
    if (!qp_run.is_loaded)
        return qp_refuse("no-run", "The board has no run to replay.", 0);
    if (step > trainer->settings.steps)
        return qp_refuse("bad-request", "The run has only # steps.", trainer->settings.steps);
    if (qp_run.state != QP_PROBING || step <= trainer->progress.step) {
        if (!qp_detour_begin())
            return qp_refuse("storage", "The model that the run started from is damaged.", 0);
        probe.batch_done = probe.diverged = false;
    }
    probe.step = step;
    probe.asked_at_ms = qp_now_ms();
    return has_arrived() || !probe.diverged ||
           qp_refuse("bad-request", "The run diverges at step #.", trainer->progress.step + 1);
}

void qp_command_probe(qp_request *request) {
    qp_require(request, "step");
    uint32_t step = qp_take_number(request, "step", 0, 0, QP_MOST_STEPS);
    if (!qp_request_sound(request))
        return;
    if (!step)
        qp_detour_end();
    else if (!aim_at(step))
        return;

    bool ready = step && has_arrived();
    if (ready)
        send_tensors();
    qp_begin_ok();
    qp_put_number("ready", ready);
    qp_put_number("step", ready || !step ? step : trainer->progress.step);
    if (ready)
        qp_put_float("loss", trainer->loss);
    qp_send();
}
