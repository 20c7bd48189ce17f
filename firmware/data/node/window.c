/* A window's verdict. The memory sees its mean, and the network sees the order of its frames. */
#include "../../engine/kernels/rows.h"
#include "../machine.h"
#include "../readings.h"
#include "inside.h"

#define LEAST_VARIANCE 0.01f /* of a prediction, in the lesson's variances */
/* With its whole vote, the network alarms at a third more than its usual surprise. Healthy windows
 * of a machine with a rhythm stay within about a fifth. */
#define SURPRISE_WEIGHT 3.0f

static float length(const float *x) {
    return qp_root(qp_dot(x, x, QP_BANDS));
}

static uint32_t largest(const float *x, uint32_t count) {
    uint32_t found = 0;
    for (uint32_t i = 1; i < count; i++)
        found = __builtin_fabsf(x[i]) > __builtin_fabsf(x[found]) ? i : found;
    return found;
}

/* The sum of squares about the weighted mean, kept up as values come, in West's way. */
typedef struct {
    float weight, mean, squares;
} spread;

static void include(spread *of, float x, float weight) {
    float error = qp_flush(x - of->mean), before = of->weight;
    float share = weight * qp_reciprocal(of->weight += weight);
    of->mean = qp_fma(error, share, of->mean);
    of->squares = qp_fma(qp_flush(error * error), before * share, of->squares);
}

/* node->rows holds the standardised frames, and each after the first is predicted from those before
 * it. An error that lasts the whole window is a change of level, which is the memory's to judge, so
 * it is taken out. The simple predictor is the better of the window's mean and the frame before. */
static void ask_network(qp_machine_window *window, qp_node_inside *node, const qp_frames *frames,
                        uint32_t end) {
    qp_scaling scaling = {.machine = node->knowledge->scaling};
    qp_readings_part part = {.frames = frames, .scaling = &scaling, .end = end};
    const float *outputs =
        qp_part_predict(qp_job_of(node->model), &part, node->engine, node->weights, end - 1);
    int context = node->model->context, features = node->model->features;
    float surprises[QP_BANDS] = {0}, ours = 0.0f, by_mean = QP_TINY, by_last = QP_TINY;
    for (uint32_t i = 0; i < scaling.machine.width; i++) {
        spread weighted = {0}, errors = {0}, values = {0}, steps = {0};
        float last = node->rows[i];
        for (int t = 1; t < context; t++) {
            const float *predicted = outputs + 2 * features * (t - 1) + i;
            float value = node->rows[t * QP_BANDS + (int)i], error = value - predicted[0];
            float variance = qp_exp(qp_smaller(2.0f * predicted[features], 20.0f));
            include(&weighted, error, qp_reciprocal(variance + LEAST_VARIANCE));
            include(&errors, error, 1.0f);
            include(&values, value, 1.0f);
            include(&steps, value - last, 1.0f);
            last = value;
        }
        surprises[i] = weighted.squares;
        ours += errors.squares, by_mean += values.squares, by_last += steps.squares;
    }
    float count = (float)((context - 1) * (int32_t)scaling.machine.width);
    window->summary.surprise = qp_root(qp_sum(surprises, QP_BANDS) * qp_reciprocal(count));
    window->skill = 1.0f - (ours + QP_TINY) * qp_reciprocal(by_mean < by_last ? by_mean : by_last);
    window->worst = largest(surprises, scaling.machine.width);
}

/* Writes the whitened mean of frames `first` to `end`, none of which is missing. A band's is that
 * of its amplitude, since the mean of logarithms would make little of a tone that comes in strokes.
 */
static void level_of(float *level, const qp_node_inside *node, const qp_frames *frames,
                     uint32_t first, uint32_t end) {
    const qp_machine_scaling *scaling = &node->knowledge->scaling;
    float z[QP_BANDS], share = qp_reciprocal((float)(int32_t)(end - first));
    qp_zero(level, QP_BANDS);
    for (uint32_t index = first; !qp_has_bands(frames) && index < end; index++) {
        qp_standardise(z, frames, scaling, index);
        QP_EACH(i, QP_BANDS) level[i] = qp_flush(qp_fma(z[i], share, level[i]));
    }
    for (int band = 0; qp_has_bands(frames) && band < QP_BANDS; band++) {
        int strongest = QP_MISSING_BAND;
        float amplitude = 0.0f;
        for (uint32_t index = first; index < end; index++)
            if (qp_frames_at(frames, index)->bands[band] > strongest)
                strongest = qp_frames_at(frames, index)->bands[band];
        for (uint32_t index = first; index < end; index++)
            amplitude += qp_exp((float)(qp_frames_at(frames, index)->bands[band] - strongest) *
                                (0.5f * QP_BAND_UNIT));
        float mean = qp_fma((float)strongest, QP_BAND_UNIT, 2.0f * qp_log(amplitude * share));
        level[band] = (mean - scaling->mean[band]) * scaling->precision[band];
    }
    qp_whiten(level, node->knowledge);
}

bool qp_describe(qp_machine_window *window, qp_node_inside *node, const qp_frames *frames,
                 uint32_t end, bool asks_network) {
    const qp_knowledge *knowledge = node->knowledge;
    uint32_t context = (uint32_t)node->model->context;
    float *rows = node->rows, *rows_end = rows + context * QP_BANDS;
    bool is_whole = qp_standardise(rows, frames, &knowledge->scaling, end - context - 1);
    for (uint32_t t = 0; is_whole && t < context; t++)
        is_whole =
            qp_standardise(rows + t * QP_BANDS, frames, &knowledge->scaling, end - context + t);
    if (!is_whole)
        return false;

    *window =
        (qp_machine_window){.summary.windows = 1.0f, .frames = frames, .first = end - context};
    level_of(window->summary.centre, node, frames, window->first, end);
    if (asks_network)
        ask_network(window, node, frames, end);
    float mean[QP_BANDS] = {0}, squares = 0.0f;
    for (float *row = rows; row < rows_end; row += QP_BANDS) {
        qp_whiten(row, knowledge);
        qp_add(mean, row, QP_BANDS);
    }
    qp_scale(mean, mean, qp_reciprocal((float)(int32_t)context), QP_BANDS);
    for (float *row = rows; row < rows_end; row += QP_BANDS) {
        QP_EACH(i, QP_BANDS) row[i] = qp_flush(row[i] - mean[i]);
        squares += qp_dot(row, row, QP_BANDS);
    }
    window->summary.scatter = squares * qp_reciprocal(knowledge->usual_scatter);
    return true;
}

typedef struct {
    int first, end;
} span;

/* Writes the mean of some rows, and returns their sum of squares about it. */
static float summarise(float *mean, const float *rows, span of) {
    float squares = 0.0f, count = (float)(of.end - of.first);
    qp_zero(mean, QP_BANDS);
    for (const float *row = rows + of.first * QP_BANDS; row < rows + of.end * QP_BANDS;
         row += QP_BANDS) {
        qp_add(mean, row, QP_BANDS);
        squares += qp_dot(row, row, QP_BANDS);
    }
    QP_EACH(i, QP_BANDS) mean[i] = qp_flush(mean[i] * qp_reciprocal(qp_larger(count, 1.0f)));
    return qp_fma(-count, qp_dot(mean, mean, QP_BANDS), squares);
}

/* What is kept on either side of a break at row `at`. A side that is shorter than the break would
 * fit any frame, so it is left out too. Returns how many rows are kept. */
static int sides_of(span sides[2], int at, int context) {
    int skipped = context / 4, after = at + skipped;
    sides[0] = (span){0, at < skipped ? 0 : at};
    sides[1] = (span){context - after < skipped ? context : after, context};
    return sides[0].end + context - sides[1].first;
}

/* A healthy window may have one break: a quarter of it that is left out, with a state of its own on
 * either side. That explains a knock, a start or a change of speed that the lesson never showed.
 * Returns the scatter that is left, as if the window were whole. */
static float residual_with_break(float *residual, const qp_node_inside *node,
                                 const qp_machine_window *window) {
    int context = node->model->context, best = 0;
    float mean[QP_BANDS], side[QP_BANDS], least = __builtin_inff();
    span sides[2];
    for (int at = 0; at <= context - context / 4; at++) {
        float share = qp_reciprocal((float)sides_of(sides, at, context));
        float left = summarise(mean, node->rows, sides[0]);
        left = share * (left + summarise(mean, node->rows, sides[1]));
        if (left < least)
            least = left, best = at;
    }
    float a_row = qp_reciprocal((float)sides_of(sides, best, context));
    qp_zero(residual, QP_BANDS);
    for (int s = 0; s < 2; s++) {
        float share = (float)(sides[s].end - sides[s].first) * a_row;
        if (sides[s].end == sides[s].first)
            continue;
        level_of(mean, node, window->frames, window->first + (uint32_t)sides[s].first,
                 window->first + (uint32_t)sides[s].end);
        qp_add(mean, window->planted, QP_BANDS);
        qp_residual(side, node->knowledge, mean, window->summary.scatter);
        qp_scale(side, side, share, QP_BANDS);
        /* Halfway between two states, the sides may choose one each. They must not cancel, so the
         * lesser is turned round. */
        float *lesser = length(side) < length(residual) ? side : residual;
        if (qp_dot(residual, side, QP_BANDS) < 0.0f)
            qp_scale(lesser, lesser, -1.0f, QP_BANDS);
        QP_EACH(i, QP_BANDS) residual[i] = qp_flush(residual[i] + side[i]);
    }
    return least * (float)context * qp_reciprocal(node->knowledge->usual_scatter);
}

qp_verdict qp_judge(const qp_node_inside *node, const qp_machine_window *window) {
    const qp_knowledge *knowledge = node->knowledge;
    const qp_healthy *summary = &window->summary;
    float whole[QP_BANDS], broken[QP_BANDS];
    float usual = qp_residual(whole, knowledge, summary->centre, summary->scatter);
    float left = residual_with_break(broken, node, window);
    float *residual = length(broken) < length(whole) ? broken : whole;

    qp_verdict verdict = {.distance = length(residual)};
    float times = summary->surprise * qp_reciprocal(qp_larger(usual, knowledge->usual_surprise));
    /* The vote was earned near the healthy states, so it fades to half at their limits. */
    float vote = knowledge->vote * qp_larger(1.5f - qp_larger(verdict.distance, 0.5f), 0.0f);
    /* Nobody can foresee a knock or a start, so the network has no vote on a clear break. */
    if (summary->scatter <= QP_PASSING || 2.0f * left > summary->scatter)
        verdict.surprise = SURPRISE_WEIGHT * vote * qp_larger(times - 1.0f, 0.0f);
    verdict.score = qp_larger(verdict.surprise, verdict.distance);

    /* A fault of level upsets the network too, so the memory's cause comes first. */
    qp_cause *cause = &verdict.cause;
    qp_unwhiten(residual, knowledge);
    cause->index = largest(residual, knowledge->scaling.width);
    cause->change = residual[cause->index] < 0.0f ? QP_LOWER : QP_HIGHER;
    if (verdict.distance <= 1.0f && verdict.surprise > verdict.distance)
        cause->index = window->worst, cause->change = QP_RHYTHM;
    if (node->recording.job == QP_VIBRATION)
        cause->hz = (float)(int32_t)(cause->index + 1) * node->recording.rate *
                    (1.0f / QP_SPECTRUM_READINGS);
    return verdict;
}
