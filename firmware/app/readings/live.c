#include "live.h"

enum {
    BATCH = 32,        /* readings, which is too few to complete two frames of vibration */
    KEPT_TOGETHER = 16 /* frames of vibration: 5 s, for one erase */
};

static const uint32_t file_start[] = {QP_MAGIC('Q', 'P', 'F', 'R'), 1};

static bool is_soil(const qp_live *live) {
    return live->recording->job == QP_JOB_SOIL;
}

/* Appends the new frames, or writes them all if none count as kept. */
static void keep(qp_live *live, qp_run *run) {
    uint32_t size = qp_frame_bytes(run->model), count = live->frames.count,
             from = live->kept * size;
    if (!live->is_kept || !run->is_stored ||
        count - live->kept < (is_soil(live) ? 1 : KEPT_TOGETHER))
        return;
    qp_run_store_inputs(run);
    qp_content all = {.link = run->link};
    qp_content_add(&all, file_start, sizeof file_start);
    qp_content_add(&all, live->memory, count * size);
    if (live->kept ? qp_store_update(run->store, QP_COLLECTED_FILE, sizeof file_start + from,
                                     live->memory + from, count * size - from)
                   : qp_store_save(run->store, QP_COLLECTED_FILE, &all))
        live->kept = count;
}

static void add_last_of(qp_live *live, const qp_frames *others, uint32_t most) {
    for (uint32_t i = others->count - qp_least(others->count, most); i < others->count; i++)
        qp_frames_add(&live->frames, qp_frames_at(others, i));
}

static void add(qp_live *live, qp_run *run, const qp_frame *frame) {
    if (live->frames.count == live->frames.capacity) {
        qp_frames full = live->frames;
        qp_frames_init(&live->frames, run->model, live->memory, full.capacity);
        add_last_of(live, &full, full.capacity / 2);
        live->kept = 0;
    }
    qp_frames_add(&live->frames, frame);
    keep(live, run);
}

static void take_back(qp_live *live, uint32_t hours) {
    qp_frames_take_back(&live->frames, hours);
    if (hours)
        live->kept = 0;
}

static qp_live_news add_hour(qp_live *live, qp_run *run, float water, bool is_state) {
    take_back(live, qp_probe_add(&live->probe, water, is_state));
    add(live, run, &(qp_frame){.water = live->probe.is_stuck ? __builtin_nanf("") : water});
    return QP_LIVE_FRAME;
}

/* No window of vibration may span a gap, and one missing frame sees to that. Each hour counts. */
static qp_live_news add_gap(qp_live *live, qp_run *run) {
    const qp_frames *frames = &live->frames;
    if (is_soil(live))
        return add_hour(live, run, __builtin_nanf(""), false);
    if (!frames->count || qp_frame_is_missing(run->model, qp_frames_at(frames, frames->count - 1)))
        return QP_LIVE_BUSY;
    add(live, run, &(qp_frame){.bands = {INT16_MIN}});
    return QP_LIVE_FRAME;
}

/* Hours that were checked before a reset show what is usual for the probe. */
static void recall_probe(qp_live *live, const qp_frames *hours) {
    for (uint32_t i = 0; is_soil(live) && hours && i < hours->count; i++)
        qp_probe_add(&live->probe, qp_frames_at(hours, i)->water, true);
}

static void read_kept(qp_live *live, qp_run *run) {
    qp_content file;
    qp_frame frame;
    uint32_t start[QP_COUNT_OF(file_start)], size = qp_frame_bytes(run->model);
    qp_store_open(run->store, &file, QP_COLLECTED_FILE,
                  sizeof start + live->frames.capacity * size);
    if (qp_content_read(&file, 0, start, sizeof start) &&
        qp_same_bytes(start, file_start, sizeof start))
        for (uint32_t at = sizeof start; qp_content_read(&file, at, &frame, size); at += size)
            qp_frames_add(&live->frames, &frame);
    qp_content_close(&file);
    live->kept = live->frames.count;
}

void qp_live_open(qp_live *live, qp_run *run, uint32_t capacity, bool is_kept,
                  const qp_frames *earlier) {
    qp_frames_init(&live->frames, run->model, live->memory, capacity);
    qp_framer_init(&live->framer, run->model, live->recording);
    live->is_open = true;
    live->is_kept = is_kept;
    live->kept = 0;
    live->probe = (qp_probe){0};
    live->fault = QP_NO_FAULT;
    if (is_kept && run->is_stored)
        read_kept(live, run);
    recall_probe(live, earlier);
    recall_probe(live, &live->frames);
    /* The board has no clock that outlasts its power, so any time away counts as one frame. */
    if (live->kept && live->kept < capacity)
        add_gap(live, run);
    else if (!live->kept && is_kept && earlier)
        add_last_of(live, earlier, capacity / 2);
    qp_port_sensor_start(live->recording);
}

qp_live_news qp_live_advance(qp_live *live, qp_run *run) {
    float values[BATCH * QP_MOST_CHANNELS];
    uint32_t count = 0;
    qp_sensor_status status = qp_port_sensor_read(values, is_soil(live) ? 1 : BATCH, &count);
    if (status != QP_SENSOR_OK && status != QP_SENSOR_STATE) {
        live->fault = status == QP_SENSOR_OVERRUN ? live->fault : (qp_fault)status;
        qp_framer_init(&live->framer, run->model, live->recording);
        qp_live_news news = count || !is_soil(live) ? add_gap(live, run) : QP_LIVE_NOTHING;
        return count || news == QP_LIVE_FRAME ? news : QP_LIVE_NOTHING;
    }
    qp_live_news news = count ? QP_LIVE_BUSY : QP_LIVE_NOTHING;
    for (uint32_t i = 0; i < count; i++) {
        if (!qp_framer_add(&live->framer, values + i * live->recording->channels))
            continue;
        const qp_frame *frame = &live->framer.frame;
        bool is_stuck;
        if (is_soil(live)) {
            news = add_hour(live, run, frame->water, status == QP_SENSOR_STATE);
            is_stuck = live->probe.is_stuck;
        } else if ((is_stuck = qp_frame_is_missing(run->model, frame))) {
            news = add_gap(live, run);
        } else {
            add(live, run, frame);
            news = QP_LIVE_FRAME;
        }
        live->fault = is_stuck ? QP_FAULT_STUCK : QP_NO_FAULT;
    }
    return news;
}

void qp_live_drop_doubtful(qp_live *live) {
    if (live->probe.is_doubtful)
        take_back(live, live->probe.hours);
}

uint32_t qp_live_present(const qp_live *live) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < live->frames.count; i++)
        present += !qp_frame_is_missing(live->frames.model, qp_frames_at(&live->frames, i));
    return present;
}
