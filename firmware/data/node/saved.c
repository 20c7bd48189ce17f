/* A node's state as bytes. Each part lies in the node's memory just as it is stored. */
#include "../frames.h"
#include "inside.h"

#define KNOWLEDGE_MAGIC 0x4b4e5051u /* "QPNK" */
#define LESSON_MAGIC 0x4c4e5051u    /* "QPNL" */
#define PROGRESS_MAGIC 0x504e5051u  /* "QPNP" */
#define RATE_TOLERANCE 0.02f        /* a band is over 3% wide */

enum { VERSION = 1, CHECKED_FROM = offsetof(qp_saved, kind) };

_Static_assert(sizeof(qp_saved) == 48 && sizeof(qp_knowledge) == 12320 &&
                   sizeof(qp_node_progress) == 3948,
               "the formats of a node's parts");

static qp_saved *home_of(const qp_node_inside *in, uint32_t magic) {
    return magic == KNOWLEDGE_MAGIC  ? &in->knowledge->saved
           : magic == PROGRESS_MAGIC ? &in->progress->saved
                                     : (qp_saved *)(void *)in->lesson.memory - 1;
}

static uint32_t size_of(const qp_node_inside *in, uint32_t magic, uint32_t count) {
    if (magic == KNOWLEDGE_MAGIC)
        return sizeof(qp_knowledge) + (uint32_t)in->model->parameters * sizeof(float);
    if (magic == PROGRESS_MAGIC)
        return sizeof(qp_node_progress) + in->recent.capacity * sizeof(qp_frame);
    return sizeof(qp_saved) + count * sizeof(qp_frame);
}

static uint32_t lesson_of(const qp_node *node) {
    return node->has_learned ? node->inside->knowledge->saved.lesson : 0;
}

void qp_clear_progress(qp_node *node) {
    qp_node_inside *in = node->inside;
    __builtin_memset(in->progress, 0, size_of(in, PROGRESS_MAGIC, 0));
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
    in->progress->event = node->event;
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
    if (magic == PROGRESS_MAGIC) {
        node->event = in->progress->event;
        node->is_being_taught = in->progress->to_teach != 0;
        return QP_OK;
    }
    qp_clear_progress(node);
    node->has_learned = magic == KNOWLEDGE_MAGIC;
    in->stage = QP_STAGE_COLLECT;
    in->measured = 0;
    if (magic == LESSON_MAGIC)
        in->lesson.count = saved.count;
    return QP_OK;
}
