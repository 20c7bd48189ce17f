/* A field's hours: checking each, keeping it, and learning from it. */
#include "../../engine/kernels/rows.h"
#include "../readings.h"
#include "../soil.h"
#include "inside.h"

enum { HOUR = 3600, YEAR = 8766 };

/* Once a day the network takes a few small steps on the latest hours. */
enum { DAILY_STEPS = 4 };
#define DAILY_RATE 0.6f /* of the lesson's */

#define LARGEST_IN_UNIT                                                                            \
    20.0f /* of the changes that the unit follows, so a glitch moves it little */

static void forget_opinions(qp_opinions *opinions) {
    for (int knot = 0; knot < QP_KNOTS; knot++)
        opinions[knot].of[QP_FIT] = QP_MISSING;
}

void qp_clear_field(qp_node *node) {
    qp_field_progress *field = node->inside->field;
    field->experience = node->inside->field_knowledge->experience;
    for (int n = 0; n < QP_KEPT; n++)
        forget_opinions(field->kept[n]);
    for (int hour = 0; hour < QP_FIELD_HOURS; hour++)
        field->hours[hour] = QP_MISSING;
}

/* The node's own scaling is not a qp_scaling, so `scaling` takes a copy. */
static qp_readings_part view(qp_scaling *scaling, const qp_node_inside *in, const qp_frames *frames,
                             uint32_t first, uint32_t end) {
    scaling->soil = in->field->experience.scaling;
    return qp_part_of(frames, scaling, first, end);
}

/* Lives through the hour before `end`. Only every fifth needs a forecast for the node to learn. */
static bool live(qp_mixture *mixture, qp_node *node, const qp_frames *frames, uint32_t end,
                 bool is_valid) {
    qp_field_progress *field = node->inside->field;
    qp_scaling scaling;
    qp_readings_part part = view(&scaling, node->inside, frames, 0, end);
    bool is_kept = ++field->hour % QP_KEPT_EVERY == 0;
    if (is_kept)
        forget_opinions(field->kept[field->hour / QP_KEPT_EVERY % QP_KEPT]);
    if (!is_valid)
        return false;
    qp_score_experts(node, &part);
    return (is_kept || node->has_learned) && qp_consult_experts(mixture, node, &part);
}

/* A lesson in a still season must not make every later change pass for a wetting. */
static void follow_unit(qp_node_inside *in) {
    qp_scaling copy;
    qp_readings_part part = view(&copy, in, &in->recent, 0, QP_FIELD_HOURS);
    qp_soil_scaling *scaling = &in->field->experience.scaling;
    float change = qp_change_between(&part, part.end - 1 - QP_DAY, part.end - 1);
    if (!qp_is_finite(change))
        return;
    scaling->count = qp_smaller(scaling->count + 1.0f, YEAR);
    float size = qp_smaller(__builtin_fabsf(change), LARGEST_IN_UNIT);
    float factor = qp_fma(size - 1.0f, qp_reciprocal(scaling->count), 1.0f);
    scaling->unit = qp_larger(scaling->unit * factor, QP_LEAST_UNIT);
}

/* The engine may be the caller's, so it gets its settings back. */
static void revise(qp_node_inside *in) {
    qp_engine *engine = in->engine;
    const qp_engine before = *engine;
    uint32_t first = 0;
    while (first < QP_FIELD_HOURS && !qp_is_finite(in->field->hours[first]))
        first++;
    if (first + 2 * QP_DAY > QP_FIELD_HOURS)
        return;
    qp_scaling scaling;
    qp_readings_part part = view(&scaling, in, &in->recent, first, QP_FIELD_HOURS);
    engine->source = &part.source;
    engine->settings = (qp_settings){before.settings.seed + in->field->hour, DAILY_STEPS,
                                     DAILY_RATE * before.settings.learning_rate,
                                     DAILY_RATE * before.settings.muon_rate};
    qp_copy(engine->regions[QP_WEIGHTS], in->weights, in->model->parameters);
    qp_restart(engine);
    while (engine->progress.step < DAILY_STEPS && qp_step(engine) == QP_OK) {
    }
    if (engine->progress.step == DAILY_STEPS)
        qp_copy(in->weights, qp_model_weights(engine), in->model->parameters);
    engine->source = before.source;
    engine->settings = before.settings;
    qp_resume(engine, &before.progress);
}

static float check(qp_node *node, qp_frames *frames, float water) {
    qp_probe *probe = &node->inside->field->probe;
    /* Hours that were checked before a reset show what is usual for the probe. */
    for (uint32_t i = probe->repeats ? frames->count : 0; i < frames->count; i++)
        qp_probe_add(probe, qp_frames_at(frames, i)->water, true);
    qp_frames_take_back(frames, qp_probe_add(probe, water, node->soil.reports_changes));
    node->is_stuck = probe->is_stuck;
    return probe->is_stuck && !qp_is_break(water) ? QP_MISSING : water;
}

static qp_news add_to_lesson(qp_node *node, float water) {
    qp_node_inside *in = node->inside;
    const qp_probe *probe = &in->field->probe;
    if (!qp_lesson_has_room(in))
        return QP_LESSON_COMPLETE;
    if (qp_is_break(water) && !in->lesson.count)
        return 0;
    qp_frames_add(&in->lesson, &(qp_frame){.water = check(node, &in->lesson, water)});
    if (qp_lesson_has_room(in))
        return 0;
    if (probe->is_doubtful) /* no later reading can confirm it */
        qp_frames_take_back(&in->lesson, probe->hours);
    return QP_LESSON_COMPLETE;
}

qp_news qp_add_hour(qp_node *node, float water) {
    if (!node->has_learned)
        return add_to_lesson(node, water);
    qp_node_inside *in = node->inside;
    qp_field_progress *field = in->field;
    water = check(node, &in->recent, water);
    qp_frames_add(&in->recent, &(qp_frame){.water = water});
    bool is_valid = qp_is_finite(water) && !field->probe.is_doubtful;
    if (is_valid)
        follow_unit(in);
    qp_mixture mixture;
    bool has_mixture = live(&mixture, node, &in->recent, QP_FIELD_HOURS, is_valid);
    qp_news news = is_valid ? qp_tell_outlook(node, water, has_mixture ? &mixture : NULL) : 0;
    if (field->hour % QP_DAY)
        return news;
    if (node->soil.network == QP_NETWORK_LEARNS && in->engine->purpose == QP_FOR_TRAINING)
        revise(in);
    return news | QP_TAUGHT;
}

qp_news qp_skip_hours(qp_node *node, float seconds) {
    /* Nothing looks back or ahead over more than this, so a longer gap is as good as a break. */
    if (!(seconds >= 0.0f && seconds < 8 * QP_DAY * HOUR))
        return qp_add_hour(node, QP_BREAK);
    qp_news news = 0;
    for (int32_t hours = (int32_t)qp_fma(seconds, 1.0f / HOUR, 0.5f); hours; hours--)
        news |= qp_add_hour(node, QP_MISSING);
    return news;
}

bool qp_rehearse(qp_node *node) {
    qp_node_inside *in = node->inside;
    qp_field_progress *field = in->field;
    if (!in->at) {
        in->field_knowledge->experience.scaling = in->readings.scaling.soil;
        qp_begin_records(&in->field_knowledge->experience);
        qp_clear_field(node);
        field->hour = 0;
        field->probe = (qp_probe){0};
    }
    do {
        const qp_frame *frame = qp_frames_at(&in->lesson, in->at++);
        qp_mixture mixture;
        live(&mixture, node, &in->lesson, in->at, qp_is_finite(frame->water));
        if (in->at + QP_FIELD_HOURS > in->lesson.count)
            qp_frames_add(&in->recent, frame);
    } while (in->at % QP_DAY && in->at < in->lesson.count);
    return in->at == in->lesson.count;
}
