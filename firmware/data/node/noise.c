/* The covariance of a healthy window's mean. It comes from differences between frames that are
 * close in time, so no number of states can widen it. Differences that are far larger than the rest
 * are jumps, such as knocks and stops, and are left out. */
#include "../../engine/kernels/rows.h"
#include "../machine.h"
#include "inside.h"

enum { LAG = 2 };          /* neighbouring frames of vibration share readings */
enum { FEWEST_MOVES = 8 }; /* that give a variance */
enum { ROUNDS = 4 };       /* of leaving jumps out, and measuring what remains */
#define JUMP 3.5f          /* deviations beyond a usual difference's length */
#define QUARTER_PI 0.785398163f
#define RIDGE 0.01f /* of each variance: two channels may be copies of each other */

/* In natural logarithms of energy. Even a pure tone has a little noise. And a frame of more than
 * two spectra has less by chance, but the machine is no steadier for that, so some is put back. */
#define LEAST_BAND_NOISE 0.03f
#define BAND_WANDER 0.08f
/* A channel that barely changes is taken to resolve a hundredth of its level. */
#define COARSEST_STEP 0.01f

typedef struct {
    const qp_frames *frames;
    const qp_machine_scaling *scaling;
    int width;
    bool *is_jump; /* for each frame: from the one LAG before it, or across a gap */
    float least[QP_BANDS], variance[QP_BANDS];
} survey;

static int row_start(int i) {
    return i * (i + 1) / 2;
}

static float as_float(uint32_t count) {
    return (float)(int32_t)count;
}

/* The mean of the `span` frames up to `last`, less that of those `lag` earlier. */
static bool difference(float *d, const survey *of, uint32_t last, uint32_t span, uint32_t lag) {
    float late[QP_BANDS], early[QP_BANDS], share = qp_reciprocal(as_float(span));
    qp_zero(d, QP_BANDS);
    for (uint32_t back = 0; back < span; back++) {
        if (!qp_standardise(late, of->frames, of->scaling, last - back) ||
            !qp_standardise(early, of->frames, of->scaling, last - back - lag))
            return false;
        QP_EACH(i, QP_BANDS) d[i] = qp_flush(qp_fma(late[i] - early[i], share, d[i]));
    }
    return true;
}

/* The size of a channel's values, in its deviations. */
static float level_of(const survey *of, int i) {
    return qp_fma(__builtin_fabsf(of->scaling->mean[i]), of->scaling->precision[i], 1.0f);
}

/* A channel's is that of rounding to its smallest step. */
static void find_least_variances(survey *of, uint32_t spectra) {
    const qp_machine_scaling *scaling = of->scaling;
    bool has_bands = qp_has_bands(of->frames);
    float averaged_away =
        qp_larger(1.0f - 2.0f * qp_reciprocal(as_float(spectra + !spectra)), 0.0f);
    float of_band = qp_root(
        qp_fma(BAND_WANDER * BAND_WANDER, averaged_away, LEAST_BAND_NOISE * LEAST_BAND_NOISE));
    for (int i = 0; i < of->width; i++) {
        float noise = has_bands ? of_band * scaling->precision[i] : COARSEST_STEP * level_of(of, i);
        of->least[i] = noise * noise;
    }
    float d[QP_BANDS];
    for (uint32_t index = 1; !has_bands && index < of->frames->count; index++)
        for (int i = difference(d, of, index, 1, 1) ? 0 : of->width; i < of->width; i++)
            if (d[i] != 0.0f && d[i] * d[i] * (1.0f / 12) < of->least[i])
                of->least[i] = d[i] * d[i] * (1.0f / 12);
}

/* A channel may switch so often that its jumps would pass for its noise. They weigh less in the
 * mean absolute difference, so the clipping starts from that. */
static void guess_variances(survey *of) {
    float d[QP_BANDS], sums[QP_BANDS] = {0}, count = 0.0f;
    for (uint32_t index = 0; index < of->frames->count; index++) {
        if (!difference(d, of, index, 1, LAG))
            continue;
        QP_EACH(i, QP_BANDS) sums[i] += __builtin_fabsf(d[i]);
        count += 1.0f;
    }
    for (int i = 0; i < of->width; i++) {
        float mean = qp_flush(sums[i] * qp_reciprocal(count));
        of->variance[i] = QUARTER_PI * mean * mean; /* exact for Gaussian noise */
    }
}

/* A round of sigma clipping. A channel may read exactly 0 while its machine is off, so its variance
 * is at least that of the differences in which it has moved for a whole window. */
static void find_jumps(survey *of) {
    float longest = qp_root(as_float((uint32_t)of->width)) + JUMP, weights[QP_BANDS] = {0};
    float d[QP_BANDS], squares[QP_BANDS] = {0}, count = 0.0f;
    struct {
        int run;
        float squares, count;
    } moving[QP_MOST_CHANNELS] = {0};
    int channels = qp_has_bands(of->frames) ? 0 : of->width;
    for (int i = 0; i < of->width; i++)
        weights[i] = 0.5f * qp_reciprocal(of->variance[i] + of->least[i]);
    for (uint32_t index = 0; index < of->frames->count; index++) {
        bool is_usual = difference(d, of, index, 1, LAG);
        QP_EACH(i, QP_BANDS) d[i] *= d[i];
        is_usual = is_usual && qp_dot(d, weights, QP_BANDS) < longest * longest;
        of->is_jump[index] = !is_usual;
        if (is_usual)
            qp_add(squares, d, QP_BANDS), count += 1.0f;
        for (int i = 0; i < channels; i++) {
            moving[i].run = d[i] > 0.0f ? moving[i].run + 1 : 0;
            if (is_usual && moving[i].run > of->frames->model->context)
                moving[i].squares += d[i], moving[i].count += 1.0f;
        }
    }
    for (int i = 0; i < of->width; i++) {
        float mean = squares[i] * qp_reciprocal(qp_larger(count, 1.0f));
        if (i < channels && moving[i].count >= FEWEST_MOVES)
            mean = qp_larger(mean, moving[i].squares * qp_reciprocal(moving[i].count));
        of->variance[i] = 0.5f * mean;
    }
}

/* Adds the covariance of one frame's noise, as such differences show it, times `weight`. */
static void add_differences(float *covariance, const survey *of, uint32_t span, uint32_t lag,
                            float weight) {
    float d[QP_BANDS], count = 0.0f;
    for (int is_adding = 0; is_adding < 2; is_adding++) {
        float share = 0.5f * weight * as_float(span) * qp_reciprocal(qp_larger(count, 1.0f));
        for (uint32_t index = 0, calm = 0; index < of->frames->count; index++) {
            calm = of->is_jump[index] ? 0 : calm + 1;
            if (calm + LAG < span + lag)
                continue;
            count += 1.0f;
            if (!is_adding || !difference(d, of, index, span, lag))
                continue;
            for (int i = 0; i < of->width; i++)
                for (int j = 0; j <= i; j++)
                    covariance[row_start(i) + j] += share * d[i] * d[j];
        }
    }
}

/* Channels that move together from row to row are taken to drift together. */
static void add_drift(float *covariance, const survey *of, const qp_node_inside *node) {
    float times[QP_MOST_CHANNELS];
    for (int i = 0; i < of->width; i++) {
        float drift = qp_drift(node, i, of->variance[i] + of->least[i], level_of(of, i));
        times[i] = drift * qp_rsqrt(covariance[row_start(i) + i]);
    }
    for (int i = 0; i < of->width; i++)
        for (int j = 0; j <= i; j++)
            covariance[row_start(i) + j] *= qp_fma(times[i], times[j], 1.0f);
}

/* Cholesky's factor L of a covariance, in its place, but with 1 / L[i][i] on the diagonal. */
static void factorise(float *triangle, const survey *of) {
    for (int i = 0; i < of->width; i++) {
        for (int j = 0; j <= i; j++) {
            float *row = triangle + row_start(i), *above = triangle + row_start(j), left = row[j];
            for (int k = 0; k < j; k++)
                left = qp_fma(-row[k], above[k], left);
            row[j] = j < i ? qp_flush(left * above[j]) : qp_rsqrt(qp_larger(left, of->least[i]));
        }
    }
}

void qp_measure_noise(qp_node_inside *node) {
    qp_knowledge *knowledge = node->knowledge;
    const qp_frames *lesson = &node->lesson;
    survey of = {lesson,
                 &knowledge->scaling,
                 (int)knowledge->scaling.width,
                 (bool *)(node->scratch + lesson->count),
                 {0},
                 {0}};
    uint32_t context = (uint32_t)lesson->model->context;
    float *covariance = knowledge->whitening;
    bool has_bands = qp_has_bands(lesson);
    find_least_variances(&of, node->recording.spectra);
    guess_variances(&of);
    for (int round = 0; round < ROUNDS; round++)
        find_jumps(&of);
    qp_zero(covariance, QP_TRIANGLE);
    /* A slow channel's noise lingers, so single frames show little of it, and half-windows more. */
    add_differences(covariance, &of, 1, LAG,
                    qp_reciprocal(as_float(has_bands ? context : 4 * context)));
    for (int i = 0; i < of.width; i++)
        covariance[row_start(i) + i] += of.least[i];
    if (!has_bands) {
        add_drift(covariance, &of, node);
        add_differences(covariance, &of, context / 2, context / 2,
                        qp_reciprocal(as_float(context)));
    }
    for (int i = 0; i < of.width; i++) {
        float *variance = &covariance[row_start(i) + i];
        *variance = qp_larger(*variance, of.variance[i] * qp_reciprocal(as_float(context)));
        *variance *= 1.0f + RIDGE;
    }
    factorise(covariance, &of);
}

void qp_whiten(float *x, const qp_knowledge *knowledge) {
    const float *row = knowledge->whitening;
    for (uint32_t i = 0; i < knowledge->scaling.width; row += ++i) {
        float left = x[i];
        for (uint32_t k = 0; k < i; k++)
            left = qp_fma(-row[k], x[k], left);
        x[i] = qp_flush(left * row[i]);
    }
}

void qp_unwhiten(float *x, const qp_knowledge *knowledge) {
    for (int i = (int)knowledge->scaling.width - 1; i >= 0; i--) {
        const float *row = knowledge->whitening + row_start(i);
        float own = qp_reciprocal(row[i]), sum = own * x[i], variance = own * own;
        for (int k = 0; k < i; k++) {
            sum = qp_fma(row[k], x[k], sum);
            variance = qp_fma(row[k], row[k], variance);
        }
        x[i] = sum * qp_rsqrt(variance);
    }
}
