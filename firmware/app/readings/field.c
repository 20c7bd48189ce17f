#include "field.h"

#include "collected.h"
#include "lesson.h"
#include "node_files.h"
#include "verdicts.h"

/* Earlier releases stored no scale with their frames, and used the firmware's, or else a guess. */
static qp_soil_scale earlier_scale(void) {
    qp_soil_scale flashed = qp_port_board()->soil_scale;
    return flashed.dry_mv != flashed.wet_mv ? flashed : QP_GUESSED_SCALE;
}

bool qp_field_load(qp_readings_state *state, const qp_content *image, uint32_t end) {
    state->field = (qp_field_facts){.dry_at = __builtin_nanf("")};
    if (state->header.start.version == QP_READINGS_IMAGE)
        return qp_content_read(image, end, &state->field, sizeof state->field);
    if (state->header.form >= QP_FORM_TO_COLLECT)
        state->field.scale = earlier_scale();
    return true;
}

static uint32_t crc_of_kept(const qp_readings_state *state) {
    return qp_crc(0, state->lesson->memory, state->kept * state->lesson->frame_bytes);
}

/* A reading, or with NULL a gap of unknown length. */
static qp_news add_hour(qp_readings_state *state, qp_run *run, const float *water) {
    qp_node *node = &state->learner.node;
    if (run->state == QP_COLLECTING)
        qp_collected_make_room(state);
    /* The node's daily steps overwrite the engine's weights, which must be in flash by then. */
    node->soil.network = run->best.unsaved ? QP_NETWORK_FIXED : QP_NETWORK_LEARNS;
    if (!run->best.unsaved)
        run->best.held = NULL;
    uint32_t before = crc_of_kept(state);
    qp_news news = water ? qp_node_add(node, water) : qp_node_skip(node, QP_UNKNOWN_TIME);
    if (run->state == QP_COLLECTING) {
        if (crc_of_kept(state) != before) /* it has found that earlier hours were wrong */
            state->kept = 0;
        qp_collected_keep(state, run, 1);
        return 0;
    }
    if (news & QP_TAUGHT)
        qp_save_teaching(&state->learner, run);
    qp_node_file_save(node, run, QP_PROGRESS);
    return news;
}

static void start(qp_readings_state *state, qp_run *run) {
    if (run->state == QP_COLLECTING) {
        qp_collected_read(state, run);
        if (!state->lesson->count)
            state->field.scale = qp_port_board()->soil_scale;
    } else {
        qp_run_set_caption(run, "Learned. Waiting for the next reading.");
    }
    state->is_listening = true;
    qp_port_sensor_start(&state->header.recording, state->field.scale);
}

qp_heard qp_field_listen(qp_readings_state *state, qp_run *run) {
    qp_node *node = &state->learner.node;
    if (!state->is_listening) {
        start(state, run);
        return QP_HEARD_FRAME;
    }
    /* The board has no clock that outlasts its power. */
    if (run->timed_run != run->record.token) {
        run->timed_run = run->record.token;
        add_hour(state, run, NULL);
        return QP_HEARD_FRAME;
    }
    float water;
    uint32_t count = 0;
    qp_sensor_status status = qp_port_sensor_read(&water, 1, &count);
    bool is_valid = status == QP_SENSOR_OK || status == QP_SENSOR_STATE;
    node->soil.reports_changes = status == QP_SENSOR_STATE;
    qp_news news =
        count ? add_hour(state, run, is_valid ? &water : &(float){__builtin_nanf("")}) : 0;
    if (is_valid && count)
        qp_set_fault(state, run, node->is_stuck ? QP_FAULT_STUCK : QP_NO_FAULT);
    else if (!is_valid && status != QP_SENSOR_OVERRUN)
        qp_set_fault(state, run, (qp_fault)status);
    /* Last, so that the end of a fault does not take its place on the screen. */
    if (news & QP_PACKET)
        qp_send_forecast(&state->sent, run, node);
    else if (count && !state->fault && run->state != QP_COLLECTING)
        qp_run_set_caption(run, "No forecast yet. It needs a day of valid readings.");
    return count ? QP_HEARD_FRAME : QP_HEARD_NOTHING;
}

bool qp_field_serve(qp_readings_state *state, qp_run *run) {
    if (run->is_live && !qp_learner_advance(state, run))
        return false;
    return !qp_learner_is_watching(state, run) || qp_field_listen(state, run) == QP_HEARD_NOTHING;
}

void qp_field_set_level(qp_readings_state *state, qp_run *run, float dry_at) {
    qp_learner *learner = &state->learner;
    qp_readings again;
    learner->node.soil.dry_at = dry_at;
    qp_readings_init(&again, state->lesson, NULL);
    /* The level may show that the probe was taken the wrong way up. It then learns afresh. */
    if (again.scaling.soil.sign != qp_node_sign(&learner->node) && !run->best.unsaved) {
        qp_store_remove(run->store, QP_WATCH_FILE);
        qp_store_remove(run->store, QP_NODE_FILE);
        learner->stage = QP_NODE_BEGIN;
        learner->trains_itself = true;
        while (!qp_learner_advance(state, run))
            qp_keep_alive(run->link);
        run->timed_run = 0; /* its latest hours are the lesson's again */
        qp_run_set_caption(run, "Learned again: wet and dry were the wrong way round.");
    }
    if (learner->node.has_learned)
        qp_save_teaching(learner, run);
}
