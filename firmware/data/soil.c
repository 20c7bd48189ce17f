/* A field's rows. A row's inputs say how far the water has risen and fallen. Its targets are the
 * changes that follow, but only as far as no wetting comes, so the network learns drying alone. */
#include "soil.h"

enum { LAGS = 8, SPANS = 4, TARGETS = 4, HOURS_RECALLED = 192, WETTING_HOURS = 6 };

static const uint32_t lags[LAGS] = {1, 3, 6, 12, QP_DAY, 48, 96, HOURS_RECALLED};
static const uint32_t spans[SPANS] = {6, QP_DAY, 72, HOURS_RECALLED};
static const uint32_t horizons[TARGETS] = {12, QP_DAY, 72, QP_WEEK};

#define LEAST_SCALE 0.1f
#define RANGE_IN_SCALE 0.3f
#define LEVEL_IN_UNITS 0.04f /* a field's range is tens of units */
#define FARTHEST 50.0f       /* in units, or a few wild readings would outweigh months */
#define LEVEL_TELLS 0.1f     /* so little, since in a drought all readings are drier */

static bool is_missing(const qp_frame *frame) {
    return !qp_is_finite(frame->water);
}

static float in_units(float change, const qp_readings_part *part) {
    const qp_soil_scaling *scaling = &part->scaling->soil;
    float x = change * scaling->sign * qp_reciprocal(scaling->unit);
    return qp_flush(qp_smaller(qp_larger(x, -FARTHEST), FARTHEST));
}

void qp_look_back(qp_past *past, const qp_readings_part *part, uint32_t index) {
    const float *hours = qp_hours_of(part);
    float *x = past->x, now = hours[index], then = now, lowest = now, highest = now;
    past->has_day = false;
    for (uint32_t stop = 0, back = 0, reach = index, lag = 0, span = 0; lag < LAGS;) {
        stop = stop < QP_DAY ? lags[lag] : stop + QP_DAY;
        while (back < stop && back < reach) {
            float water = hours[index - ++back];
            if (qp_is_finite(water)) {
                then = water;
                past->has_day = back >= QP_DAY;
                if (back <= QP_DAY)
                    lowest = qp_smaller(water, lowest), highest = qp_larger(water, highest);
            } else if (qp_is_break(water)) {
                reach = back;
            }
        }
        lowest = qp_smaller(then, lowest), highest = qp_larger(then, highest);
        if (stop == lags[lag]) {
            float change = in_units(now - then, part);
            x[QP_RISES + lag] = qp_larger(change, 0.0f);
            x[QP_FALLS + lag++] = qp_larger(-change, 0.0f);
        }
        if (stop == spans[span]) {
            float one = in_units(now - lowest, part), other = in_units(now - highest, part);
            x[QP_ABOVE_LOWEST + span] = qp_larger(one, other);
            if (span++)
                x[QP_BELOW_HIGHEST + span - 2] = -qp_smaller(one, other);
        }
        if (stop == QP_DAY) /* beyond a day, the daily swing must not pass for water */
            lowest = qp_smaller(now, then), highest = qp_larger(now, then);
    }
    x[QP_LEVEL] = LEVEL_IN_UNITS * in_units(now - part->scaling->soil.driest, part);
    float range = x[QP_ABOVE_LOWEST + 2] + x[QP_BELOW_HIGHEST + 1];
    past->scale = qp_fma(RANGE_IN_SCALE, range, LEAST_SCALE);
}

static float difference(const float *hours, uint32_t from, uint32_t to) {
    for (uint32_t index = from; index <= to; index++)
        if (qp_is_break(hours[index]))
            return QP_MISSING;
    return hours[to] - hours[from];
}

float qp_change_between(const qp_readings_part *part, uint32_t from, uint32_t to) {
    float change =
        from <= to && to < part->end ? difference(qp_hours_of(part), from, to) : QP_MISSING;
    return qp_is_finite(change) ? in_units(change, part) : change;
}

/* A wetting is a rise of a unit, within six hours or from one reading to the next. */
uint32_t qp_dry_hours(const qp_readings_part *part, uint32_t index, uint32_t most) {
    const float *hours = qp_hours_of(part);
    float sign = part->scaling->soil.sign, unit = part->scaling->soil.unit;
    for (uint32_t at = index + 1, previous = index; at <= index + most && at < part->end; at++) {
        if (!qp_is_finite(hours[at]))
            continue;
        for (uint32_t from = previous; from >= index; from--) {
            if (sign * (hours[at] - hours[from]) >= unit)
                return at - index - 1;
            if (!from || at - from >= WETTING_HOURS)
                break;
        }
        previous = at;
    }
    return most;
}

static void write_row(float *inputs, float *targets, const qp_readings_part *part, uint32_t index) {
    for (int i = 0; i < QP_SOIL_FEATURES; i++)
        inputs[i] = 0.0f;
    for (int h = 0; h < TARGETS; h++)
        targets[h] = QP_MISSING;
    if (!qp_part_frame(&qp_soil_job, part, index))
        return;
    qp_past past;
    qp_look_back(&past, part, index);
    /* A downpour is a hundred times an ordinary day's change: arcsinh keeps both in view. */
    for (int i = 0; i < QP_SOIL_FEATURES; i++) {
        float size = 2.0f * __builtin_fabsf(past.x[i]);
        float half = 0.5f * qp_log(size + qp_root(qp_fma(size, size, 1.0f)));
        inputs[i] = past.x[i] < 0.0f ? -half : half;
    }
    uint32_t dry = past.has_day ? qp_dry_hours(part, index, QP_WEEK) : 0;
    for (int h = 0; h < TARGETS && horizons[h] <= dry; h++)
        targets[h] = qp_change_between(part, index, index + horizons[h]) *
                     qp_reciprocal(past.scale * qp_root_days(horizons[h]));
}

/* Kahan's sum: a probe's steps are all alike, so plain rounding would not cancel. */
typedef struct {
    float total, lost;
} sum;

static void add(sum *to, float x) {
    float term = x - to->lost, total = to->total + term;
    to->lost = (total - to->total) - term;
    to->total = total;
}

static int sign_of(float x) {
    return (x > 0.0f) - (x < 0.0f);
}

static float share(float part, float whole) {
    return part * qp_reciprocal(whole + QP_TINY);
}

/* Soil wets in a few large steps, and dries for most of the time. Each of those two signs counts
 * for up to 1. Both turn exactly with the readings, so a probe gives the same either way up. */
static float evidence_of_higher(const qp_frames *frames, float unit) {
    const float *hours = (const void *)frames->memory;
    float mean = 0.0f, per_unit = qp_reciprocal(unit);
    sum skew, squares;
    int falls = 0, moves = 0;
    for (int pass = 0; pass < 2; pass++) {
        sum total = skew = squares = (sum){0};
        float count = 0.0f, previous = QP_MISSING;
        for (uint32_t at = 0; at < frames->count; at++) {
            float step = qp_flush((hours[at] - previous) * per_unit - mean);
            previous = hours[at] == hours[at] ? hours[at] : previous; /* a break is no NaN */
            if (!qp_is_finite(step))
                continue;
            count += 1.0f;
            add(&total, step), add(&squares, step * step), add(&skew, step * __builtin_fabsf(step));
        }
        mean = share(total.total, count);
    }
    for (uint32_t at = WETTING_HOURS; at < frames->count; at++) {
        int way = sign_of(difference(hours, at - WETTING_HOURS, at));
        falls -= way, moves += way != 0;
    }
    return share(skew.total, squares.total) + share((float)falls, (float)moves);
}

/* A grower's level usually lies on the dry side of the readings. */
static float find_sign(const qp_frames *frames, float unit) {
    const qp_soil *stated = frames->soil;
    if (stated->wetter)
        return (float)sign_of((float)stated->wetter);
    int above = 0, count = 0;
    for (uint32_t at = 0; at < frames->count; at++) {
        float water = qp_frames_at(frames, at)->water;
        if (qp_is_finite(water))
            above += sign_of(water - stated->dry_at), count++;
    }
    float evidence =
        qp_fma(LEVEL_TELLS, share((float)above, (float)count), evidence_of_higher(frames, unit));
    /* A choice between two float constants crashes the compilers for Xtensa. */
    return qp_fma((float)(evidence < 0.0f), -2.0f, 1.0f);
}

static const char *measure(qp_scaling *scaling, const qp_readings_part *train) {
    const qp_frames *frames = train->frames;
    const float *hours = qp_hours_of(train);
    qp_soil_scaling found = {.driest = hours[train->first]};
    sum changes = {0};
    for (uint32_t at = QP_DAY; at < frames->count; at++) {
        float change = difference(hours, at - QP_DAY, at);
        if (qp_is_finite(change))
            add(&changes, __builtin_fabsf(change)), found.count += 1.0f;
    }
    if (found.count < QP_DAY)
        return "too few readings are a day apart";
    found.unit = changes.total * qp_reciprocal(found.count);
    if (found.unit < QP_LEAST_UNIT)
        return "the readings never change";
    found.sign = find_sign(frames, found.unit);
    for (uint32_t at = 0; at < frames->count; at++)
        if (qp_is_finite(hours[at]) && found.sign * (hours[at] - found.driest) < 0.0f)
            found.driest = hours[at];
    scaling->soil = found;
    return NULL;
}

/* A window's rows from before a break are left blank. */
static uint32_t unbroken_from(const qp_readings_part *part, uint32_t first, uint32_t last) {
    for (uint32_t index = last + 1; index != first; index--)
        if (index - 1 < part->end && qp_is_break(qp_hours_of(part)[index - 1]))
            return index;
    return first;
}

const qp_readings_job qp_soil_job = {.features = QP_SOIL_FEATURES,
                                     .outputs = 2 * TARGETS,
                                     .number = QP_SOIL,
                                     .channels = 1,
                                     .frame_bytes = sizeof(float),
                                     .stride = 6,
                                     .recalled = HOURS_RECALLED + 1,
                                     .fewest = 11 * QP_DAY,
                                     .validation_share = 10,
                                     .frames_a_step = QP_DAY,
                                     .is_missing = is_missing,
                                     .measure = measure,
                                     .unbroken_from = unbroken_from,
                                     .write_row = write_row};
