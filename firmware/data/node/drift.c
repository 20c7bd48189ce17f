/* How far a slow channel may go in health, beyond where the lesson saw it. */
#include "../machine.h"
#include "inside.h"

/* A channel drifts if the means of the lesson's eighths vary far more than its noise explains. Like
 * a random walk, it will then go about three of its deviations further in the next two lessons. */
enum { BLOCKS = 8 };
#define DRIFT_BEYOND_NOISE 8.0f
#define DRIFT_TO_COME 3.0f
#define MODEST_DRIFT 0.04f /* of its level, which puts its limit about a quarter away */
#define MODEST_DEVIATIONS 0.25f
#define CHANNEL_JUMP 5.0f /* deviations of a step from one row to the next */

static float mean_of(const float *values, uint32_t count) {
    float sum = 0.0f;
    for (uint32_t index = 0; index < count; index++)
        sum += values[index];
    return qp_flush(sum * qp_reciprocal((float)(int32_t)count));
}

/* The ranges of the windows in the lesson's first half and in its second. */
typedef struct {
    float lowest[2], highest[2];
} ranges;

static ranges ranges_of(const float *values, uint32_t count, uint32_t context) {
    ranges of = {{__builtin_inff(), __builtin_inff()}, {-__builtin_inff(), -__builtin_inff()}};
    for (uint32_t first = 0; first + context <= count; first++) {
        float mean = mean_of(values + first, context);
        int half = 2 * first + context > count;
        of.highest[half] = mean > of.highest[half] ? mean : of.highest[half];
        of.lowest[half] = mean < of.lowest[half] ? mean : of.lowest[half];
    }
    return of;
}

/* Takes out the mean of each stretch between jumps, so that a change of state is no drift. */
static void centre_stretches(float *values, uint32_t count, float variance) {
    for (uint32_t first = 0, end = 1; end <= count; end++) {
        float step = end < count ? values[end] - values[end - 1] : QP_MISSING;
        if (step * step < 2.0f * CHANNEL_JUMP * CHANNEL_JUMP * variance)
            continue;
        for (float mean = mean_of(values + first, end - first); first < end; first++)
            values[first] = qp_is_finite(mean) ? qp_flush(values[first] - mean) : 0.0f;
    }
}

float qp_drift(const qp_node_inside *node, int channel, float noise, float level) {
    const qp_frames *lesson = &node->lesson;
    uint32_t count = lesson->count, size = count / BLOCKS;
    float z[QP_BANDS], *values = node->scratch;
    for (uint32_t index = 0; index < count; index++) {
        z[channel] = QP_MISSING; /* which a missing frame leaves */
        qp_standardise(z, lesson, &node->knowledge->scaling, index);
        values[index] = z[channel];
    }
    ranges halves = ranges_of(values, count, (uint32_t)lesson->model->context);
    centre_stretches(values, count, noise);

    float between = 0.0f, slow = -noise, share = qp_reciprocal((float)(int32_t)size);
    for (uint32_t block = 0; block < BLOCKS; block++) {
        float mean = mean_of(values + block * size, size);
        between = qp_fma(mean, mean * (1.0f / BLOCKS), between);
    }
    for (uint32_t index = 0; index < BLOCKS * size; index++)
        slow = qp_fma(values[index], values[index] * share * (1.0f / BLOCKS), slow);
    /* What comes and goes within an eighth is no drift, nor is a cycle that both halves show. */
    float lasting = between * qp_reciprocal(qp_larger(slow, between + QP_TINY));
    between = lasting * qp_larger(between - DRIFT_BEYOND_NOISE * noise * share, 0.0f);
    float risen = halves.highest[1] - halves.highest[0],
          fallen = halves.lowest[0] - halves.lowest[1];
    float differs = 2.0f * (__builtin_fabsf(risen) + __builtin_fabsf(fallen));
    float found = DRIFT_TO_COME * qp_root(qp_smaller(differs * differs, between));
    /* Nor is a warm-up that has settled: a large drift needs new ground in the second half. */
    float modest = qp_fma(MODEST_DRIFT, level, MODEST_DEVIATIONS);
    return qp_smaller(found, qp_larger(modest, qp_larger(risen, 0.0f) + qp_larger(fallen, 0.0f)));
}
