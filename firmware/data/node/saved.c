/* A node's state as bytes. Each part lies in the node's memory just as it is stored. */
#include "../readings.h"
#include "inside.h"

#define KNOWLEDGE_MAGIC 0x4b4e5051u /* "QPNK" */
#define LESSON_MAGIC 0x4c4e5051u    /* "QPNL" */
#define PROGRESS_MAGIC 0x504e5051u  /* "QPNP" */
#define RATE_TOLERANCE 0.02f        /* a band is over 3% wide */

enum { VERSION = 1, CHECKED_FROM = offsetof(qp_saved, kind) };

_Static_assert(sizeof(qp_saved) == 48 && sizeof(qp_knowledge) == 12320 &&
                   sizeof(qp_node_progress) == 3948 && sizeof(qp_field_knowledge) == 2144 &&
                   sizeof(qp_field_progress) == 6524,
               "the formats of a node's parts");

static qp_saved *home_of(const qp_node_inside *in, uint32_t magic) {
    return magic == LESSON_MAGIC ? (qp_saved *)(void *)in->lesson.memory - 1
                                 : in->parts[magic == PROGRESS_MAGIC ? QP_PROGRESS : QP_KNOWLEDGE];
}

uint32_t qp_part_bytes(const qp_model *model, qp_node_part part) {
    bool is_soil = qp_job_of(model) == &qp_soil_job;
    if (part == QP_KNOWLEDGE)
        return (is_soil ? sizeof(qp_saved) + sizeof(qp_field_knowledge) : sizeof(qp_knowledge)) +
               (uint32_t)model->parameters * sizeof(float);
    return is_soil ? sizeof(qp_saved) + sizeof(qp_field_progress)
                   : sizeof(qp_node_progress) + qp_frames_recalled(model) * sizeof(qp_frame);
}

static uint32_t size_of(const qp_node_inside *in, uint32_t magic, uint32_t count) {
    if (magic == LESSON_MAGIC)
        return sizeof(qp_saved) + count * in->lesson.frame_bytes;
    return qp_part_bytes(in->model, magic == PROGRESS_MAGIC ? QP_PROGRESS : QP_KNOWLEDGE);
}

static uint32_t lesson_of(const qp_node *node) {
    return node->has_learned ? node->inside->parts[QP_KNOWLEDGE]->lesson : 0;
}

void qp_clear_progress(qp_node *node) {
    qp_node_inside *in = node->inside;
    __builtin_memset(in->parts[QP_PROGRESS], 0, size_of(in, PROGRESS_MAGIC, 0));
    if (in->field)
        qp_clear_field(node);
    else
        qp_framer_init(&in->progress->framer, in->model, &in->recording);
    node->event = (qp_event){0};
    node->is_being_taught = node->is_stuck = false;
}

const void *qp_node_save(qp_node *node, qp_node_part part, uint32_t *size) {
    qp_node_inside *in = node->inside;
    uint32_t magic = part == QP_PROGRESS ? PROGRESS_MAGIC
                     : node->has_learned ? KNOWLEDGE_MAGIC
                                         : LESSON_MAGIC;
    qp_saved *saved = home_of(in, magic);
    uint32_t frames = in->stage == QP_STAGE_FAILED ? 0 : in->lesson.count;
    uint32_t count = magic == LESSON_MAGIC ? frames : saved->count;
    const qp_recording *sensor = &in->recording;
    if (!in->field)
        in->progress->event = node->event;
    else if (magic == KNOWLEDGE_MAGIC)
        *in->field_knowledge = (qp_field_knowledge){in->field->experience, node->soil.dry_at, 0};
    *size = size_of(in, magic, count);
    *saved = (qp_saved){magic,
                        VERSION,
                        *size,
                        0,
                        sensor->job,
                        sensor->channels,
                        sensor->spectra,
                        sensor->rate,
                        in->model->layout_hash,
                        (uint32_t)in->model->context,
                        lesson_of(node),
                        count};
    saved->crc = qp_crc(0, (const uint8_t *)saved + CHECKED_FROM, *size - CHECKED_FROM);
    return saved;
}

static qp_error refuse(qp_node *node, qp_error error, const char *why) {
    node->why = why;
    return error;
}

static uint32_t word_at(const uint8_t *bytes, uint32_t offset) {
    uint32_t word;
    __builtin_memcpy(&word, bytes + offset, sizeof word);
    return word;
}

/* The numbers that index memory, which a CRC alone cannot be trusted with. */
static bool is_in_range(const qp_node_inside *in, const qp_saved *saved, const uint8_t *bytes) {
    const qp_recording *sensor = &in->recording;
    if (in->field)
        return saved->count <= QP_MOST_LESSON_HOURS;
    if (saved->magic == KNOWLEDGE_MAGIC)
        return saved->count - 1 < QP_MOST_STATES &&
               word_at(bytes, offsetof(qp_knowledge, scaling.width)) ==
                   (sensor->spectra ? QP_BANDS : sensor->channels);
    if (saved->magic == PROGRESS_MAGIC)
        return saved->count <= QP_MOST_PENDING &&
               word_at(bytes, offsetof(qp_node_progress, framer.channels)) == sensor->channels &&
               word_at(bytes, offsetof(qp_node_progress, framer.spectra)) == sensor->spectra &&
               word_at(bytes, offsetof(qp_node_progress, framer.held)) < QP_SPECTRUM_READINGS;
    return saved->count <= QP_MOST_LESSON_FRAMES;
}

qp_error qp_node_load(qp_node *node, const void *bytes, size_t size) {
    qp_node_inside *in = node->inside;
    const qp_recording *sensor = &in->recording;
    qp_saved saved = {0};
    if (size >= sizeof saved)
        __builtin_memcpy(&saved, bytes, sizeof saved);
    uint32_t magic = saved.magic;
    if (magic != KNOWLEDGE_MAGIC && magic != LESSON_MAGIC && magic != PROGRESS_MAGIC)
        return refuse(node, QP_ERR_DAMAGED, "it is no saved part of a node");
    if (saved.version != VERSION)
        return refuse(node, QP_ERR_VERSION, "another release saved it");
    if (saved.size < sizeof saved || saved.size > size ||
        saved.crc != qp_crc(0, (const uint8_t *)bytes + CHECKED_FROM, saved.size - CHECKED_FROM))
        return refuse(node, QP_ERR_DAMAGED, "it is damaged or cut short");
    if (saved.kind != sensor->job || saved.channels != sensor->channels ||
        saved.spectra != sensor->spectra ||
        !(__builtin_fabsf(saved.rate - sensor->rate) <= RATE_TOLERANCE * sensor->rate))
        return refuse(node, QP_ERR_INVALID, "it is of another sensor or rate");
    if (saved.layout != in->model->layout_hash || saved.context != (uint32_t)in->model->context)
        return refuse(node, QP_ERR_INVALID, "it is of another model");
    if (!is_in_range(in, &saved, bytes) || saved.size != size_of(in, magic, saved.count))
        return refuse(node, QP_ERR_DAMAGED, "it is damaged or cut short");
    if (magic == PROGRESS_MAGIC && saved.lesson != lesson_of(node))
        return refuse(node, QP_ERR_INVALID, "it follows another lesson");
    if (magic == PROGRESS_MAGIC && !node->has_learned && in->stage != QP_STAGE_COLLECT &&
        in->stage != QP_STAGE_FAILED)
        return refuse(node, QP_ERR_INVALID, "the node is in the middle of learning");
    if (magic == LESSON_MAGIC && saved.count > in->lesson.capacity)
        return refuse(node, QP_ERR_MEMORY, "the node has no room for that lesson");

    if (bytes != home_of(in, magic))
        __builtin_memcpy(home_of(in, magic), bytes, saved.size);
    if (magic == PROGRESS_MAGIC && !in->field) {
        node->event = in->progress->event;
        node->is_being_taught = in->progress->to_teach != 0;
    }
    if (magic == PROGRESS_MAGIC)
        return QP_OK;
    if (magic == KNOWLEDGE_MAGIC && in->field)
        node->soil.dry_at = in->field_knowledge->dry_at;
    qp_clear_progress(node);
    node->has_learned = magic == KNOWLEDGE_MAGIC;
    in->stage = QP_STAGE_COLLECT;
    in->measured = 0;
    if (magic == LESSON_MAGIC)
        in->lesson.count = saved.count;
    return QP_OK;
}
