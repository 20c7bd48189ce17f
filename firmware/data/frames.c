#include "frames.h"

const qp_frame *qp_frames_at(const qp_frames *frames, uint32_t index) {
    return (const void *)(frames->memory + index * frames->frame_bytes);
}

void qp_frames_add(qp_frames *frames, const qp_frame *frame) {
    uint32_t size = frames->frame_bytes;
    if (frames->count < frames->capacity)
        frames->count++;
    else
        __builtin_memmove(frames->memory, frames->memory + size, (frames->count - 1) * size);
    __builtin_memmove(frames->memory + (frames->count - 1) * size, frame, size);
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
    uint32_t last = index + qp_window_span(job, model);
    uint32_t usable = job->unbroken_from ? job->unbroken_from(part, index, last) : index;
    for (int t = 0; t < model->context; t++, index += job->stride)
        job->write_row((float *)window.inputs + t * model->features,
                       (float *)window.targets + t * model->outputs / 2, part,
                       (int32_t)(index - usable) < 0 ? part->end : index);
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
