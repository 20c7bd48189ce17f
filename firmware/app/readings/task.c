#include "task.h"

#include "../run/best.h"

#define MAGIC QP_MAGIC('Q', 'P', 'R', 'I')

enum { MOST_FRAMES = 1 << 20 };

_Static_assert(sizeof(qp_readings_header) == 56, "readings image format");
_Static_assert(sizeof(qp_readings_state) <= QP_READINGS_BYTES, "as the memory plan has it");

qp_readings_state *qp_readings_of(const qp_run *run) {
    return run->task == &qp_readings_task ? *(qp_readings_state **)run->task_state : NULL;
}

static bool is_soil(const qp_readings_state *state) {
    return state->header.recording.job == QP_JOB_SOIL;
}

/* 0 if the header is at odds with itself. The recording has been found to suit the model. */
static uint32_t count_frames(const qp_readings_header *header, const qp_model *model) {
    const qp_recording *recording = &header->recording;
    const uint32_t sizes[] = {recording->channels * sizeof(float), qp_frame_bytes(model), 0,
                              qp_frame_bytes(model)};
    uint32_t rest = header->start.size - sizeof *header, count = recording->count;
    if (header->start.version != 1 || header->form >= QP_COUNT_OF(sizes) ||
        header->about_bytes > rest || count > 16 * MOST_FRAMES ||
        count * sizes[header->form] != rest - header->about_bytes)
        return 0;
    uint32_t hops = count / (QP_SPECTRUM_READINGS / 2);
    if (header->form == QP_FORM_READINGS && recording->spectra)
        count = hops ? (hops - 1) / recording->spectra : 0;
    return count <= MOST_FRAMES ? count : 0;
}

static bool read_frames(qp_readings_state *state, const qp_content *image) {
    const qp_recording *recording = &state->header.recording;
    bool is_raw = state->header.form == QP_FORM_READINGS;
    uint32_t size =
        is_raw ? recording->channels * sizeof(float) : qp_frame_bytes(state->frames.model);
    union {
        float values[QP_CHUNK_BYTES / sizeof(float)];
        uint8_t bytes[QP_CHUNK_BYTES];
    } chunk;
    for (uint32_t done = 0, count; done < recording->count; done += count) {
        count = qp_least(sizeof chunk / size, recording->count - done);
        if (!qp_content_read(image, sizeof state->header + done * size, &chunk, count * size))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            if (!is_raw)
                qp_frames_add(&state->frames, (const void *)(chunk.bytes + i * size));
            else if (qp_framer_add(&state->live.framer, chunk.values + i * recording->channels))
                qp_frames_add(&state->frames, &state->live.framer.frame);
        }
        qp_keep_alive(image->link);
    }
    return true;
}

/* Twice what a verdict needs, since the older half makes room for new ones. */
static uint32_t frames_watched(const qp_model *model) {
    return 2 * qp_frames_recalled(model);
}

static qp_problem load(qp_run *run, const qp_content *image) {
    static const qp_source no_test;
    qp_problem malformed = qp_problem_of("bad-text", "The image of readings is malformed.", 0);
    qp_readings_state *state = qp_memory_take(&run->memory, QP_RAM_INTERNAL, QP_READINGS_BYTES);
    if (!state)
        return qp_memory_shortage(&run->memory);
    __builtin_memset(state, 0, sizeof *state);
    *(qp_readings_state **)run->task_state = state;
    const qp_readings_header *header = &state->header;
    if (!qp_content_read(image, 0, &state->header, sizeof *header))
        return malformed;
    if (qp_framer_init(&state->live.framer, run->model, &header->recording) != QP_OK)
        return qp_problem_of("bad-model", "The model is not one for these readings.", 0);
    uint32_t count = count_frames(header, run->model), size = qp_frame_bytes(run->model);
    if (count < qp_frames_fewest(run->model))
        return count ? qp_problem_of("bad-text", "The model needs # frames to learn from.",
                                     qp_frames_fewest(run->model))
                     : malformed;

    /* The same for what is still to be collected, so that it is sure to fit once it has been. */
    run->is_live = header->form >= QP_FORM_TO_COLLECT;
    uint32_t bytes = (count + (run->is_live ? frames_watched(run->model) : 0)) * size;
    uint8_t *block = qp_memory_take(&run->memory, QP_RAM_EXTERNAL, bytes);
    if (!block)
        return qp_memory_shortage(&run->memory);
    bool is_collecting = header->form == QP_FORM_TO_COLLECT;
    state->live.recording = &header->recording;
    state->live.memory = is_collecting ? block : block + count * size;
    run->sources[QP_TRAIN] = is_collecting ? NULL : &state->readings.train.source;
    run->sources[QP_VALIDATION] = &state->readings.validation.source;
    run->sources[QP_TEST] = &no_test;
    if (is_collecting)
        return QP_NO_PROBLEM;

    const char *why;
    qp_frames_init(&state->frames, run->model, block, count);
    if (!read_frames(state, image))
        return malformed;
    if (qp_readings_init(&state->readings, &state->frames, &why) != QP_OK)
        return (qp_problem){"bad-text", "The readings cannot be learned: $.", 0, why};
    return QP_NO_PROBLEM;
}

static qp_problem check_successor(const qp_run *run, const qp_content *image) {
    (void)run, (void)image;
    return qp_problem_of("bad-request",
                         "Weights are scaled to their readings, and cannot continue on others.", 0);
}

static void begin(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    state->is_calibrating = state->is_ready = state->live.is_open = false;
    state->live.fault = QP_NO_FAULT;
    state->live.frames.count = state->since_verdict = 0;
    state->sent = (qp_verdicts){0};
}

static qp_live_news listen(qp_readings_state *state, qp_run *run) {
    qp_fault before = state->live.fault;
    qp_live_news news = qp_live_advance(&state->live, run);
    if (state->live.fault != before)
        qp_send_fault(&state->sent, run, state->live.fault);
    return news;
}

static bool collect(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    uint32_t wanted = state->header.recording.count;
    qp_live_news news = QP_LIVE_FRAME;
    if (state->live.is_open)
        news = listen(state, run);
    else
        qp_live_open(&state->live, run, wanted, true, NULL);
    if (news == QP_LIVE_FRAME && !state->live.fault)
        qp_show_collected(run, state->live.frames.count, wanted);
    bool is_full = news == QP_LIVE_FRAME && state->live.frames.count == wanted;
    if (is_full)
        qp_live_drop_doubtful(&state->live);
    /* If these will not do, the older half goes and it keeps collecting. */
    state->is_ready = is_full && 2 * qp_live_present(&state->live) >= wanted &&
                      qp_readings_init(&state->readings, &state->live.frames, NULL) == QP_OK;
    return news == QP_LIVE_NOTHING;
}

static bool list_collected(qp_run *run, qp_content *image) {
    qp_readings_state *state = qp_readings_of(run);
    if (!state->is_ready)
        return false;
    qp_run_store_inputs(run);
    qp_readings_header *header = &state->collected;
    *header = state->header;
    header->form = QP_FORM_COLLECTED;
    header->about_bytes = header->start.hash = 0;
    *image = (qp_content){.link = run->link};
    qp_content_add(image, header, sizeof *header);
    qp_content_add(image, state->live.memory, header->recording.count * qp_frame_bytes(run->model));
    header->start.size = image->size;
    return qp_content_crc(image, &header->start.hash, sizeof header->start, image->size);
}

/* The limits follow from the weights and the frames, so they are found again after a reset. */
static bool calibrate(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    const float *weights = qp_best_weights(run);
    if (!weights || is_soil(state)) {
        state->is_ready = weights != NULL;
        return true;
    }
    if (!state->is_calibrating)
        qp_calibration_begin(&state->calibration, &state->readings, weights);
    state->is_calibrating = true;
    qp_instructions before;
    qp_port_instructions(&before);
    state->is_ready = qp_calibration_advance(&state->calibration, &run->engine);
    if (run->state == QP_TRAINING)
        qp_run_count_instructions(run, &before, &run->ledger.instructions.evaluation);
    if (state->is_ready)
        qp_show_threshold(run, state->calibration.limits.threshold);
    return state->is_ready;
}

static void evaluate(qp_readings_state *state, qp_run *run) {
    const qp_frames *frames = &state->live.frames;
    const qp_scaling *scaling = &state->readings.scaling;
    const qp_limits *limits = &state->calibration.limits;
    const float *weights = qp_best_weights(run);
    qp_outlook outlook;
    qp_verdict verdict;
    if (is_soil(state)) {
        if (!state->live.probe.is_doubtful &&
            qp_forecast(&outlook, &run->engine, weights, scaling, frames))
            qp_send_forecast(&state->sent, run, &outlook,
                             qp_frames_at(frames, frames->count - 1)->water);
    } else if (++state->since_verdict >= QP_VERDICT_FRAMES &&
               qp_detect(&verdict, &run->engine, weights, scaling, limits, frames)) {
        state->since_verdict = 0;
        qp_send_verdict(&state->sent, run, &verdict, limits->threshold);
    }
}

static bool serve(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    if (!state->is_ready)
        return calibrate(run) && !state->is_ready;
    if (!run->is_live)
        return true;
    /* A forecast looks back ten days, which a reset must not lose. A verdict needs seconds. */
    if (!state->live.is_open)
        qp_live_open(&state->live, run, frames_watched(run->model), is_soil(state), &state->frames);
    qp_live_news news = listen(state, run);
    if (news == QP_LIVE_FRAME)
        evaluate(state, run);
    return news == QP_LIVE_NOTHING;
}

const qp_task qp_readings_task = {.magic = MAGIC,
                                  .load = load,
                                  .check_successor = check_successor,
                                  .begin = begin,
                                  .collect = collect,
                                  .list_collected = list_collected,
                                  .conclude = calibrate,
                                  .serve = serve};
