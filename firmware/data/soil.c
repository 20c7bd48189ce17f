/* A field's drying. A forecast starts from a rule of thumb: part of the last day's fall persists,
 * and part of the water above the last three days' lowest drains. Two models learn what that gets
 * wrong, and the forecast takes the mean of their corrections: a median regression, and the
 * network. Both see only how far the water has risen and fallen, in units of a day's mean change.
 */
#include "../engine/kernels/rows.h"
#include "../engine/random.h"
#include "frames.h"

enum { DAY = 24, LAGS = 8, FEATURES = QP_SOIL_FEATURES, HOURS_RECALLED = 192 };
enum { RISES = 0, FALLS = LAGS, ABOVE_LOWEST = 2 * LAGS, BELOW_HIGHEST = ABOVE_LOWEST + 4 };
enum { LIVELINESS = FEATURES - 1 };
enum { DAY_LAG = 4, THREE_DAYS = 2 }; /* places in `lags` and `spans` */

static const uint32_t lags[LAGS] = {1, 3, 6, 12, DAY, 48, 96, HOURS_RECALLED};
static const uint32_t spans[4] = {6, DAY, 72, HOURS_RECALLED};
static const uint32_t horizons[QP_HORIZONS] = {12, DAY, 48, 72};
static const float root_days[QP_HORIZONS] = {0.707106781f, 1.0f, 1.41421356f, 1.73205081f};

#define FALL_PERSISTS 0.3f
#define EXCESS_DRAINS 0.15f
#define RANGE_IN_SCALE 0.3f
#define HOURS_TO_HALF_TRUST 2000.0f
#define REGRESSION_RATE 0.001f

typedef struct {
    float now;
    float rule, scale; /* for a change over one day */
} outset;

static bool is_missing(const qp_frame *frame) {
    return !qp_is_finite(frame->water);
}

static const qp_frame *frame_at(const qp_readings_part *part, uint32_t index) {
    return qp_part_frame(&qp_soil_job, part, index);
}

/* Writes the features at frame `index`, which is there. A missing hour reads as the one after it.
 */
static outset look_back(float *x, const qp_readings_part *part, uint32_t index) {
    /* Every row of training comes this way, so it walks the ring itself. */
    const float *ring = (const void *)part->frames->memory;
    const float *hour = &qp_frames_at(part->frames, index)->water;
    float sign = part->scaling->soil.sign;
    float now = *hour, then = now, lowest = now, highest = now;
    for (uint32_t back = 0, lag = 0, span = 0; lag < LAGS;) {
        uint32_t stop = lags[lag] < spans[span] ? lags[lag] : spans[span];
        for (uint32_t last = stop < index ? stop : index; back < last; back++) {
            hour = (hour == ring ? ring + part->frames->capacity : hour) - 1;
            if (*hour >= lowest && *hour <= highest)
                then = *hour;
            else if (*hour < lowest)
                then = lowest = *hour;
            else if (*hour > highest) /* and a NaN is none of the three */
                then = highest = *hour;
        }
        if (stop == lags[lag]) {
            x[RISES + lag] = qp_larger(sign * (now - then), 0.0f);
            x[FALLS + lag++] = qp_larger(sign * (then - now), 0.0f);
        }
        if (stop == spans[span]) {
            x[ABOVE_LOWEST + span] = sign > 0.0f ? now - lowest : highest - now;
            if (span++)
                x[BELOW_HIGHEST + span - 2] = sign > 0.0f ? highest - now : now - lowest;
        }
    }
    float excess = x[ABOVE_LOWEST + THREE_DAYS], unit = part->scaling->soil.unit;
    x[LIVELINESS] = RANGE_IN_SCALE * (excess + x[BELOW_HIGHEST + THREE_DAYS - 1]);
    outset from = {now, -sign * qp_fma(FALL_PERSISTS, x[FALLS + DAY_LAG], EXCESS_DRAINS * excess),
                   unit + x[LIVELINESS]};
    qp_scale(x, x, qp_reciprocal(unit), FEATURES);
    return from;
}

/* What the rule gets wrong at each horizon, over `scale` and the root of its days. */
static void find_errors(float *errors, const qp_readings_part *part, uint32_t index, outset from,
                        float scale) {
    for (int h = 0; h < QP_HORIZONS; h++) {
        const qp_frame *later = frame_at(part, index + horizons[h]);
        errors[h] = later ? qp_fma(-from.rule, root_days[h], later->water - from.now) *
                                qp_reciprocal(scale * root_days[h])
                          : QP_MISSING;
    }
}

static void write_row(float *inputs, float *targets, const qp_readings_part *part, uint32_t index) {
    for (int i = 0; i < FEATURES; i++)
        inputs[i] = 0.0f;
    for (int h = 0; h < QP_HORIZONS; h++)
        targets[h] = QP_MISSING;
    if (!frame_at(part, index))
        return;
    outset from = look_back(inputs, part, index);
    find_errors(targets, part, index, from, from.scale);
    /* A downpour is a hundred times an ordinary day's change: the logarithm keeps both in view. */
    for (int i = 0; i < FEATURES; i++)
        inputs[i] = 0.5f * qp_log(qp_fma(inputs[i], 3.0f, 1.0f));
}

/* Gradient descent on the absolute error, over twice as many random hours as there are. A few weeks
 * then move the slopes only a little way from zero. Returns the share of the rule's error that was
 * left in the second half. */
static float regress(qp_scaling *scaling, const qp_readings_part *train) {
    float x[FEATURES], rates[FEATURES] = {0}, errors[QP_HORIZONS], count = 0.0f;
    for (uint32_t index = train->first; index < train->end; index++) {
        if (frame_at(train, index)) {
            look_back(x, train, index);
            qp_add_product(rates, x, x, FEATURES);
            count += 1.0f;
        }
    }
    for (int i = 0; i < FEATURES; i++)
        rates[i] = REGRESSION_RATE * count * qp_reciprocal(qp_larger(rates[i], 0.01f * count));

    uint32_t hours = train->end - train->first, draws = 2 * hours;
    float before = QP_TINY, after = QP_TINY;
    for (uint32_t n = 0; n < draws; n++) {
        uint32_t index = train->first + qp_random(0, n) % hours;
        if (!frame_at(train, index))
            continue;
        find_errors(errors, train, index, look_back(x, train, index), scaling->soil.unit);
        float left = (float)(int32_t)(draws - n) * qp_reciprocal((float)(int32_t)draws);
        for (int h = 0; h < QP_HORIZONS; h++) {
            float *slopes = scaling->soil.slopes[h],
                  error = errors[h] - qp_dot(slopes, x, FEATURES);
            float step = left * (float)((error > 0.0f) - (error < 0.0f)); /* 0 if it is missing */
            QP_EACH(i, FEATURES) slopes[i] = qp_fma(step * rates[i], x[i], slopes[i]);
            if (n >= hours && qp_is_finite(error))
                before += __builtin_fabsf(errors[h]), after += __builtin_fabsf(error);
        }
    }
    return after * qp_reciprocal(before);
}

static const char *measure(qp_scaling *scaling, const qp_readings_part *train) {
    float total = 0.0f, lost = 0.0f, count = 0.0f, leaps = 0.0f;
    int rising = 0;
    for (uint32_t index = train->first; index < train->end; index++) {
        const qp_frame *now = frame_at(train, index);
        const qp_frame *later = frame_at(train, index + DAY);
        if (now && later) {
            float rise = later->water - now->water, size = __builtin_fabsf(rise);
            rising += (rise > 0.0f) - (rise < 0.0f);
            leaps = qp_fma(rise, size, leaps);
            /* Kahan's sum: a probe's steps are all alike, so plain rounding would not cancel. */
            float change = size - lost, sum = total + change;
            lost = (sum - total) - change;
            total = sum;
            count += 1.0f;
        }
    }
    if (count < DAY)
        return "too few readings are a day apart";
    scaling->soil.unit = total * qp_reciprocal(count);
    if (scaling->soil.unit < 1e-12f)
        return "the readings never change";
    for (int h = 0; h < QP_HORIZONS; h++)
        qp_zero(scaling->soil.slopes[h], FEATURES);
    /* Soil mostly dries, and wets by leaps. If it seems to do the opposite, wetter reads lower. */
    bool is_inverted = rising > 0 && leaps < 0.0f;
    /* A choice between two float constants crashes clang's Xtensa back end. */
    scaling->soil.sign = qp_fma((float)is_inverted, -2.0f, 1.0f);
    /* A few weeks show one kind of weather, and what they teach may not hold for the next. But no
     * weather lets the regression remove over half of the error: that is watering by the clock. */
    float left = regress(scaling, train), doubt = left < 0.5f ? qp_power(2.0f * left, 4) : 1.0f;
    scaling->soil.trust = count * qp_reciprocal(qp_fma(doubt, HOURS_TO_HALF_TRUST, count));
    return NULL;
}

const qp_readings_job qp_soil_job = {.features = FEATURES,
                                     .outputs = 2 * QP_HORIZONS,
                                     .number = QP_JOB_SOIL,
                                     .channels = 1,
                                     .frame_bytes = sizeof(float),
                                     .stride = 6,
                                     .recalled = HOURS_RECALLED + 1,
                                     .fewest = 11 * DAY,
                                     .validation_share = 10,
                                     .frames_a_step = DAY,
                                     .is_missing = is_missing,
                                     .measure = measure,
                                     .write_row = write_row};

bool qp_forecast(qp_outlook *outlook, qp_engine *engine, const float *weights,
                 const qp_scaling *scaling, const qp_frames *frames) {
    qp_readings_part part = {.frames = frames, .scaling = scaling, .end = frames->count};
    uint32_t latest = frames->count - 1;
    if (!frame_at(&part, latest))
        return false;
    float x[FEATURES];
    outset from = look_back(x, &part, latest);
    const float *median = qp_part_predict(&qp_soil_job, &part, engine, weights, latest) +
                          (engine->model->context - 1) * 2 * QP_HORIZONS;
    for (int h = 0; h < QP_HORIZONS; h++) {
        float linear = qp_dot(scaling->soil.slopes[h], x, FEATURES) * scaling->soil.unit;
        float correction = 0.5f * qp_fma(median[h], from.scale, linear);
        float change = qp_fma(scaling->soil.trust, correction, from.rule);
        outlook->hours[h] = horizons[h];
        outlook->value[h] = qp_fma(change, root_days[h], from.now);
        /* The mean distance of the network's Laplace distribution from what is forecast. */
        float spread = qp_exp(median[QP_HORIZONS + h]) * from.scale;
        float apart = __builtin_fabsf(qp_fma(median[h], from.scale, from.rule) - change);
        spread = qp_fma(spread, qp_exp(-apart * qp_reciprocal(spread)), apart);
        outlook->spread[h] = spread * root_days[h];
    }
    return true;
}
