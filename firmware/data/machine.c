/* A machine's rows. A row's inputs are a frame's values, each in deviations from its mean over the
 * lesson, and its targets are the next frame's. */
#include "machine.h"

#include "../engine/kernels/rows.h"

#define LEAST_BAND_DEVIATION 0.15f /* so that a pure tone's rounding is not magnified */
#define LEAST_DEVIATION 1e-12f
#define LEAST_SHARE 1e-4f  /* of a channel's level: float32 resolves little more */
#define FARTHEST 1e6f      /* in deviations, so that no square overflows */
#define FARTHEST_ROW 64.0f /* so that a glitch does not wreck training */

static bool lacks_bands(const qp_frame *frame) {
    return frame->bands[0] == QP_MISSING_BAND;
}

static bool lacks_values(const qp_frame *frame) {
    return !qp_is_finite(frame->values[0]);
}

static const qp_frame *frame_at(const qp_readings_part *part, uint32_t index) {
    return qp_part_frame(qp_has_bands(part->frames) ? &qp_vibration_job : &qp_signals_job, part,
                         index);
}

static float value_of(const qp_frames *frames, const qp_frame *frame, uint32_t i) {
    return qp_has_bands(frames) ? (float)frame->bands[i] * QP_BAND_UNIT : frame->values[i];
}

static float clamped(float x, float least, float most) {
    return qp_smaller(qp_larger(x, least), most);
}

static void standardise(float *z, const qp_frames *frames, const qp_machine_scaling *scaling,
                        const qp_frame *frame, float farthest) {
    for (uint32_t i = 0; i < scaling->width; i++) {
        float x = (value_of(frames, frame, i) - scaling->mean[i]) * scaling->precision[i];
        z[i] = qp_flush(clamped(x, -farthest, farthest));
    }
}

bool qp_standardise(float *z, const qp_frames *frames, const qp_machine_scaling *scaling,
                    uint32_t index) {
    const qp_frame *frame =
        frame_at(&(qp_readings_part){.frames = frames, .end = frames->count}, index);
    if (frame) {
        qp_zero(z, QP_BANDS);
        standardise(z, frames, scaling, frame, FARTHEST);
    }
    return frame != NULL;
}

static void write_row(float *inputs, float *targets, const qp_readings_part *part, uint32_t index) {
    const qp_frame *now = frame_at(part, index), *next = frame_at(part, index + 1);
    for (int i = 0; i < part->frames->model->features; i++)
        inputs[i] = 0.0f, targets[i] = QP_MISSING;
    if (now)
        standardise(inputs, part->frames, &part->scaling->machine, now, FARTHEST_ROW);
    if (now && next)
        standardise(targets, part->frames, &part->scaling->machine, next, FARTHEST_ROW);
}

static uint32_t width_of(const qp_frames *frames, const qp_frame *frame) {
    uint32_t width = qp_has_bands(frames) ? QP_BANDS : 1;
    while (width < QP_MOST_CHANNELS && qp_is_finite(frame->values[width]))
        width++;
    return width;
}

/* The median of a channel's value and its last two, so that one glitch does not set its scale. */
static float without_glitch(const qp_readings_part *all, uint32_t index, uint32_t i) {
    const qp_frame *one = frame_at(all, index - 1), *two = frame_at(all, index - 2);
    float a = one->values[i], b = two->values[i];
    return clamped(frame_at(all, index)->values[i], qp_smaller(a, b), qp_larger(a, b));
}

static const char *measure(qp_scaling *scaling, const qp_readings_part *train) {
    const qp_frames *frames = train->frames;
    qp_readings_part all = {.frames = frames, .end = frames->count};
    qp_machine_scaling found = {0};
    float first[QP_BANDS] = {0}, squares[QP_BANDS] = {0}, count = 0.0f;
    /* Welford's way, from the first value, which sums no large squares. */
    for (uint32_t index = 0; index < all.end; index++) {
        const qp_frame *frame = frame_at(&all, index);
        bool has_bands = qp_has_bands(frames);
        if (!frame || !(has_bands || (frame_at(&all, index - 1) && frame_at(&all, index - 2))))
            continue;
        float share = qp_reciprocal(count += 1.0f);
        found.width = found.width ? found.width : width_of(frames, frame);
        for (uint32_t i = 0; i < found.width; i++) {
            float x = has_bands ? value_of(frames, frame, i) : without_glitch(&all, index, i);
            first[i] = count > 1.0f ? first[i] : x;
            x = qp_flush(x - first[i] - found.mean[i]);
            found.mean[i] = qp_fma(x, share, found.mean[i]);
            squares[i] += x * x * (1.0f - share);
        }
    }
    for (uint32_t i = 0; i < found.width; i++) {
        found.mean[i] += first[i];
        float least = qp_has_bands(frames)
                          ? LEAST_BAND_DEVIATION
                          : qp_fma(__builtin_fabsf(found.mean[i]), LEAST_SHARE, LEAST_DEVIATION);
        found.precision[i] = qp_rsqrt(qp_fma(squares[i], qp_reciprocal(count), least * least));
    }
    scaling->machine = found;

    uint32_t run = 0, context = (uint32_t)frames->model->context;
    for (uint32_t index = train->first; index < train->end && run <= context; index++)
        run = frame_at(train, index) ? run + 1 : 0;
    return run > context ? NULL : "the readings have too many gaps";
}

#define MACHINE_JOB(values)                                                                        \
    .features = values, .outputs = 2 * values, .frame_bytes = sizeof(qp_frame), .stride = 1,       \
    .recalled = 2, .fewest = 128, .frames_a_step = 2, .measure = measure, .write_row = write_row

const qp_readings_job qp_vibration_job = {MACHINE_JOB(QP_BANDS), .number = QP_VIBRATION,
                                          .channels = QP_MOST_AXES, .is_missing = lacks_bands};

const qp_readings_job qp_signals_job = {MACHINE_JOB(QP_MOST_CHANNELS), .number = QP_SIGNALS,
                                        .channels = QP_MOST_CHANNELS, .is_missing = lacks_values};
