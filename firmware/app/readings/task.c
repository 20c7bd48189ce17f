#include "task.h"

#include "field.h"
#include "lesson.h"
#include "machine.h"
#include "verdicts.h"

#define MAGIC QP_MAGIC('Q', 'P', 'R', 'I')

enum { MOST_FRAMES = 1 << 20 };

_Static_assert(sizeof(qp_readings_header) == 56, "readings image format");
_Static_assert(sizeof(qp_readings_state) <= QP_READINGS_BYTES, "as the memory plan has it");

qp_readings_state *qp_readings_of(const qp_run *run) {
    return run->task == &qp_readings_task ? *(qp_readings_state **)run->task_state : NULL;
}

/* 0 if the header is at odds with itself. The recording has been found to suit the model. */
static uint32_t count_frames(const qp_readings_header *header, const qp_model *model) {
    const qp_recording *recording = &header->recording;
    const uint32_t sizes[] = {recording->channels * sizeof(float), qp_frame_bytes(model), 0,
                              qp_frame_bytes(model)};
    uint32_t rest = header->start.size - sizeof *header, count = recording->count;
    bool has_facts = recording->job == QP_SOIL && header->start.version > 1;
    if (header->start.version - 1 >= QP_READINGS_IMAGE || header->form >= QP_COUNT_OF(sizes) ||
        header->about_bytes > rest || count > 16 * MOST_FRAMES ||
        count * sizes[header->form] + has_facts * sizeof(qp_field_facts) !=
            rest - header->about_bytes)
        return 0;
    uint32_t hops = count / (QP_SPECTRUM_READINGS / 2);
    if (header->form == QP_FORM_READINGS && recording->spectra)
        count = hops ? (hops - 1) / recording->spectra : 0;
    if (recording->job != QP_SOIL && header->form == QP_FORM_FRAMES)
        return qp_least(count, QP_MOST_LESSON_FRAMES); /* the node is taught the rest */
    return count <= MOST_FRAMES ? count : 0;
}

static bool read_frames(qp_readings_state *state, qp_frames *frames, const qp_content *image) {
    const qp_recording *recording = &state->header.recording;
    bool is_raw = state->header.form == QP_FORM_READINGS;
    uint32_t size = is_raw ? recording->channels * sizeof(float) : frames->frame_bytes;
    uint32_t all = is_raw ? recording->count : frames->capacity;
    union {
        float values[QP_CHUNK_BYTES / sizeof(float)];
        uint8_t bytes[QP_CHUNK_BYTES];
    } chunk;
    for (uint32_t done = 0, count; done < all; done += count) {
        count = qp_least(sizeof chunk / size, all - done);
        if (!qp_content_read(image, sizeof state->header + done * size, &chunk, count * size))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            if (!is_raw)
                qp_frames_add(frames, (const void *)(chunk.bytes + i * size));
            else if (qp_framer_add(&state->framer, chunk.values + i * recording->channels))
                qp_frames_add(frames, &state->framer.frame);
        }
        qp_keep_alive(image->link);
    }
    return true;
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
    if (qp_framer_init(&state->framer, run->model, &header->recording) != QP_OK)
        return qp_problem_of("bad-model", "The model is not one for these readings.", 0);
    uint32_t count = count_frames(header, run->model);
    if (count < qp_frames_fewest(run->model))
        return count ? qp_problem_of("bad-text", "The model needs # frames to learn from.",
                                     qp_frames_fewest(run->model))
                     : malformed;

    run->is_live = header->form >= QP_FORM_TO_COLLECT;
    uint32_t end = header->start.size - header->about_bytes - sizeof(qp_field_facts);
    if (qp_is_soil(state) && !qp_field_load(state, image, end))
        return malformed;
    qp_frames *frames = qp_learner_open(state, run, count);
    if (!frames)
        return run->memory.missing_bytes ? qp_memory_shortage(&run->memory) : malformed;
    run->sources[QP_TRAIN] = NULL;
    if (header->form == QP_FORM_TO_COLLECT)
        return QP_NO_PROBLEM;

    const char *why;
    if (!read_frames(state, frames, image))
        return malformed;
    if (qp_readings_init(&state->readings, frames, &why) != QP_OK)
        return (qp_problem){"bad-text", "The readings cannot be learned: $.", 0, why};
    run->sources[QP_TRAIN] = &state->readings.train.source;
    run->sources[QP_VALIDATION] = &state->readings.validation.source;
    run->sources[QP_TEST] = &no_test;
    return QP_NO_PROBLEM;
}

static qp_problem check_successor(const qp_run *run, const qp_content *image) {
    (void)run, (void)image;
    return qp_problem_of("bad-request",
                         "Weights are scaled to their readings, and cannot continue on others.", 0);
}

static void begin(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    state->has_enough = state->is_listening = false;
    state->fault = QP_NO_FAULT;
    state->sent = (qp_verdicts){0};
    state->machine = (qp_machine_state){0};
    qp_learner_begin(state, run);
}

static bool is_mostly_present(const qp_frames *frames) {
    uint32_t present = 0;
    for (uint32_t i = 0; i < frames->count; i++)
        present += !qp_frame_is_missing(frames->model, qp_frames_at(frames, i));
    return 2 * present >= frames->count;
}

static bool collect(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    const qp_frames *frames = state->lesson;
    qp_heard heard = (qp_is_soil(state) ? qp_field_listen : qp_machine_listen)(state, run);
    if (heard == QP_HEARD_FRAME && !state->fault)
        qp_show_collected(run, frames->count, frames->capacity);
    /* If these will not do, the older half goes and it keeps collecting. */
    state->has_enough = heard == QP_HEARD_FRAME && frames->count == frames->capacity &&
                        is_mostly_present(frames) &&
                        qp_readings_init(&state->readings, frames, NULL) == QP_OK;
    return heard == QP_HEARD_NOTHING;
}

static bool list_collected(qp_run *run, qp_content *image) {
    qp_readings_state *state = qp_readings_of(run);
    if (!state->has_enough)
        return false;
    qp_run_store_inputs(run);
    qp_readings_header *header = &state->collected;
    *header = state->header;
    header->start.version = QP_READINGS_IMAGE;
    header->form = QP_FORM_COLLECTED;
    header->about_bytes = header->start.hash = 0;
    *image = (qp_content){.link = run->link};
    qp_content_add(image, header, sizeof *header);
    qp_content_add(image, state->lesson->memory, state->lesson->count * state->lesson->frame_bytes);
    if (qp_is_soil(state))
        qp_content_add(image, &state->field, sizeof state->field);
    header->start.size = image->size;
    return qp_content_crc(image, &header->start.hash, sizeof header->start, image->size);
}

static bool conclude(qp_run *run) {
    return qp_learner_conclude(qp_readings_of(run), run);
}

static bool serve(qp_run *run) {
    qp_readings_state *state = qp_readings_of(run);
    return (qp_is_soil(state) ? qp_field_serve : qp_machine_serve)(state, run);
}

const qp_task qp_readings_task = {.magic = MAGIC,
                                  .load = load,
                                  .check_successor = check_successor,
                                  .begin = begin,
                                  .collect = collect,
                                  .list_collected = list_collected,
                                  .conclude = conclude,
                                  .serve = serve};
