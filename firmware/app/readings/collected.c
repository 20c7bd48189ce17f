#include "collected.h"

static const uint32_t file_start[] = {QP_MAGIC('Q', 'P', 'F', 'R'), 1};

void qp_collected_read(qp_readings_state *state, qp_run *run) {
    qp_content file;
    qp_frame frame;
    uint32_t start[QP_COUNT_OF(file_start)], size = state->live->frame_bytes;
    state->kept = state->live->count = 0;
    if (!run->is_stored)
        return;
    qp_store_open(run->store, &file, QP_COLLECTED_FILE,
                  sizeof start + state->live->capacity * size);
    if (qp_content_read(&file, 0, start, sizeof start) &&
        qp_same_bytes(start, file_start, sizeof start))
        for (uint32_t at = sizeof start; qp_content_read(&file, at, &frame, size); at += size)
            qp_frames_add(state->live, &frame);
    qp_content_close(&file);
    state->kept = state->live->count;
}

void qp_collected_keep(qp_readings_state *state, qp_run *run, uint32_t together) {
    const qp_frames *live = state->live;
    uint32_t size = live->count * live->frame_bytes, from = state->kept * live->frame_bytes;
    if (!run->is_stored || live->count - state->kept < together)
        return;
    qp_run_store_inputs(run);
    qp_content all = {.link = run->link};
    qp_content_add(&all, file_start, sizeof file_start);
    qp_content_add(&all, live->memory, size);
    if (state->kept ? qp_store_update(run->store, QP_COLLECTED_FILE, sizeof file_start + from,
                                      live->memory + from, size - from)
                    : qp_store_save(run->store, QP_COLLECTED_FILE, &all))
        state->kept = live->count;
}

void qp_collected_half_fill(qp_readings_state *state, const qp_frames *others) {
    uint32_t wanted = qp_least(others->count, state->live->capacity / 2);
    for (uint32_t i = others->count - wanted; i < others->count; i++)
        qp_frames_add(state->live, qp_frames_at(others, i));
}

void qp_collected_make_room(qp_readings_state *state) {
    qp_frames full = *state->live;
    if (full.count < full.capacity)
        return;
    state->kept = state->live->count = 0;
    qp_collected_half_fill(state, &full);
}
