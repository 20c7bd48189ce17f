#include "field.h"

#include "../run/best.h"
#include "collected.h"
#include "verdicts.h"

qp_frames *qp_field_open(qp_readings_state *state, qp_run *run, uint32_t count) {
    qp_field_state *field = &state->field;
    /* Twice what a forecast needs, since the older half makes room for new ones. The same for what
     * is still to be collected, so that it is sure to fit once it has been. */
    uint32_t watched = run->is_live ? 2 * qp_frames_recalled(run->model) : 0;
    float *hours = qp_memory_take(&run->memory, QP_RAM_EXTERNAL, (count + watched) * sizeof(float));
    if (!hours)
        return NULL;
    qp_frames_init(&field->learned, run->model, hours, count);
    qp_frames_init(&field->latest, run->model, hours + count, watched);
    state->live = state->header.form == QP_FORM_TO_COLLECT ? &field->learned : &field->latest;
    return &field->learned;
}

static void take_back(qp_readings_state *state, uint32_t hours) {
    qp_frames_take_back(state->live, hours);
    if (hours)
        state->kept = 0;
}

static void add_hour(qp_readings_state *state, qp_run *run, float water, bool is_state) {
    qp_probe *probe = &state->field.probe;
    take_back(state, qp_probe_add(probe, water, is_state));
    qp_collected_make_room(state);
    qp_frames_add(state->live, &(qp_frame){.water = probe->is_stuck ? __builtin_nanf("") : water});
    qp_collected_keep(state, run, 1);
    /* A reading that is still in doubt must not be learned. */
    if (run->state == QP_COLLECTING && state->live->count == state->live->capacity &&
        probe->is_doubtful)
        take_back(state, probe->hours);
}

/* Hours that were checked before a reset show what is usual for the probe. */
static void recall(qp_probe *probe, const qp_frames *hours) {
    for (uint32_t i = 0; i < hours->count; i++)
        qp_probe_add(probe, qp_frames_at(hours, i)->water, true);
}

/* A forecast looks back ten days, which a reset must not lose. */
static void start(qp_readings_state *state, qp_run *run) {
    qp_field_state *field = &state->field;
    bool has_learned = state->live != &field->learned;
    field->probe = (qp_probe){0};
    qp_collected_read(state, run);
    if (has_learned)
        recall(&field->probe, &field->learned);
    recall(&field->probe, state->live);
    /* The board has no clock that outlasts its power, so any time away counts as one hour. */
    if (state->kept && state->kept < state->live->capacity)
        add_hour(state, run, __builtin_nanf(""), false);
    else if (!state->kept && has_learned)
        qp_collected_half_fill(state, &field->learned);
    qp_port_sensor_start(&state->header.recording, qp_port_board()->soil_scale);
    state->is_listening = true;
}

qp_heard qp_field_listen(qp_readings_state *state, qp_run *run) {
    if (!state->is_listening) {
        start(state, run);
        return run->state == QP_COLLECTING ? QP_HEARD_FRAME : QP_HEARD_READINGS;
    }
    float water;
    uint32_t count = 0;
    qp_sensor_status status = qp_port_sensor_read(&water, 1, &count);
    bool is_valid = status == QP_SENSOR_OK || status == QP_SENSOR_STATE;
    if (count) {
        qp_framer_add(&state->framer, is_valid ? &water : &(float){__builtin_nanf("")});
        add_hour(state, run, state->framer.frame.water, status == QP_SENSOR_STATE);
    }
    if (is_valid && count)
        qp_set_fault(state, run, state->field.probe.is_stuck ? QP_FAULT_STUCK : QP_NO_FAULT);
    else if (!is_valid && status != QP_SENSOR_OVERRUN)
        qp_set_fault(state, run, (qp_fault)status);
    return count ? QP_HEARD_FRAME : QP_HEARD_NOTHING;
}

bool qp_field_serve(qp_readings_state *state, qp_run *run) {
    const float *weights = run->is_live ? qp_best_weights(run) : NULL;
    qp_heard heard = weights ? qp_field_listen(state, run) : QP_HEARD_NOTHING;
    const qp_frames *hours = state->live;
    qp_outlook outlook;
    if (heard == QP_HEARD_FRAME && !state->field.probe.is_doubtful &&
        qp_forecast(&outlook, &run->engine, weights, &state->readings.scaling, hours))
        qp_send_forecast(&state->sent, run, &outlook, qp_frames_at(hours, hours->count - 1)->water);
    return heard == QP_HEARD_NOTHING;
}
