/* Frames as a source of windows. Window n of a run begins at the first frame that is not missing
 * from first + qp_random(key, n) % starts on, with key = qp_random(seed, QP_STREAM_WINDOWS). */
#include "readings.h"

#include "../engine/random.h"

const qp_readings_job *qp_job_of(const qp_model *model) {
    if (model->head == QP_HEAD_LAPLACE)
        return &qp_soil_job;
    return model->features == QP_MOST_CHANNELS ? &qp_signals_job : &qp_vibration_job;
}

uint32_t qp_frame_bytes(const qp_model *model) {
    const qp_readings_job *job = qp_job_of(model);
    bool reads_floats = model->head == QP_HEAD_GAUSSIAN || model->head == QP_HEAD_LAPLACE;
    bool suits = reads_floats && model->features == job->features && model->outputs == job->outputs;
    return suits ? job->frame_bytes : 0;
}

bool qp_frame_is_missing(const qp_model *model, const qp_frame *frame) {
    return qp_job_of(model)->is_missing(frame);
}

uint32_t qp_frames_recalled(const qp_model *model) {
    return qp_window_span(qp_job_of(model), model) + qp_job_of(model)->recalled;
}

uint32_t qp_frames_fewest(const qp_model *model) {
    uint32_t fewest = qp_job_of(model)->fewest,
             of_windows = 6 * (qp_window_span(qp_job_of(model), model) + 2);
    return fewest > of_windows ? fewest : of_windows;
}

void qp_frames_init(qp_frames *frames, const qp_model *model, void *memory, uint32_t capacity) {
    static const qp_soil unstated = {.dry_at = __builtin_nanf("")};
    *frames = (qp_frames){model, memory, qp_frame_bytes(model), capacity, 0, &unstated};
}

static uint32_t next_present(const qp_readings_part *part, uint32_t index) {
    while (index < part->end && !qp_part_frame(qp_job_of(part->frames->model), part, index))
        index++;
    return index;
}

static void read_window(const qp_source *source, const qp_model *model, qp_window window,
                        uint32_t first) {
    const qp_readings_part *part = (const qp_readings_part *)source;
    qp_part_write(qp_job_of(model), part, window, part->first + first * qp_job_of(model)->stride);
}

static void draw_window(const qp_source *source, const qp_model *model, qp_window window,
                        qp_cursor *cursor, uint32_t seed, uint32_t n) {
    (void)cursor;
    const qp_readings_part *part = (const qp_readings_part *)source;
    uint32_t frames = part->end - part->first, span = qp_window_span(qp_job_of(model), model) + 1;
    uint32_t starts = frames > span ? frames - span : 1;
    uint32_t start = part->first + qp_random(qp_random(seed, QP_STREAM_WINDOWS), n) % starts;
    qp_part_write(qp_job_of(model), part, window, next_present(part, start));
}

qp_readings_part qp_part_of(const qp_frames *frames, const qp_scaling *scaling, uint32_t first,
                            uint32_t end) {
    uint32_t rows = first < end ? (end - first - 1) / qp_job_of(frames->model)->stride : 0;
    return (qp_readings_part){
        {draw_window, read_window, rows, NULL}, frames, scaling, first, end, 0, 0};
}

/* The part that has `block` contexts of each period, from `offset` contexts on. Held out from all
 * over the lesson, validation meets each of a machine's states, and so does training. */
static qp_readings_part blocks_of(const qp_frames *frames, const qp_scaling *scaling,
                                  uint32_t block, uint32_t offset) {
    uint32_t context = (uint32_t)frames->model->context, lead_in = QP_LEAD_IN * context;
    uint32_t reach = frames->count + lead_in - offset * context, period = QP_PERIOD * context;
    uint32_t size = block * context, rest = reach % period < size ? reach % period : size;
    qp_readings_part part =
        qp_part_of(frames, scaling, offset ? 0 : lead_in, reach / period * (size + 1) + rest);
    part.block = size;
    part.offset = offset * context - lead_in;
    return part;
}

static const char *prepare(qp_readings *readings, const qp_frames *frames) {
    const qp_readings_job *job = qp_job_of(frames->model);
    qp_readings_part all = qp_part_of(frames, NULL, 0, frames->count);
    uint32_t present = 0;
    for (uint32_t index = 0; index < frames->count; index++)
        present += qp_part_frame(job, &all, index) != NULL;
    if (present < qp_frames_fewest(frames->model))
        return "there are too few readings";

    if (!job->validation_share) {
        uint32_t training = QP_PERIOD - QP_VALIDATING;
        readings->train = blocks_of(frames, &readings->scaling, training, 0);
        readings->validation = blocks_of(frames, &readings->scaling, QP_VALIDATING, training);
        readings->most_steps = (present - present * QP_VALIDATING / QP_PERIOD) / job->frames_a_step;
        return job->measure(&readings->scaling, &readings->train);
    }
    /* Counted in frames that are there, so that a long gap leaves neither part empty. */
    uint32_t training = present - present / job->validation_share;
    uint32_t first = next_present(&all, 0), split = first;
    for (uint32_t n = 0; n < training; n++)
        split = next_present(&all, split + 1);
    readings->train = qp_part_of(frames, &readings->scaling, first, split);
    readings->validation = qp_part_of(frames, &readings->scaling, split, frames->count);
    readings->most_steps = training / job->frames_a_step;
    return job->measure(&readings->scaling, &readings->train);
}

qp_error qp_readings_init(qp_readings *readings, const qp_frames *frames, const char **why) {
    const char *fault = prepare(readings, frames);
    if (fault && why)
        *why = fault;
    return fault ? QP_ERR_INVALID : QP_OK;
}
