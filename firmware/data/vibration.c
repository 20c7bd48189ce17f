/* A machine's vibration. A row's inputs are a frame's bands, each in deviations from its healthy
 * mean, and its targets are the next frame's. */
#include "../engine/kernels/rows.h"
#include "frames.h"

#define BAND_UNIT (1.0f / 256)
/* Added to each band's variance. Healthy machines wander by this much, 0.65 dB, however steady one
 * recording was. It also keeps the covariance positive definite. */
#define LEAST_VARIANCE (0.15f * 0.15f)
#define LEAST_THRESHOLD 8.0f
#define AMPLE_FRAMES 512.0f /* with fewer to learn from, the least spreads are wider */
#define HEADROOM 1.25f      /* over the highest healthy score */

/* About what chance alone gives. A few windows that happen to agree must not set less. */
static const float least_spread[QP_MEASURES] = {0.04f, 0.04f, 0.045f, 0.04f};

static bool is_missing(const qp_frame *frame) {
    return frame->bands[0] == QP_MISSING_BAND;
}

static const qp_frame *frame_at(const qp_readings_part *part, uint32_t index) {
    return qp_part_frame(&qp_vibration_job, part, index);
}

static void centre(float *centred, const qp_frame *frame, const qp_scaling *scaling) {
    for (int band = 0; band < QP_BANDS; band++)
        centred[band] = qp_fma(frame->bands[band], BAND_UNIT, -scaling->vibration.mean[band]);
}

static void standardise(float *z, const qp_frame *frame, const qp_scaling *scaling) {
    centre(z, frame, scaling);
    QP_EACH(band, QP_BANDS) z[band] *= scaling->vibration.precision[band];
}

static void write_row(float *inputs, float *targets, const qp_readings_part *part, uint32_t index) {
    const qp_frame *now = frame_at(part, index), *next = frame_at(part, index + 1);
    QP_EACH(band, QP_BANDS) inputs[band] = 0.0f, targets[band] = QP_MISSING;
    if (now)
        standardise(inputs, now, part->scaling);
    if (now && next)
        standardise(targets, next, part->scaling);
}

/* Row i of a lower triangle begins here. */
static int row_start(int i) {
    return i * (i + 1) / 2;
}

/* Cholesky's factor L of a covariance, in its place, but with 1 / L[i][i] on the diagonal. */
static void factorise(float *triangle) {
    for (int i = 0; i < QP_BANDS; i++) {
        for (int j = 0; j <= i; j++) {
            float *row = triangle + row_start(i), *above = triangle + row_start(j), left = row[j];
            for (int k = 0; k < j; k++)
                left = qp_fma(-row[k], above[k], left);
            row[j] = j < i ? left * above[j] : qp_rsqrt(qp_larger(left, 0.5f * LEAST_VARIANCE));
        }
    }
}

/* x = L^-1 x, whose length is Mahalanobis's distance. */
static void whiten(float *x, const float *triangle) {
    for (int i = 0; i < QP_BANDS; triangle += ++i) {
        float left = x[i];
        for (int k = 0; k < i; k++)
            left = qp_fma(-triangle[k], x[k], left);
        x[i] = left * triangle[i];
    }
}

/* The logarithm of the RMS of the frames from `first` on, but for a constant. One must be there. */
static float loudness(const qp_readings_part *part, uint32_t first) {
    int strongest = QP_MISSING_BAND;
    float energy = 0.0f, count = 0.0f;
    for (uint32_t index = first; index < part->end; index++) {
        const qp_frame *frame = frame_at(part, index);
        for (int band = 0; frame && band < QP_BANDS; band++)
            strongest = frame->bands[band] > strongest ? frame->bands[band] : strongest;
    }
    for (uint32_t index = first; index < part->end; index++) {
        const qp_frame *frame = frame_at(part, index);
        for (int band = 0; frame && band < QP_BANDS; band++)
            energy += qp_exp((float)(frame->bands[band] - strongest) * BAND_UNIT);
        count += frame ? 1.0f : 0.0f;
    }
    return 0.5f * qp_fma((float)strongest, BAND_UNIT, qp_log(energy * qp_reciprocal(count)));
}

static const char *measure(qp_scaling *scaling, const qp_readings_part *train) {
    float *mean = scaling->vibration.mean, *covariance = scaling->vibration.whitening;
    float x[QP_BANDS], count = 0.0f;
    qp_zero(mean, QP_BANDS);
    qp_zero(covariance, row_start(QP_BANDS));
    /* Welford's way, which sums no large squares. */
    for (uint32_t index = train->first; index < train->end; index++) {
        const qp_frame *frame = frame_at(train, index);
        if (!frame)
            continue;
        float share = qp_reciprocal(count += 1.0f), *entry = covariance;
        centre(x, frame, scaling);
        for (int i = 0; i < QP_BANDS; i++) {
            mean[i] = qp_fma(x[i], share, mean[i]);
            for (int j = 0; j <= i; j++, entry++)
                *entry = qp_fma(x[i] * (1.0f - share), x[j], *entry);
        }
    }
    qp_scale(covariance, covariance, qp_reciprocal(count), row_start(QP_BANDS));
    for (int i = 0; i < QP_BANDS; i++)
        scaling->vibration.precision[i] = qp_rsqrt(covariance[row_start(i) + i] += LEAST_VARIANCE);
    factorise(covariance);
    scaling->vibration.loudness = loudness(train, train->first);

    uint32_t run = 0, context = (uint32_t)train->frames->model->context;
    for (uint32_t index = train->first; index < train->end && run <= 2 * context; index++)
        run = frame_at(train, index) ? run + 1 : 0;
    return run > 2 * context ? NULL : "the readings have too many gaps";
}

const qp_readings_job qp_vibration_job = {.features = QP_BANDS,
                                          .outputs = 2 * QP_BANDS,
                                          .frame_bytes = sizeof(int16_t[QP_BANDS]),
                                          .stride = 1,
                                          .recalled = 2,
                                          .fewest = 128,
                                          .validation_share = 4,
                                          .frames_a_step = 2,
                                          .is_missing = is_missing,
                                          .measure = measure,
                                          .write_row = write_row};

/* Over the `context` frames before `end`. */
static bool measure_window(float *measures, qp_engine *engine, const float *weights,
                           const qp_scaling *scaling, const qp_frames *frames, uint32_t end) {
    qp_readings_part part = {.frames = frames, .scaling = scaling, .end = end};
    uint32_t context = (uint32_t)engine->model->context;
    for (uint32_t back = 1; back <= context + 1; back++)
        if (!frame_at(&part, end - back))
            return false;

    const float *mean = qp_part_predict(&qp_vibration_job, &part, engine, weights, end - 2);
    float surprise = 0.0f, distance = 0.0f, x[QP_BANDS], total[QP_BANDS] = {0};
    for (uint32_t index = end - context; index < end; index++, mean += 2 * QP_BANDS) {
        const float *log_deviation = mean + QP_BANDS, *precision = scaling->vibration.precision;
        standardise(x, qp_frames_at(frames, index), scaling);
        for (int band = 0; band < QP_BANDS; band++) {
            float least = LEAST_VARIANCE * precision[band] * precision[band];
            x[band] = (x[band] - mean[band]) * qp_rsqrt(qp_exp(2.0f * log_deviation[band]) + least);
        }
        surprise += qp_dot(x, x, QP_BANDS);
        centre(x, qp_frames_at(frames, index), scaling);
        whiten(x, scaling->vibration.whitening);
        distance += qp_dot(x, x, QP_BANDS);
        qp_add(total, x, QP_BANDS);
    }
    float a_frame = qp_reciprocal((float)(int32_t)context), a_value = a_frame * (1.0f / QP_BANDS);
    measures[QP_SURPRISE] = qp_root(surprise * a_value);
    measures[QP_DISTANCE] = qp_root(distance * a_value);
    measures[QP_SHIFT] = qp_root(qp_dot(total, total, QP_BANDS) * a_frame * a_value);
    /* By the root, a change of a few percent stands out, yet it takes a fifth to raise an alarm. */
    float louder = loudness(&part, end - context) - scaling->vibration.loudness;
    measures[QP_LOUDNESS] = qp_root(__builtin_fabsf(louder));
    return true;
}

static qp_verdict verdict_of(const float *measures, const qp_limits *limits) {
    qp_verdict verdict;
    for (int m = 0; m < QP_MEASURES; m++)
        verdict.scores[m] = (measures[m] - limits->usual[m]) * qp_reciprocal(limits->spread[m]);
    verdict.score = qp_max(verdict.scores, QP_MEASURES);
    verdict.alarm = !(verdict.score <= limits->threshold);
    return verdict;
}

bool qp_detect(qp_verdict *verdict, qp_engine *engine, const float *weights,
               const qp_scaling *scaling, const qp_limits *limits, const qp_frames *frames) {
    float measures[QP_MEASURES];
    if (!measure_window(measures, engine, weights, scaling, frames, frames->count))
        return false;
    *verdict = verdict_of(measures, limits);
    return true;
}

void qp_calibration_begin(qp_calibration *calibration, const qp_readings *readings,
                          const float *weights) {
    const qp_readings_job *job = &qp_vibration_job;
    uint32_t end = qp_window_span(job, readings->train.frames->model) + job->recalled;
    *calibration = (qp_calibration){.readings = readings, .weights = weights, .end = end};
}

/* The training part may hold states of the machine that the validation part lacks, and the
 * validation part shows how frames fare that were not learned. Each limit is the larger one's. */
static void set_limits(qp_calibration *calibration) {
    qp_limits *limits = &calibration->limits;
    /* A machine wanders as the root of time, and a short recording has seen little of that. The
     * network follows such a drift, and the other measures must allow for it. */
    float frames = (float)(int32_t)calibration->readings->train.frames->count;
    float caution = frames < AMPLE_FRAMES ? qp_root(AMPLE_FRAMES * qp_reciprocal(frames)) : 1.0f;
    for (int m = 0; m < QP_MEASURES; m++) {
        limits->spread[m] = least_spread[m] * (m == QP_SURPRISE ? 1.0f : caution);
        for (int p = 0; p < 2; p++) {
            float share = qp_reciprocal(qp_larger(calibration->parts[p].count, 1.0f));
            float deviation = qp_root(calibration->parts[p].squares[m] * share);
            limits->usual[m] = qp_larger(limits->usual[m], calibration->parts[p].mean[m]);
            limits->spread[m] = qp_larger(limits->spread[m], deviation);
        }
    }
    float highest = verdict_of(calibration->highest, limits).score;
    limits->threshold = qp_larger(LEAST_THRESHOLD, HEADROOM * highest);
}

bool qp_calibration_advance(qp_calibration *calibration, qp_engine *engine) {
    const qp_readings *readings = calibration->readings;
    const qp_frames *frames = readings->train.frames;
    uint32_t end = calibration->end;
    float measures[QP_MEASURES];
    if (end > frames->count) {
        set_limits(calibration);
        return true;
    }
    calibration->end += QP_VERDICT_FRAMES;
    if (!measure_window(measures, engine, calibration->weights, &readings->scaling, frames, end))
        return false;

    int p = end - (uint32_t)engine->model->context / 2 > readings->validation.first;
    float share = qp_reciprocal(calibration->parts[p].count += 1.0f);
    for (int m = 0; m < QP_MEASURES; m++) {
        float *mean = &calibration->parts[p].mean[m], error = measures[m] - *mean;
        *mean = qp_fma(error, share, *mean);
        calibration->parts[p].squares[m] += error * (measures[m] - *mean);
        calibration->highest[m] = qp_larger(calibration->highest[m], measures[m]);
    }
    return false;
}
