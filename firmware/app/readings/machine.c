#include "machine.h"

#include "collected.h"
#include "lesson.h"
#include "node_files.h"
#include "verdicts.h"

enum {
    BATCH = 32,        /* readings, which is too few to complete two frames of vibration */
    KEPT_TOGETHER = 16 /* frames: 5 s, for one erase */
};

/* A stray press must not make a fault of last week normal. */
enum { LONG_PRESS_MS = 2000, RECENT_ALARM_MS = 10 * 60 * 1000, MINUTE = 60 };

/* A loose wire must not use up the radio's airtime: after a few packets, one every so often. */
enum { MOST_FAULT_PACKETS = 6, FAULT_PACKET_MS = 30 * 60 * 1000 };

enum { SAVED_EVERY_MS = 60 * 60 * 1000 };

static void tell(qp_readings_state *state, qp_run *run, qp_news news) {
    qp_machine_state *machine = &state->machine;
    qp_node *node = &state->learner.node;
    bool is_alarm = news & QP_VERDICT && !(node->verdict.score <= 1.0f);
    if (is_alarm)
        machine->has_recent_alarm = true, machine->alarm_at_ms = qp_port_milliseconds();
    machine->alarms = node->event.is_under_way ? machine->alarms + is_alarm : 0;
    /* So that a reset costs the clock little, and an event no more than half of its length. */
    bool has_doubled =
        is_alarm && machine->alarms >= 8 && !(machine->alarms & (machine->alarms - 1));
    bool is_due = has_doubled || qp_ms_since(machine->saved_at_ms) >= SAVED_EVERY_MS;
    if (news & QP_TAUGHT)
        qp_save_teaching(&state->learner, run);
    if ((news & (QP_TAUGHT | QP_PACKET) || is_due) && node->has_learned) {
        qp_node_file_save(node, run, QP_PROGRESS);
        machine->saved_at_ms = qp_port_milliseconds();
    }
    qp_send_news(&state->sent, run, node, news);
}

/* A fault ends only with a whole frame, and until then it may only turn into a missing sensor. */
static qp_fault find_fault(qp_readings_state *state, qp_sensor_status status, uint32_t count) {
    qp_machine_state *machine = &state->machine;
    uint32_t spectra = state->header.recording.spectra;
    uint32_t in_frame = spectra ? (spectra + 1) * QP_SPECTRUM_READINGS / 2 : 1;
    bool is_valid = status == QP_SENSOR_OK || status == QP_SENSOR_STATE;
    machine->valid_readings = is_valid ? qp_least(machine->valid_readings + count, in_frame) : 0;
    if (machine->valid_readings == in_frame)
        return state->learner.node.is_stuck ? QP_FAULT_STUCK : QP_NO_FAULT;
    if (status == QP_SENSOR_MISSING || (status == QP_SENSOR_CLIPPING && !state->fault))
        return (qp_fault)status;
    return state->fault;
}

static void report_fault(qp_readings_state *state, qp_run *run, qp_fault fault) {
    qp_machine_state *machine = &state->machine;
    if (!machine->fault_packets || qp_ms_since(machine->forgiven_at_ms) >= FAULT_PACKET_MS) {
        machine->fault_packets -= machine->fault_packets > 0;
        machine->forgiven_at_ms = qp_port_milliseconds();
    }
    if (fault != machine->fault_sent && machine->fault_packets < MOST_FAULT_PACKETS) {
        machine->fault_packets++;
        qp_send_fault(state, run, machine->fault_sent = fault);
    } else if (fault != state->fault) {
        qp_show_fault(state, run, fault);
    }
}

static void start(qp_readings_state *state, qp_run *run) {
    qp_node *node = &state->learner.node;
    if (run->state == QP_COLLECTING) {
        qp_collected_read(state, run);
        const qp_frames *lesson = state->lesson;
        if (lesson->count && lesson->count < lesson->capacity) {
            qp_frame last = *qp_frames_at(lesson, --state->lesson->count);
            qp_node_add_frame(node, &last); /* so that the node knows whether a gap is due */
        }
    }
    state->machine.heard_at_ms = state->machine.saved_at_ms = qp_port_milliseconds();
    /* Nobody said that whatever follows a reset is healthy. */
    if (node->is_being_taught)
        tell(state, run, qp_node_accept(node, 0.0f));
    tell(state, run, qp_node_skip(node, 0.0f));
    qp_port_sensor_start(&state->header.recording, state->field.scale);
    state->is_listening = true;
}

qp_heard qp_machine_listen(qp_readings_state *state, qp_run *run) {
    qp_machine_state *machine = &state->machine;
    if (!state->is_listening) {
        start(state, run);
        return QP_HEARD_FRAME;
    }
    if (run->state == QP_COLLECTING && state->lesson->count == state->lesson->capacity) {
        qp_collected_make_room(state);
        machine->has_dropped_lesson = true;
    }
    if (qp_ms_since(machine->alarm_at_ms) >= RECENT_ALARM_MS)
        machine->has_recent_alarm = false;
    const qp_recording *sensor = &state->header.recording;
    float values[BATCH * QP_MOST_AXES];
    uint32_t count = 0, frames = state->lesson->count, away_ms = qp_ms_since(machine->heard_at_ms);
    qp_sensor_status status = qp_port_sensor_read(values, sensor->spectra ? BATCH : 1, &count);
    bool is_valid = status == QP_SENSOR_OK || status == QP_SENSOR_STATE;
    machine->heard_at_ms += away_ms;
    if (!is_valid)
        tell(state, run, qp_node_skip(&state->learner.node, (float)(int32_t)away_ms * 1e-3f));
    for (uint32_t i = 0; is_valid && i < count; i++)
        tell(state, run, qp_node_add(&state->learner.node, values + i * sensor->channels));
    report_fault(state, run, find_fault(state, status, count));

    if (state->lesson->count == frames)
        return count ? QP_HEARD_READINGS : QP_HEARD_NOTHING;
    /* A sensor that never gives a good lesson would wear the flash for ever. */
    if (!machine->has_dropped_lesson)
        qp_collected_keep(state, run, KEPT_TOGETHER);
    return QP_HEARD_FRAME;
}

bool qp_machine_serve(qp_readings_state *state, qp_run *run) {
    if (!qp_learner_advance(state, run))
        return false;
    return !qp_learner_is_watching(state, run) || qp_machine_listen(state, run) == QP_HEARD_NOTHING;
}

bool qp_machine_accept(qp_readings_state *state, qp_run *run, uint32_t seconds) {
    qp_news news = qp_node_accept(&state->learner.node, (float)(int32_t)seconds);
    tell(state, run, news);
    if (seconds)
        qp_send_teaching(run);
    return seconds || news & QP_TAUGHT;
}

void qp_machine_press(qp_readings_state *state, qp_run *run, uint32_t milliseconds) {
    if (qp_is_soil(state) || !qp_learner_is_watching(state, run))
        return;
    if (milliseconds >= LONG_PRESS_MS)
        qp_machine_accept(state, run, MINUTE);
    else if (state->machine.has_recent_alarm)
        qp_machine_accept(state, run, 0);
}
