#include "frames.h"

const qp_frame *qp_frames_at(const qp_frames *frames, uint32_t index) {
    uint32_t place = frames->oldest + index;
    place -= place < frames->capacity ? 0 : frames->capacity;
    return (const void *)(frames->memory + place * frames->frame_bytes);
}

void qp_frames_add(qp_frames *frames, const qp_frame *frame) {
    if (frames->count < frames->capacity)
        frames->count++;
    else if (++frames->oldest == frames->capacity)
        frames->oldest = 0;
    uint8_t *room = (uint8_t *)(uintptr_t)qp_frames_at(frames, frames->count - 1);
    for (uint32_t i = 0; i < frames->frame_bytes; i++)
        room[i] = ((const uint8_t *)frame)[i];
}

const qp_frame *qp_part_frame(const qp_readings_job *job, const qp_readings_part *part,
                              uint32_t index) {
    if (index >= part->end)
        return NULL;
    if (part->block) {
        uint32_t context = (uint32_t)part->frames->model->context,
                 within = index % (part->block + 1);
        index = index / (part->block + 1) * QP_PERIOD * context + part->offset + within;
        if (within == part->block)
            return NULL;
    }
    const qp_frame *frame = index < part->frames->count ? qp_frames_at(part->frames, index) : NULL;
    return frame && !job->is_missing(frame) ? frame : NULL;
}

void qp_part_write(const qp_readings_job *job, const qp_readings_part *part, qp_window window,
                   uint32_t index) {
    const qp_model *model = part->frames->model;
    for (int t = 0; t < model->context; t++, index += job->stride)
        job->write_row((float *)window.inputs + t * model->features,
                       (float *)window.targets + t * model->outputs / 2, part, index);
}

/* A source whose windows may begin at any frame. */
typedef struct {
    qp_source source;
    const qp_readings_job *job;
    const qp_readings_part *part;
} frame_source;

static void read_at_frame(const qp_source *source, const qp_model *model, qp_window window,
                          uint32_t first) {
    (void)model;
    const frame_source *from = (const frame_source *)source;
    qp_part_write(from->job, from->part, window, first);
}

const float *qp_part_predict(const qp_readings_job *job, const qp_readings_part *part,
                             qp_engine *engine, const float *weights, uint32_t last) {
    frame_source from = {{.read = read_at_frame}, job, part};
    return qp_predict(engine, weights, &from.source, last - qp_window_span(job, engine->model));
}
