/* A soil probe's faults, from its readings alone. Equal readings in a row count as one spell, so a
 * failed read that lasts some hours is still one dropout. */
#include "frames.h"

enum { STUCK_HOURS = 72, DOUBTED_READINGS = 3 };
#define USUAL_SPELLS 32.0f
#define USUAL_STEPS 5.0f

static float as_float(uint32_t count) {
    return (float)(int32_t)count;
}

static float distance(float a, float b) {
    return __builtin_fabsf(a - b);
}

static bool is_a_third_from(float water, float level) {
    return 3.0f * distance(water, level) > __builtin_fabsf(level);
}

/* Near zero, mere noise is a third of the level. So it must also be several usual steps. */
static bool is_far(const qp_probe *probe, float water, float neighbour) {
    return is_a_third_from(water, neighbour) &&
           distance(water, neighbour) * as_float(probe->spells) >= USUAL_STEPS * probe->steps;
}

/* Whether the spell that `next` ends was a dropout. A downpour that drains in an hour is not: it
 * leaves the soil wetter than it was. */
static bool was_dropout(const qp_probe *probe, float next) {
    float spell = probe->latest, before = probe->valid;
    if (!probe->spells || probe->is_doubtful)
        return is_far(probe, spell, next);
    float rise = 2.0f * distance(next, before);
    return is_far(probe, spell, before) && is_far(probe, spell, next) &&
           distance(spell, before) > rise && distance(spell, next) > rise;
}

static void accept_spell(qp_probe *probe) {
    float water = probe->latest;
    if (!probe->spells)
        probe->valid = probe->lowest = probe->highest = water;
    probe->steps += distance(water, probe->valid);
    probe->spells++;
    probe->readings += probe->repeats;
    probe->lowest = water < probe->lowest ? water : probe->lowest;
    probe->highest = qp_larger(water, probe->highest);
    probe->valid = water;
}

static bool is_unlike_any(const qp_probe *probe, float water) {
    float nearest = qp_larger(probe->lowest, water < probe->highest ? water : probe->highest);
    return is_far(probe, water, probe->valid) && is_a_third_from(water, nearest);
}

uint32_t qp_probe_add(qp_probe *probe, float water, bool is_state) {
    uint32_t wrong = 0;
    /* Failed reads need not be equal, so it takes several to confirm each other. */
    if (qp_is_finite(water) && probe->is_doubtful && probe->spells &&
        probe->repeats < DOUBTED_READINGS && !is_far(probe, probe->latest, water))
        probe->latest = water;
    if (qp_is_finite(water) && (!probe->repeats || water != probe->latest)) {
        if (probe->repeats && (probe->is_stuck || was_dropout(probe, water)))
            wrong = probe->is_stuck ? 0 : probe->hours;
        else if (probe->repeats)
            accept_spell(probe);
        probe->is_doubtful = probe->spells ? is_unlike_any(probe, water) : wrong != 0;
        probe->is_stuck = false;
        probe->latest = water;
        probe->repeats = probe->hours = 0;
    }
    probe->repeats += qp_is_finite(water);
    /* Noise keeps a fine probe from repeating itself for days. A coarse one is given longer. */
    if (!probe->is_stuck && !is_state && probe->repeats >= STUCK_HOURS &&
        as_float(probe->repeats) * as_float(probe->spells) >=
            USUAL_SPELLS * as_float(probe->readings)) {
        probe->is_stuck = true;
        wrong = probe->hours;
    }
    probe->hours++;
    return wrong;
}

void qp_frames_take_back(qp_frames *frames, uint32_t hours) {
    float *water = (void *)frames->memory;
    for (uint32_t back = 1; back <= hours && back <= frames->count; back++)
        if (!qp_is_break(water[frames->count - back]))
            water[frames->count - back] = QP_MISSING;
}
