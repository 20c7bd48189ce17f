/* From the experts' mixture to what a grower is told. */
#include "../soil.h"
#include "inside.h"

/* The hours that are left and their range, in expected errors of the drying. A heat wave can make
 * soil dry several times as fast, but nothing can make it dry much slower than not at all. The
 * spells that reach a level before rain comes are the faster ones, so all three lean early. */
#define SOONEST -3.0f
#define LIKELIEST -0.5f
#define LATEST 0.8f
#define DIP_ERROR 0.5f /* the expected one, as a share of the dip */

/* It goes with the time up to the first horizon, and then with its root. It never turns back up. */
static float drying_at(const qp_mixture *mixture, uint32_t hours, float spreads) {
    float before = 0.0f, root_before = 0.0f;
    for (int knot = 0;; knot++) {
        float root = qp_root_days(qp_knots[knot]);
        float change = qp_smaller(before, qp_fma(spreads, mixture->spread[QP_IF_DRY][knot],
                                                 mixture->change[QP_IF_DRY][knot]));
        if (hours == qp_knots[knot])
            return change;
        if (hours < qp_knots[knot]) {
            float share = (qp_root_days(hours) - root_before) * qp_reciprocal(root - root_before);
            return qp_fma(knot ? share : share * share, change - before, before);
        }
        before = change, root_before = root;
    }
}

/* The first hour at which a reading has changed by `gap`, which is negative. */
static uint8_t hours_until(const qp_mixture *mixture, float gap, float spreads) {
    float depth = qp_fma(-DIP_ERROR, spreads, 1.0f);
    for (uint8_t hours = 1; hours <= QP_WEEK; hours++)
        if (qp_fma(depth, mixture->dips[hours % QP_DAY], drying_at(mixture, hours, spreads)) <= gap)
            return hours;
    return QP_OVER_A_WEEK;
}

static char *add_text(char *end, const char *text) {
    while ((*end = *text++))
        end++;
    return end;
}

static char *add_hours(char *end, uint32_t hours, const char *after) {
    for (uint32_t place = 100; place; place /= 10)
        if (hours >= place)
            *end++ = (char)('0' + hours / place % 10);
    return add_text(end, after);
}

static void advise(qp_forecast *forecast) {
    uint32_t left = forecast->hours_left, soonest = forecast->soonest;
    char *end = add_text(forecast->advice, left == QP_NO_LEVEL ? ""
                                           : left              ? "water in "
                                                               : "water now");
    if (left == QP_OVER_A_WEEK) {
        end = add_text(end, "over a week");
        if (soonest != QP_OVER_A_WEEK)
            add_hours(add_text(end, " ("), soonest,
                      soonest > 1 ? " hours or more)" : " hour or more)");
    } else if (left && left != QP_NO_LEVEL) {
        end = add_hours(add_text(end, "about "), left, left > 1 ? " hours (" : " hour (");
        if (forecast->latest == QP_OVER_A_WEEK)
            add_hours(end, soonest, " or more)");
        else
            add_hours(add_hours(end, soonest, " to "), forecast->latest, ")");
    }
}

/* The leading bytes of a float, rounded. */
static uint8_t *put_float(uint8_t *at, float value, int bytes) {
    int dropped = 32 - 8 * bytes;
    return qp_put_packed(at, (qp_bits_of(value) + (1u << (dropped - 1))) >> dropped, bytes);
}

qp_news qp_tell_outlook(qp_node *node, float now, const qp_mixture *mixture) {
    const qp_soil_scaling *scaling = &node->inside->field->experience.scaling;
    float unit = scaling->sign * scaling->unit, level = node->soil.dry_at;
    float gap = (level - now) * scaling->sign * qp_reciprocal(scaling->unit);
    if (!mixture && !(gap >= 0.0f))
        return 0;

    qp_forecast *forecast = &node->forecast;
    *forecast = (qp_forecast){.now = now};
    for (int h = 0; h < QP_HORIZONS; h++) {
        forecast->value[h] = forecast->spread[h] = QP_MISSING;
        if (mixture) {
            forecast->value[h] = qp_fma(mixture->change[QP_ANY_WEATHER][h], unit, now);
            forecast->spread[h] = mixture->spread[QP_ANY_WEATHER][h] * scaling->unit;
        }
    }
    for (uint32_t day = 0; day < QP_DRY_HORIZONS; day++) {
        forecast->if_dry[day] = QP_MISSING;
        if (mixture)
            forecast->if_dry[day] =
                qp_fma(drying_at(mixture, day ? day * QP_DAY : QP_DAY / 2, 0.0f), unit, now);
    }
    if (!qp_is_finite(level)) {
        forecast->hours_left = forecast->soonest = forecast->latest = QP_NO_LEVEL;
    } else if (gap < 0.0f) {
        forecast->hours_left = hours_until(mixture, gap, LIKELIEST);
        forecast->soonest = hours_until(mixture, gap, SOONEST);
        forecast->latest = hours_until(mixture, gap, LATEST);
    }
    advise(forecast);

    uint8_t *at = put_float(qp_put_packed(node->packet, QP_FORECAST, 1), now, 3);
    *at++ = forecast->hours_left, *at++ = forecast->soonest, *at++ = forecast->latest;
    put_float(put_float(at, forecast->if_dry[1] - now, 2), forecast->if_dry[3] - now, 2);
    return QP_VERDICT | QP_PACKET;
}
