#include "collected.h"

#define MAGIC QP_MAGIC('Q', 'P', 'F', 'R')

/* Version 1 ends before the scale. A machine has none, and writes that version. */
typedef struct {
    uint32_t magic, version;
    qp_soil_scale scale;
} file_start;

static uint32_t size_of(const file_start *start) {
    return start->version == 1 ? offsetof(file_start, scale) : sizeof *start;
}

void qp_collected_read(qp_readings_state *state, qp_run *run) {
    qp_content file;
    qp_frame frame;
    file_start start = {.version = 1, .scale = state->field.scale};
    uint32_t size = state->lesson->frame_bytes;
    state->kept = state->lesson->count = 0;
    if (!run->is_stored)
        return;
    qp_store_open(run->store, &file, QP_COLLECTED_FILE,
                  sizeof start + state->lesson->capacity * size);
    bool is_known = qp_content_read(&file, 0, &start, size_of(&start)) && start.magic == MAGIC &&
                    start.version - 1 < 2 && qp_content_read(&file, 0, &start, size_of(&start));
    for (uint32_t at = size_of(&start); is_known && qp_content_read(&file, at, &frame, size);
         at += size)
        qp_frames_add(state->lesson, &frame);
    qp_content_close(&file);
    if (is_known && start.version == 2)
        state->field.scale = start.scale;
    if (start.version == 1u + qp_is_soil(state))
        state->kept = state->lesson->count;
}

void qp_collected_keep(qp_readings_state *state, qp_run *run, uint32_t together) {
    const qp_frames *lesson = state->lesson;
    uint32_t size = lesson->count * lesson->frame_bytes, from = state->kept * lesson->frame_bytes;
    if (!run->is_stored || lesson->count - state->kept < together)
        return;
    qp_run_store_inputs(run);
    file_start start = {MAGIC, 1u + qp_is_soil(state), state->field.scale};
    qp_content all = {.link = run->link};
    qp_content_add(&all, &start, size_of(&start));
    qp_content_add(&all, lesson->memory, size);
    if (state->kept ? qp_store_update(run->store, QP_COLLECTED_FILE, size_of(&start) + from,
                                      lesson->memory + from, size - from)
                    : qp_store_save(run->store, QP_COLLECTED_FILE, &all))
        state->kept = lesson->count;
}

void qp_collected_make_room(qp_readings_state *state) {
    qp_frames full = *state->lesson;
    if (full.count < full.capacity)
        return;
    state->kept = state->lesson->count = 0;
    for (uint32_t i = full.count - full.capacity / 2; i < full.count; i++)
        qp_frames_add(state->lesson, qp_frames_at(&full, i));
}
