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
    state->learner = (qp_learner){.memory = memory,
                                  .trains_itself = state->header.start.version < QP_READINGS_IMAGE};
    qp_node *node = &state->learner.node;
    if (qp_node_open(node, &config, memory, bytes) != QP_OK)
        return false;
    node->soil.dry_at = state->field.dry_at;
    node->soil.wetter = state->field.scale.dry_mv != state->field.scale.wet_mv &&
                        !qp_is_guessed(state->field.scale);
    return true;
}

qp_frames *qp_learner_open(qp_readings_state *state, qp_run *run, uint32_t count) {
    if (!open_node(state, run, count, NULL))
        return NULL;
    return state->lesson = qp_node_lesson(&state->learner.node);
}

void qp_learner_begin(qp_readings_state *state, qp_run *run) {
    qp_frames lesson = *state->lesson;
    open_node(state, run, lesson.capacity, state->learner.memory);
    *state->lesson = lesson;
    run->engine.source = run->sources[QP_TRAIN]; /* the node may have trained on its own */
}

/* Gives the node the run's weights. Unsuited ones stay in flash, and the node trains its own. */
static bool begin(qp_readings_state *state, qp_run *run) {
    const float *weights = NULL;
    if (state->learner.trains_itself && !run->best.unsaved) {
        run->best.held = NULL;
        run->engine.settings.steps =
            qp_least(run->engine.settings.steps, state->readings.most_steps);
    } else if (!(weights = qp_best_weights(run))) {
        return false;
    }
    state->learner.taught = state->lesson->capacity;
    return qp_node_prepare(&state->learner.node, weights);
}

/* Teaches a few of the frames for which the lesson had no room. Returns true after the last. */
static bool teach(qp_readings_state *state, qp_run *run) {
    qp_learner *learner = &state->learner;
    qp_frame frames[QP_CHUNK_BYTES / sizeof(qp_frame)];
    uint32_t all = state->header.form == QP_FORM_FRAMES ? state->header.recording.count : 0;
    if (learner->taught >= all)
        return true;
    if (learner->taught == state->lesson->capacity)
        qp_node_teach(&learner->node, all - learner->taught);
    uint32_t count = qp_least(QP_COUNT_OF(frames), all - learner->taught);
    qp_content image;
    qp_input_open(run->store, &image, qp_input_of(&run->record, QP_DATA));
    bool is_read = qp_content_read(&image, sizeof state->header + learner->taught * sizeof *frames,
                                   frames, count * sizeof *frames);
    qp_content_close(&image);
    for (uint32_t i = 0; is_read && i < count; i++)
        qp_node_add_frame(&learner->node, &frames[i]);
    learner->taught += count;
    return learner->taught == all;
}

static void finish(qp_readings_state *state, qp_run *run) {
    qp_learner *learner = &state->learner;
    qp_node *node = &learner->node;
    qp_node_accept(node, 0.0f);
    learner->stage = qp_node_check(node) ? QP_NODE_WATCH : QP_NODE_FAILED;
    if (!node->has_learned)
        return;
    if (!learner->has_lost_teaching && !qp_node_file_load(node, run, QP_KNOWLEDGE)) {
        learner->has_lost_teaching = true;
        learner->stage = QP_NODE_BEGIN;
        return;
    }
    /* Taken first, since a field's knowledge copies a part of the progress. */
    uint32_t size;
    const void *knowledge = qp_node_save(node, QP_KNOWLEDGE, &size);
    if (!qp_node_file_load(node, run, QP_PROGRESS))
        qp_node_load(node, knowledge, size); /* which clears the progress */
}

bool qp_learner_advance(qp_readings_state *state, qp_run *run) {
    qp_learner *learner = &state->learner;
    qp_error result;
    switch (learner->stage) {
    case QP_NODE_BEGIN:
        learner->node.why = "flash has lost the weights";
        learner->stage = begin(state, run) ? QP_NODE_LEARN : QP_NODE_FAILED;
        break;
    case QP_NODE_LEARN:
        if ((result = qp_node_learn(&learner->node)) != QP_BUSY)
            learner->stage = result == QP_OK ? QP_NODE_TEACH : QP_NODE_FAILED;
        break;
    case QP_NODE_TEACH:
        if (teach(state, run))
            finish(state, run);
        break;
    default:
        return true;
    }
    if (learner->stage >= QP_NODE_WATCH && !qp_is_soil(state))
        qp_show_learned(run, learner->stage == QP_NODE_WATCH ? &learner->node : NULL);
    return learner->stage >= QP_NODE_WATCH;
}

bool qp_learner_is_watching(const qp_readings_state *state, const qp_run *run) {
    return state->learner.stage == QP_NODE_WATCH && run->is_live &&
           (run->state == QP_FINISHED || run->state == QP_DIVERGED);
}

bool qp_learner_conclude(qp_readings_state *state, qp_run *run) {
    /* Its own training would overwrite weights that are not yet saved, and a field has no check. */
    if (state->learner.trains_itself || qp_is_soil(state))
        return true;
    qp_instructions before;
    qp_port_instructions(&before);
    bool is_done = qp_learner_advance(state, run);
    qp_run_count_instructions(run, &before, &run->ledger.instructions.evaluation);
    return is_done;
}
