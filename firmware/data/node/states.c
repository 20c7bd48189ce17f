/* The memory of healthy states. A window joins the nearest state that is like it, or else begins a
 * new one. When there are too many, the closest two become one that covers both, so none is lost.
 *
 * A window whose frames scatter widely is passing: it holds a knock, a start or a stop. Its mean
 * lies between the machine's states, where a fault might, so it explains only a window whose
 * scatter is nearer to its own, in ratio, than to the usual.
 */
#include "../../engine/kernels/rows.h"
#include "../frames.h"
#include "inside.h"

#define WELL_KNOWN 48.0f /* windows: a minute */

/* By chance a window lies about sqrt(width) from its state's centre, give or take 0.7, and a limit
 * adds a margin to that. A spectrum also drifts more than a short look shows, so it gets a second
 * margin, which falls as the root of the frames that were seen near the state. */
#define MARGIN 4.0f
#define MOST_NOISE 3.0f /* times the lesson's, that a state's own scatter may show */
#define DRIFT_OF_ONE_FRAME 110.0f
#define FEWEST_FRAMES 48.0f /* that it counts, so that the briefest state is not boundless */
#define NEAR 5.0f           /* times sqrt(width): the two limits overlap */

static float distance(const float *a, const float *b) {
    float d[QP_BANDS];
    QP_EACH(i, QP_BANDS) d[i] = qp_flush(a[i] - b[i]);
    return qp_root(qp_dot(d, d, QP_BANDS));
}

static bool is_passing(const qp_healthy *state) {
    return state->scatter > QP_PASSING;
}

static float least_scatter(const qp_healthy *state) {
    return is_passing(state) ? qp_root(state->scatter) : 0.0f;
}

static float by_chance(const qp_knowledge *knowledge) {
    return qp_root((float)(int32_t)knowledge->scaling.width);
}

static void move_towards(qp_healthy *state, const qp_healthy *other, float share) {
    QP_EACH(i, QP_BANDS)
    state->centre[i] =
        qp_flush(qp_fma(other->centre[i] - state->centre[i], share, state->centre[i]));
}

/* The two that the smallest ball covers become that ball. Its size counts in their own noise, so
 * knocks, which lie far apart and are of little use, merge before a machine's real states do. */
static void merge_closest(qp_healthy *states, uint32_t *count) {
    qp_healthy *kept = states, *gone = states + 1, *end = states + *count;
    float least = 0.0f, cheapest = __builtin_inff();
    for (qp_healthy *a = states; a < end; a++) {
        for (qp_healthy *b = a + 1; b < end; b++) {
            float reach = 0.5f * (distance(a->centre, b->centre) + a->reach + b->reach);
            reach = qp_larger(reach, qp_larger(a->reach, b->reach));
            float cost = reach * qp_rsqrt(qp_larger(qp_smaller(a->scatter, b->scatter), 1.0f));
            if (is_passing(a) == is_passing(b) && cost < cheapest)
                cheapest = cost, least = reach, kept = a, gone = b;
        }
    }
    float apart = distance(kept->centre, gone->centre), way = least - kept->reach;
    move_towards(kept, gone, way < apart ? way * qp_reciprocal(apart) : 1.0f);
    kept->windows += gone->windows;
    kept->scatter = qp_smaller(kept->scatter, gone->scatter);
    kept->reach = least;
    kept->surprise = qp_larger(kept->surprise, gone->surprise);
    *gone = states[--*count];
}

/* Returns the state that `other` has joined, or NULL if it has become one of its own. */
static qp_healthy *add(const qp_knowledge *knowledge, qp_healthy *states, uint32_t *count,
                       uint32_t most, const qp_healthy *other) {
    /* Two windows of one state lie about sqrt(2 width) apart. */
    float alike = qp_fma(1.41421356f, by_chance(knowledge), 0.5f), least = __builtin_inff();
    qp_healthy *nearest = NULL;
    for (qp_healthy *state = states; state < states + *count; state++) {
        float far = distance(state->centre, other->centre) + other->reach;
        bool is_explained = state->reach == 0.0f || other->scatter >= least_scatter(state);
        if (is_passing(state) == is_passing(other) && is_explained &&
            far < qp_smaller(least, qp_larger(alike, state->reach)))
            least = far, nearest = state;
    }
    if (!nearest) {
        states[(*count)++] = *other;
        if (*count > most)
            merge_closest(states, count);
        return NULL;
    }
    nearest->windows += other->windows;
    if (nearest->reach == 0.0f) {
        move_towards(nearest, other, other->windows * qp_reciprocal(nearest->windows));
        nearest->scatter = qp_smaller(nearest->scatter, other->scatter);
    }
    return nearest;
}

bool qp_hold(qp_node_inside *node, const qp_healthy *window) {
    uint32_t *count = &node->progress->saved.count;
    qp_healthy *state =
        add(node->knowledge, node->progress->pending, count, QP_MOST_PENDING, window);
    if (state)
        state->surprise += (window->surprise - state->surprise) * qp_reciprocal(state->windows);
    return *count == QP_MOST_PENDING;
}

/* The noise was measured over all states, and one may have more than its share. */
static float own_chance(const qp_node_inside *node, const qp_healthy *state) {
    int context = node->model->context;
    float squares = state->scatter * node->knowledge->usual_scatter,
          least = by_chance(node->knowledge);
    float own = qp_root(squares * qp_reciprocal((float)(context * (context - 1))));
    return qp_smaller(qp_larger(own, least), MOST_NOISE * least);
}

static void set_limits(const qp_node_inside *node, qp_healthy *state) {
    const qp_knowledge *knowledge = node->knowledge;
    state->least_scatter = least_scatter(state);
    state->limit = own_chance(node, state) + MARGIN;
    if (node->recording.job != QP_VIBRATION)
        return; /* drift.c allows for a channel's drift */
    float near = NEAR * by_chance(knowledge), frames = 0.0f;
    for (uint32_t i = 0; i < knowledge->saved.count; i++) {
        const qp_healthy *other = &knowledge->states[i];
        if (distance(state->centre, other->centre) >= near)
            continue;
        frames += QP_VERDICT_FRAMES * other->windows;
        /* A brief visit beside a well-known state was on the way to somewhere, however gently. */
        if (state->windows < QP_LASTING && other->windows > WELL_KNOWN && !is_passing(other))
            state->least_scatter = qp_larger(state->least_scatter, QP_PASSING);
    }
    state->limit += DRIFT_OF_ONE_FRAME * qp_rsqrt(qp_larger(frames, FEWEST_FRAMES));
}

void qp_commit(qp_node_inside *node, bool is_certain) {
    qp_knowledge *knowledge = node->knowledge;
    uint32_t *count = &knowledge->saved.count;
    for (uint32_t i = 0; i < node->progress->saved.count; i++) {
        qp_healthy *held = &node->progress->pending[i];
        if (is_certain)
            held->windows = qp_larger(held->windows, QP_LASTING);
        qp_healthy *state = add(knowledge, knowledge->states, count, QP_MOST_STATES, held);
        if (state && held->windows >= QP_LASTING)
            state->surprise = qp_larger(state->surprise, held->surprise);
    }
    node->progress->saved.count = 0;
    for (uint32_t i = 0; i < *count; i++)
        set_limits(node, &knowledge->states[i]);
}

float qp_residual(float *residual, const qp_knowledge *knowledge, const float *mean,
                  float scatter) {
    const qp_healthy *best = knowledge->states, *nearest = best;
    float least_share = __builtin_inff(), least = least_share;
    for (const qp_healthy *state = best; state < knowledge->states + knowledge->saved.count;
         state++) {
        if (scatter < state->least_scatter)
            continue;
        float beyond = qp_larger(distance(mean, state->centre) - state->reach, 0.0f);
        float share = beyond * qp_reciprocal(state->limit);
        if (share < least_share)
            least_share = share, best = state;
        if (beyond < least)
            least = beyond, nearest = state;
    }
    float scale = least_share * qp_reciprocal(qp_larger(distance(mean, best->centre), QP_TINY));
    QP_EACH(i, QP_BANDS) residual[i] = qp_flush((mean[i] - best->centre[i]) * scale);
    return nearest->surprise;
}
