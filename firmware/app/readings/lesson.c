#include "lesson.h"

#include "../run/best.h"
#include "node_files.h"
#include "verdicts.h"

/* Takes the memory unless it is given. */
static bool open_node(qp_readings_state *state, qp_run *run, uint32_t count, void *memory) {
    const qp_recording *sensor = &state->header.recording;
    qp_node_config config = {.kind = (qp_sensor_kind)sensor->job,
                             .channels = sensor->channels,
                             .rate = sensor->rate,
                             .lesson_frames = count,
                             .spectra = sensor->spectra,
                             .engine = &run->engine};
    uint32_t bytes = qp_node_bytes(&config, QP_FOR_TRAINING);
    if (bytes && !memory)
        memory = qp_memory_take(&run->memory, QP_RAM_EXTERNAL, bytes);
    state->machine = (qp_machine_state){.memory = memory};
    return qp_node_open(&state->machine.node, &config, memory, bytes) == QP_OK;
}

qp_frames *qp_machine_open(qp_readings_state *state, qp_run *run, uint32_t count) {
    if (!open_node(state, run, count, NULL))
        return NULL;
    return state->live = qp_node_lesson(&state->machine.node);
}

void qp_machine_begin(qp_readings_state *state, qp_run *run) {
    qp_frames lesson = *state->live;
    open_node(state, run, lesson.capacity, state->machine.memory);
    *state->live = lesson;
    run->engine.source = run->sources[QP_TRAIN]; /* the node may have trained on its own */
}

static bool is_outdated(const qp_readings_state *state, const qp_run *run) {
    return state->header.start.version < QP_MACHINE_IMAGE && !run->best.unsaved;
}

/* Gives the node the run's weights. Outdated ones stay in flash, and the node trains its own. */
static bool begin(qp_readings_state *state, qp_run *run) {
    const float *weights = NULL;
    if (is_outdated(state, run)) {
        run->best.held = NULL;
        run->engine.settings.steps =
            qp_least(run->engine.settings.steps, state->readings.most_steps);
    } else if (!(weights = qp_best_weights(run))) {
        return false;
    }
    state->machine.taught = state->live->capacity;
    return qp_node_prepare(&state->machine.node, weights);
}

/* Teaches a few of the frames for which the lesson had no room. Returns true after the last. */
static bool teach(qp_readings_state *state, qp_run *run) {
    qp_machine_state *machine = &state->machine;
    qp_frame frames[QP_CHUNK_BYTES / sizeof(qp_frame)];
    uint32_t all = state->header.form == QP_FORM_FRAMES ? state->header.recording.count : 0;
    if (machine->taught >= all)
        return true;
    if (machine->taught == state->live->capacity)
        qp_node_teach(&machine->node, all - machine->taught);
    uint32_t count = qp_least(QP_COUNT_OF(frames), all - machine->taught);
    qp_content image;
    qp_input_open(run->store, &image, qp_input_of(&run->record, QP_DATA));
    bool is_read = qp_content_read(&image, sizeof state->header + machine->taught * sizeof *frames,
                                   frames, count * sizeof *frames);
    qp_content_close(&image);
    for (uint32_t i = 0; is_read && i < count; i++)
        qp_node_add_frame(&machine->node, &frames[i]);
    machine->taught += count;
    return machine->taught == all;
}

static void finish(qp_readings_state *state, qp_run *run) {
    qp_machine_state *machine = &state->machine;
    qp_node *node = &machine->node;
    qp_node_accept(node, 0.0f);
    machine->stage = qp_node_check(node) ? QP_NODE_WATCH : QP_NODE_FAILED;
    if (!node->has_learned)
        return;
    if (!machine->has_lost_teaching && !qp_node_file_load(node, run, QP_KNOWLEDGE)) {
        machine->has_lost_teaching = true;
        machine->stage = QP_NODE_BEGIN;
    } else if (!qp_node_file_load(node, run, QP_PROGRESS)) {
        uint32_t size;
        const void *knowledge = qp_node_save(node, QP_KNOWLEDGE, &size);
        qp_node_load(node, knowledge, size); /* which clears the progress */
    }
}

bool qp_machine_learn(qp_readings_state *state, qp_run *run) {
    qp_machine_state *machine = &state->machine;
    qp_error result;
    switch (machine->stage) {
    case QP_NODE_BEGIN:
        machine->node.why = "flash has lost the weights";
        machine->stage = begin(state, run) ? QP_NODE_LEARN : QP_NODE_FAILED;
        break;
    case QP_NODE_LEARN:
        if ((result = qp_node_learn(&machine->node)) != QP_BUSY)
            machine->stage = result == QP_OK ? QP_NODE_TEACH : QP_NODE_FAILED;
        break;
    case QP_NODE_TEACH:
        if (teach(state, run))
            finish(state, run);
        break;
    default:
        return true;
    }
    if (machine->stage >= QP_NODE_WATCH)
        qp_show_learned(run, machine->stage == QP_NODE_WATCH ? &machine->node : NULL);
    return machine->stage >= QP_NODE_WATCH;
}

bool qp_machine_conclude(qp_readings_state *state, qp_run *run) {
    /* Its own training would overwrite weights that are not yet saved. */
    if (state->header.start.version < QP_MACHINE_IMAGE)
        return true;
    qp_instructions before;
    qp_port_instructions(&before);
    bool is_done = qp_machine_learn(state, run);
    qp_run_count_instructions(run, &before, &run->ledger.instructions.evaluation);
    return is_done;
}
