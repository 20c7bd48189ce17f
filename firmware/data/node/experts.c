/* A field's forecast is a mixture of experts, each weighted by its recent errors:
 *
 *   the fit      a median regression of drying on six of the features
 *   the network  drying, from all of them
 *   the timer    a median regression on what followed at this hour, three to eight days ago
 *   no change
 *
 * Errors are those of forecasts that were made before their outcomes were known. They are kept
 * apart for dry spells and for any weather, which gives the two forecasts. */
#include "../soil.h"
#include "inside.h"

const uint32_t qp_knots[QP_KNOTS] = {12, QP_DAY, 48, 72, QP_WEEK};

enum { HALF_DAY, ONE_DAY, TWO_DAYS, THREE_DAYS, ONE_WEEK }; /* places among those */
enum { FIRST_PERIOD = 3 * QP_DAY, SWEEPS = 2 };

#define FIT_MEMORY (20.0f * QP_DAY)           /* in outcomes, as are the next two */
#define ERROR_MEMORY (240.0f / QP_KEPT_EVERY) /* ten days */
#define MISS_MEMORY 100.0f                    /* three weeks */
#define LEAST_RESIDUAL 0.3f                   /* or one exact hit would outweigh all others */
#define RAIN_DISCOUNT 0.8f                    /* where rain may come, less drying is likely */
#define TIMER_MUST_LEAVE 0.5f                 /* of the others' error: no weather is so regular */
#define HEAD_START 0.02f                      /* the fit's, where no dry spell has been so long */
#define FIRST_MISS 0.5f
#define LARGEST_DRY_MISS 4.0f

/* An expert whose error is greater by 1 / SHARPNESS of no change's has 1 / e of the weight. */
#define SHARPNESS 10.0f

/* By weather. A ridge counts about as many outcomes as it takes to move the slopes half-way. */
static const float ridges[] = {15.0f, 300.0f};

/* Rain does not scale with what came before it, so in any weather the scale has a whole unit. */
static float scale_in(qp_weather weather, const qp_past *past) {
    return past->scale + (float)weather;
}

static float dot(const float *x, const float *y) {
    float sum = 0.0f;
    for (int i = 0; i < QP_REGRESSORS; i++)
        sum = qp_fma(x[i], y[i], sum);
    return sum;
}

static void drying_regressors(float *x, const qp_past *past) {
    static const int places[QP_REGRESSORS] = {QP_FALLS + 2,        QP_FALLS + 4,
                                              QP_RISES + 4,        QP_ABOVE_LOWEST + 1,
                                              QP_ABOVE_LOWEST + 3, QP_LEVEL};
    for (int i = 0; i < QP_REGRESSORS; i++)
        x[i] = past->x[places[i]];
}

static float or_zero(float x) {
    return qp_is_finite(x) ? x : 0.0f;
}

/* The change over the first `ahead` of so many `hours`, less its share of their whole change. */
static float off_trend(const qp_readings_part *part, uint32_t from, uint32_t ahead,
                       uint32_t hours) {
    float share = (float)(int32_t)ahead * qp_reciprocal((float)(int32_t)hours);
    return or_zero(qp_fma(-share, qp_change_between(part, from, from + hours),
                          qp_change_between(part, from, from + ahead)));
}

/* Any period of one to eight days divides one of these six. Watering that repeats leaves no trend,
 * so each is taken without that of its period. */
static void timer_regressors(float *x, const qp_readings_part *part, uint32_t index, int knot) {
    uint32_t ahead = qp_knots[knot];
    for (uint32_t i = 0, back = FIRST_PERIOD; i < QP_REGRESSORS; i++, back += QP_DAY) {
        x[i] = 0.0f;
        if (ahead < back)
            x[i] = off_trend(part, index - back, ahead, back) * qp_reciprocal(qp_root_days(ahead));
    }
}

static void add_outcome(qp_fit *fit, const float *x, float y) {
    float weight =
        qp_reciprocal(qp_larger(__builtin_fabsf(y - dot(fit->slopes, x)), LEAST_RESIDUAL));
    const float kept = 1.0f - 1.0f / FIT_MEMORY;
    for (int i = 0; i < QP_REGRESSORS; i++) {
        for (int j = 0; j < QP_REGRESSORS; j++)
            fit->products[i][j] = qp_flush(qp_fma(kept, fit->products[i][j], weight * x[i] * x[j]));
        fit->moments[i] = qp_flush(qp_fma(kept, fit->moments[i], weight * x[i] * y));
    }
}

/* Gauss and Seidel's way. The equations change little in an hour, so a few sweeps keep up. */
static void solve(qp_fit *fit, const float *prior, float ridge) {
    for (int n = 0; n < SWEEPS * QP_REGRESSORS; n++) {
        int i = n % QP_REGRESSORS;
        float left = qp_fma(ridge, prior[i] - fit->slopes[i], fit->moments[i]) -
                     dot(fit->products[i], fit->slopes);
        fit->slopes[i] =
            qp_flush(qp_fma(left, qp_reciprocal(fit->products[i][i] + ridge), fit->slopes[i]));
    }
}

static void expect(float *changes, const qp_opinions *opinions, qp_weather weather) {
    float discount = qp_fma((float)weather, RAIN_DISCOUNT - 1.0f, 1.0f);
    changes[QP_FIT] = discount * opinions->of[QP_FIT];
    changes[QP_NETWORK] = discount * opinions->of[QP_NETWORK];
    changes[QP_TIMER] = opinions->of[QP_TIMER];
    changes[QP_NO_CHANGE] = 0.0f;
}

static float relative_error(const qp_record *record, int expert) {
    return (record->errors[expert] + QP_TINY) *
           qp_reciprocal(record->errors[QP_NO_CHANGE] + QP_TINY);
}

/* Half of an expert's standing is its error a day ahead, of which the news is fresher. */
static float mix(const qp_node *node, const float *changes, qp_weather weather, int knot) {
    const qp_record *records = node->inside->field->experience.records[weather];
    const float *errors = records[knot].errors;
    float best = qp_smaller(errors[QP_FIT], errors[QP_NO_CHANGE]);
    bool has_timer = weather == QP_ANY_WEATHER && errors[QP_TIMER] < TIMER_MUST_LEAVE * best;
    float total = 0.0f, weights = 0.0f;
    for (int expert = 0; expert < QP_EXPERTS; expert++) {
        if ((expert == QP_TIMER && !has_timer) ||
            (expert == QP_NETWORK && node->soil.network == QP_NETWORK_UNUSED))
            continue;
        float error = 0.5f * (relative_error(&records[knot], expert) +
                              relative_error(&records[ONE_DAY], expert));
        float weight = qp_exp(-SHARPNESS * error);
        total = qp_fma(weight, changes[expert], total);
        weights += weight;
    }
    return qp_flush(total * qp_reciprocal(weights));
}

static void follow(float *mean, float value, float share) {
    *mean = qp_flush(qp_fma(value - *mean, share, *mean));
}

static void score(qp_node *node, const qp_opinions *opinions, qp_weather weather, int knot,
                  float outcome, const qp_past *past) {
    qp_record *record = &node->inside->field->experience.records[weather][knot];
    float changes[QP_EXPERTS];
    expect(changes, opinions, weather);
    float miss = __builtin_fabsf(outcome - mix(node, changes, weather, knot)) *
                 qp_reciprocal(scale_in(weather, past));
    follow(&record->miss, weather == QP_IF_DRY ? qp_smaller(miss, LARGEST_DRY_MISS) : miss,
           1.0f / MISS_MEMORY);
    for (int expert = 0; expert < QP_EXPERTS; expert++)
        follow(&record->errors[expert], __builtin_fabsf(outcome - changes[expert]),
               1.0f / ERROR_MEMORY);
}

static qp_opinions *kept_at(qp_field_progress *field, uint32_t hour) {
    return hour % QP_KEPT_EVERY ? NULL : field->kept[hour / QP_KEPT_EVERY % QP_KEPT];
}

void qp_begin_records(qp_experience *experience) {
    for (int knot = 0; knot < QP_KNOTS; knot++) {
        qp_record *dry = &experience->records[QP_IF_DRY][knot];
        *dry = experience->records[QP_ANY_WEATHER][knot] = (qp_record){.miss = FIRST_MISS};
        dry->errors[QP_NETWORK] = dry->errors[QP_NO_CHANGE] = HEAD_START;
    }
}

void qp_score_experts(qp_node *node, const qp_readings_part *part) {
    static const float none[QP_REGRESSORS] = {0};
    qp_field_progress *field = node->inside->field;
    const float *shorter = none;
    for (int knot = 0; knot < QP_KNOTS; knot++) {
        qp_fit *drying = &field->experience.records[QP_IF_DRY][knot].fit;
        qp_fit *timer = &field->experience.records[QP_ANY_WEATHER][knot].fit;
        uint32_t hours = qp_knots[knot], last = part->end - 1, origin = last - hours;
        float outcome = qp_change_between(part, origin, last) * qp_reciprocal(qp_root_days(hours));
        qp_past past = {.has_day = false};
        if (qp_is_finite(outcome))
            qp_look_back(&past, part, origin);
        if (past.has_day) {
            const qp_opinions *kept = kept_at(field, field->hour - hours);
            bool is_kept = kept && qp_is_finite(kept[knot].of[QP_FIT]);
            float x[QP_REGRESSORS];
            timer_regressors(x, part, origin, knot);
            add_outcome(timer, x, outcome);
            if (is_kept)
                score(node, &kept[knot], QP_ANY_WEATHER, knot, outcome, &past);
            if (qp_dry_hours(part, origin, hours) == hours) {
                drying_regressors(x, &past);
                add_outcome(drying, x, outcome);
                if (is_kept)
                    score(node, &kept[knot], QP_IF_DRY, knot, outcome, &past);
            }
        }
        /* Long dry spells are rare, so each horizon leans on the one before it. */
        solve(drying, shorter, ridges[QP_IF_DRY]);
        solve(timer, none, ridges[QP_ANY_WEATHER]);
        shorter = drying->slopes;
    }
}

/* The median of the last three days, so that one shower does not pass for a swing. */
static float dip(const qp_readings_part *part, uint32_t ahead) {
    float days[3] = {0};
    for (uint32_t day = 0, last = part->end - 1; day < 3; day++) {
        uint32_t then = last - (day + 1) * QP_DAY;
        if (qp_is_finite(qp_change_between(part, then, last))) /* so no break lies between */
            days[day] = off_trend(part, then, ahead, QP_DAY);
    }
    float median =
        qp_smaller(qp_larger(days[2], qp_smaller(days[0], days[1])), qp_larger(days[0], days[1]));
    return qp_smaller(median, 0.0f);
}

static void ask_network(qp_opinions *opinions, qp_node_inside *in, const qp_readings_part *part,
                        float scale) {
    const float *row = qp_part_predict(&qp_soil_job, part, in->engine, in->weights, part->end - 1) +
                       (in->model->context - 1) * in->model->outputs;
    const float medians[QP_KNOTS] = {row[0], row[1], 0.5f * (row[1] + row[2]), row[2], row[3]};
    for (int knot = 0; knot < QP_KNOTS; knot++)
        opinions[knot].of[QP_NETWORK] = qp_smaller(or_zero(medians[knot] * scale), 0.0f);
}

bool qp_consult_experts(qp_mixture *mixture, qp_node *node, const qp_readings_part *part) {
    qp_field_progress *field = node->inside->field;
    qp_opinions opinions[QP_KNOTS] = {0}, *kept = kept_at(field, field->hour);
    qp_past past;
    qp_look_back(&past, part, part->end - 1);
    if (!past.has_day)
        return false;
    if (node->soil.network != QP_NETWORK_UNUSED)
        ask_network(opinions, node->inside, part, past.scale);
    for (int knot = 0; knot < QP_KNOTS; knot++) {
        const qp_record *dry = &field->experience.records[QP_IF_DRY][knot];
        const qp_record *any = &field->experience.records[QP_ANY_WEATHER][knot];
        float x[QP_REGRESSORS], changes[QP_EXPERTS], root = qp_root_days(qp_knots[knot]);
        drying_regressors(x, &past);
        opinions[knot].of[QP_FIT] = qp_smaller(dot(dry->fit.slopes, x), 0.0f);
        timer_regressors(x, part, part->end - 1, knot);
        opinions[knot].of[QP_TIMER] = dot(any->fit.slopes, x);
        if (kept)
            kept[knot] = opinions[knot];
        for (int n = 0; n < QP_WEATHERS; n++) {
            qp_weather weather = (qp_weather)n;
            expect(changes, &opinions[knot], weather);
            mixture->change[weather][knot] = root * mix(node, changes, weather, knot);
            mixture->spread[weather][knot] =
                root * scale_in(weather, &past) * field->experience.records[weather][knot].miss;
        }
    }
    for (uint32_t ahead = 0; ahead < QP_DAY; ahead++)
        mixture->dips[ahead] = dip(part, ahead);
    return true;
}
