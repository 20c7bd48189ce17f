/* Opening a node, and giving it readings. */
#include "../machine.h"
#include "inside.h"

enum { USUAL_LESSON = 768, USUAL_HOURS = 42 * 24, ALIGNMENT = 16, MOST_TAUGHT = 1 << 30 };
enum { HOP = QP_SPECTRUM_READINGS / 2 };
#define FRAME_SECONDS 0.32f

/* The same on every processor, so that a memory plan holds for all. */
enum { INSIDE_BYTES = 1536 };
_Static_assert(sizeof(qp_node_inside) <= INSIDE_BYTES, "as qp_node_bytes has it");

/* Fills in what the configuration leaves to the usual. Returns why it is invalid, or NULL. */
static const char *complete(qp_node_config *config, qp_recording *recording) {
    bool has_bands = config->kind == QP_VIBRATION, is_soil = config->kind == QP_SOIL;
    if (!has_bands && !is_soil && config->kind != QP_SIGNALS)
        return "the kind of sensor is unknown";
    if (!(config->rate >= 1e-6f && config->rate <= 1e6f))
        return "the rate must be from 1e-6 to 1e6 readings a second";
    if (is_soil && __builtin_fabsf(config->rate - QP_HOURLY) > 0.02f * QP_HOURLY)
        return "soil is read once an hour, so its rate must be QP_HOURLY";
    if (config->engine)
        config->model = config->engine->model;
    if (!config->model)
        config->model = has_bands ? qp_vibration_preset
                        : is_soil ? qp_soil_preset
                                  : qp_signals_preset;
    if (qp_model_check(config->model, config->model->size, NULL) != QP_OK)
        return "the model is damaged, or of another release";
    if (has_bands && !config->spectra) {
        int32_t spectra = (int32_t)qp_fma(config->rate, FRAME_SECONDS / HOP, 0.5f);
        config->spectra = spectra < 2 ? 2 : spectra > 4096 ? 4096 : (uint32_t)spectra;
    }
    *recording = (qp_recording){
        QP_RECORDING_MAGIC, 1, config->kind, config->channels, config->spectra, config->rate, 0, 0};
    qp_framer framer;
    if (qp_framer_init(&framer, config->model, recording) != QP_OK)
        return "the channels or the model do not suit that kind of sensor";
    if (!config->lesson_frames)
        config->lesson_frames = is_soil ? USUAL_HOURS : USUAL_LESSON;
    if (config->lesson_frames < qp_frames_fewest(config->model) ||
        config->lesson_frames > (is_soil ? QP_MOST_LESSON_HOURS : QP_MOST_LESSON_FRAMES))
        return "the lesson is too short for the model, or too long";
    return NULL;
}

enum { INSIDE, KNOWLEDGE, PROGRESS, ROWS, LESSON, SCRATCH, ENGINE, PARTS };

/* Writes where each part begins, and returns the size of all, with room to align them. */
static uint32_t plan(uint32_t starts[PARTS], const qp_node_config *config, qp_purpose purpose) {
    const qp_model *model = config->model;
    uint32_t lesson = purpose == QP_FOR_TRAINING ? config->lesson_frames : 0, used = 0;
    bool is_machine = config->kind != QP_SOIL;
    const uint32_t sizes[PARTS] = {[INSIDE] = INSIDE_BYTES,
                                   [KNOWLEDGE] = qp_part_bytes(model, QP_KNOWLEDGE),
                                   [PROGRESS] = qp_part_bytes(model, QP_PROGRESS),
                                   [ROWS] = is_machine * (uint32_t)model->context *
                                            sizeof(float[QP_BANDS]),
                                   [LESSON] = sizeof(qp_saved) + lesson * qp_frame_bytes(model),
                                   [SCRATCH] = is_machine * lesson * (sizeof(float) + sizeof(bool)),
                                   [ENGINE] = config->engine ? 0 : qp_memory_bytes(model, purpose)};
    for (int part = 0; part < PARTS; part++) {
        starts[part] = used;
        used += (sizes[part] + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return used + ALIGNMENT;
}

uint32_t qp_node_bytes(const qp_node_config *config, qp_purpose purpose) {
    qp_node_config full = *config;
    qp_recording recording;
    uint32_t starts[PARTS];
    return complete(&full, &recording) ? 0 : plan(starts, &full, purpose);
}

qp_error qp_node_open(qp_node *node, const qp_node_config *config, void *memory, size_t size) {
    qp_node_config full = *config;
    qp_recording recording;
    uint32_t starts[PARTS];
    *node = (qp_node){.why = complete(&full, &recording), .soil = {.dry_at = QP_MISSING}};
    if (node->why)
        return QP_ERR_INVALID;
    bool can_learn = size >= plan(starts, &full, QP_FOR_TRAINING);
    qp_purpose purpose = can_learn ? QP_FOR_TRAINING : QP_FOR_INFERENCE;
    if (!memory || size < plan(starts, &full, purpose)) {
        node->why = "the memory is less than qp_node_bytes";
        return QP_ERR_MEMORY;
    }

    uint8_t *base = (uint8_t *)memory + (ALIGNMENT - (uintptr_t)memory % ALIGNMENT) % ALIGNMENT;
    qp_node_inside *in = node->inside = __builtin_memset(base, 0, starts[PROGRESS]);
    in->recording = recording;
    in->model = full.model;
    in->engine = full.engine ? full.engine : &in->own_engine;
    in->parts[QP_KNOWLEDGE] = (void *)(base + starts[KNOWLEDGE]);
    in->parts[QP_PROGRESS] = (void *)(base + starts[PROGRESS]);
    if (full.kind == QP_SOIL) {
        in->field_knowledge = (void *)(in->parts[QP_KNOWLEDGE] + 1);
        in->weights = (void *)(in->field_knowledge + 1);
        in->field = (void *)(in->parts[QP_PROGRESS] + 1);
        qp_frames_init(&in->recent, in->model, in->field->hours, QP_FIELD_HOURS);
    } else {
        in->knowledge = (void *)in->parts[QP_KNOWLEDGE];
        in->weights = (void *)(in->knowledge + 1);
        in->progress = (void *)in->parts[QP_PROGRESS];
        in->rows = (void *)(base + starts[ROWS]);
        in->scratch = (void *)(base + starts[SCRATCH]);
        qp_frames_init(&in->recent, in->model, in->progress + 1, qp_frames_recalled(in->model));
    }
    in->recent.count = in->recent.capacity;
    qp_frames_init(&in->lesson, in->model, base + starts[LESSON] + sizeof(qp_saved),
                   can_learn ? full.lesson_frames : 0);
    qp_clear_progress(node);
    if (full.engine)
        return QP_OK;
    return qp_open(in->engine, in->model, purpose, base + starts[ENGINE],
                   qp_memory_bytes(in->model, purpose));
}

static qp_news add_to_lesson(qp_node_inside *in, const qp_frame *frame) {
    if (qp_lesson_has_room(in))
        qp_frames_add(&in->lesson, frame);
    return qp_lesson_has_room(in) ? 0 : QP_LESSON_COMPLETE;
}

static qp_news stop_teaching(qp_node *node) {
    if (!node->is_being_taught)
        return 0;
    qp_commit(node->inside, false);
    node->inside->progress->to_teach = 0;
    node->is_being_taught = false;
    return QP_TAUGHT;
}

qp_news qp_node_add_frame(qp_node *node, const qp_frame *frame) {
    qp_node_inside *in = node->inside;
    if (in->field)
        return qp_add_hour(node, frame->water);
    qp_node_progress *progress = in->progress;
    progress->run = qp_frame_is_missing(in->model, frame) ? 0 : progress->run + 1;
    if (!node->has_learned)
        return add_to_lesson(in, frame);

    uint32_t recalled = in->recent.capacity;
    qp_frames_add(&in->recent, frame);
    qp_machine_window window;
    bool is_due = progress->run >= recalled &&
                  (progress->run - recalled) % QP_VERDICT_FRAMES == 0 &&
                  qp_describe(&window, in, &in->recent, recalled, in->knowledge->vote > 0.0f);
    if (node->is_being_taught) {
        bool is_full = is_due && qp_hold(in, &window.summary);
        if (!--progress->to_teach)
            return stop_teaching(node);
        if (is_full)
            qp_commit(in, false);
        return is_full ? QP_TAUGHT : 0;
    }
    if (!is_due)
        return 0;
    node->verdict = qp_judge(in, &window);
    return QP_VERDICT | qp_follow_event(node, &window.summary);
}

/* However long a gap is, one missing frame marks it. */
static qp_news add_gap(qp_node *node) {
    qp_frame missing = {.bands = {QP_MISSING_BAND}};
    if (!node->inside->recording.spectra)
        for (int i = 0; i < QP_MOST_CHANNELS; i++)
            missing.values[i] = QP_MISSING;
    return node->inside->progress->run ? qp_node_add_frame(node, &missing) : 0;
}

static qp_news pass_time(qp_node *node, float seconds, qp_news news) {
    const qp_node_progress *progress = node->inside->progress;
    news = qp_pass_time(node, seconds, news);
    return progress->seconds > progress->deadline ? news | stop_teaching(node) : news;
}

qp_news qp_node_add(qp_node *node, const float *reading) {
    qp_node_inside *in = node->inside;
    if (in->field)
        return qp_add_hour(node, qp_checked(*reading));
    qp_framer *framer = &in->progress->framer;
    qp_news news = 0;
    if (qp_framer_add(framer, reading)) {
        bool is_missing = qp_frame_is_missing(in->model, &framer->frame);
        node->is_stuck = framer->is_stuck;
        news = is_missing ? add_gap(node) : qp_node_add_frame(node, &framer->frame);
    }
    return pass_time(node, qp_reciprocal(in->recording.rate), news);
}

qp_news qp_node_skip(qp_node *node, float seconds) {
    qp_node_inside *in = node->inside;
    if (in->field)
        return qp_skip_hours(node, seconds);
    qp_framer_init(&in->progress->framer, in->model, &in->recording);
    return pass_time(node, seconds, add_gap(node));
}

qp_news qp_node_teach(qp_node *node, uint32_t frames) {
    if (!node->has_learned || node->inside->field)
        return 0;
    qp_node_progress *progress = node->inside->progress;
    qp_news news = stop_teaching(node) | qp_end_event(node);
    if (frames) {
        /* Neither the latest event nor the frames so far have been called normal. */
        progress->saved.count = progress->run = 0;
        progress->to_teach = frames;
        progress->deadline = UINT32_MAX;
        node->is_being_taught = true;
    } else if (progress->saved.count) {
        qp_commit(node->inside, true);
        news |= QP_TAUGHT;
    }
    return news;
}

qp_news qp_node_accept(qp_node *node, float seconds) {
    qp_node_inside *in = node->inside;
    uint32_t spectra = in->recording.spectra;
    float readings = (float)(int32_t)(spectra ? spectra * HOP : 1);
    float wanted = seconds * in->recording.rate * qp_reciprocal(readings);
    if (in->field || !(wanted >= 0.0f && wanted < MOST_TAUGHT && seconds < MOST_TAUGHT))
        return 0;
    if (seconds == 0.0f)
        return qp_node_teach(node, 0);

    /* A briefer state of vibration would count as passing. */
    uint32_t fewest = in->recent.capacity + (spectra ? (QP_LASTING - 1) * QP_VERDICT_FRAMES : 0);
    uint32_t frames = (uint32_t)(int32_t)wanted + 1;
    frames = frames < fewest ? fewest : frames;
    qp_news news = qp_node_teach(node, frames);
    float lasts = (float)(int32_t)(frames + 1) * readings * qp_reciprocal(in->recording.rate);
    in->progress->deadline = in->progress->seconds + (uint32_t)(int32_t)lasts + 1;
    return news;
}
