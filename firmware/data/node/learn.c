/* From a lesson to a detector: train the network, measure what it has earned, remember every
 * window, and check that an alarm is still possible. A field's is rehearsed after the training. */
#include "../../engine/kernels/rows.h"
#include "../machine.h"
#include "../readings.h"
#include "inside.h"

#define LEAST_VOTE 0.1f /* less skill may be chance, and is not worth running the network for */
#define LEAST_USUAL 1e-3f

/* A planted fault is a tone that gives one band twenty times its amplitude, or a channel that moves
 * by its own level and four deviations. */
enum { PLANTED = 32 };
#define PLANTED_TONE 6.0f
#define PLANTED_DEVIATIONS 4.0f

/* The value with `quarters` / 4 of the others below it, or 0 if there are none. */
static float quartile(const float *values, uint32_t count, uint32_t quarters) {
    float found = 0.0f;
    for (uint32_t i = 0, best = count; i < count; i++) {
        uint32_t up_to = 0;
        for (uint32_t j = 0; j < count; j++)
            up_to += values[j] <= values[i];
        if (up_to > count * quarters / 4 && up_to <= best)
            best = up_to, found = values[i];
    }
    return found;
}

static qp_error fail(qp_node *node, qp_error error, const char *why) {
    node->inside->stage = QP_STAGE_FAILED;
    node->has_learned = false;
    node->why = why;
    return error;
}

qp_frames *qp_node_lesson(qp_node *node) {
    node->inside->lesson.soil = &node->soil; /* here, since a qp_node may be moved */
    return &node->inside->lesson;
}

bool qp_node_prepare(qp_node *node, const float *weights) {
    qp_node_inside *in = node->inside;
    const qp_frames *lesson = qp_node_lesson(node);
    if (qp_readings_init(&in->readings, lesson, &node->why) != QP_OK)
        return false;
    if (!in->field) {
        __builtin_memset(in->knowledge, 0, sizeof *in->knowledge);
        in->knowledge->scaling = in->readings.scaling.machine;
        in->knowledge->usual_scatter = 1.0f;
        in->progress->saved.count = in->progress->to_teach = 0;
    }
    in->parts[QP_KNOWLEDGE]->lesson =
        qp_crc(0, lesson->memory, lesson->count * lesson->frame_bytes) | 1;
    if (weights)
        qp_copy(in->weights, weights, in->model->parameters);
    in->stage = weights ? QP_STAGE_MEASURE : QP_STAGE_TRAIN;
    in->at = in->due = in->measured = in->held_out = 0;
    node->has_learned = node->is_being_taught = false;
    node->event.is_under_way = false;
    return true;
}

static qp_error train(qp_node *node) {
    qp_node_inside *in = node->inside;
    qp_engine *engine = in->engine;
    if (!in->at++) {
        engine->source = &in->readings.train.source;
        if (engine == &in->own_engine) {
            engine->settings = qp_model_settings(in->model);
            if (engine->settings.steps > in->readings.most_steps)
                engine->settings.steps = in->readings.most_steps;
        }
        qp_reset(engine);
    }
    if (qp_step(engine) != QP_OK)
        return fail(node, QP_ERR_DIVERGED, "the network's training diverged");
    if (engine->progress.step == engine->settings.steps) {
        qp_copy(in->weights, qp_model_weights(engine), in->model->parameters);
        in->stage = QP_STAGE_MEASURE;
        in->at = 0;
    }
    return QP_BUSY;
}

static bool is_held_out(const qp_node_inside *in, uint32_t end) {
    uint32_t context = (uint32_t)in->model->context;
    uint32_t place = (end - 1 + QP_LEAD_IN * context) % (QP_PERIOD * context);
    return place >= (QP_PERIOD - QP_VALIDATING + 1) * context;
}

/* The usual scatter is a low one, since many windows may hold a start or a stop. The vote is a high
 * skill, since a machine that has a rhythm may be off for most of the time. */
static void measure(qp_node_inside *in) {
    qp_knowledge *knowledge = in->knowledge;
    float *scatters = in->scratch, *skills = scatters + in->lesson.capacity / 3;
    float *surprises = skills + in->lesson.capacity / 3;
    qp_machine_window window;
    uint32_t end = in->at++;
    if (!end)
        qp_measure_noise(in);
    bool is_counted = end >= in->due, is_new = end && is_held_out(in, end);
    if ((is_counted || is_new) && qp_describe(&window, in, &in->lesson, end, is_new)) {
        if (is_counted)
            scatters[in->measured++] = window.summary.scatter, in->due = end + QP_VERDICT_FRAMES;
        if (is_new)
            skills[in->held_out] = window.skill,
            surprises[in->held_out++] = window.summary.surprise;
    }
    if (end < in->lesson.count)
        return;
    float skill = quartile(skills, in->held_out, 3);
    knowledge->vote = skill >= LEAST_VOTE ? skill : 0.0f;
    knowledge->usual_surprise = qp_larger(quartile(surprises, in->held_out, 2), LEAST_USUAL);
    /* A machine that is off may have none, so it is at least that of one value's noise. */
    float least = (float)(in->model->context * (in->model->context - 1));
    knowledge->usual_scatter = qp_larger(quartile(scatters, in->measured, 1), least);
    in->stage = QP_STAGE_REMEMBER;
    in->at = 0;
}

/* Returns true after the last window. They keep the pace of verdicts, which a gap restarts. */
static bool remember(qp_node_inside *in) {
    qp_machine_window window;
    bool is_whole = qp_describe(&window, in, &in->lesson, in->at, in->knowledge->vote > 0.0f);
    in->at += is_whole ? QP_VERDICT_FRAMES : 1;
    bool is_done = in->at > in->lesson.count;
    if ((is_whole && qp_hold(in, &window.summary)) || is_done)
        qp_commit(in, false);
    return is_done;
}

bool qp_node_check(qp_node *node) {
    qp_node_inside *in = node->inside;
    uint32_t caught = in->heard = 0;
    if (!in->measured)
        return node->has_learned; /* it has no machine's lesson to plant faults in */
    const qp_machine_scaling *scaling = &in->knowledge->scaling;
    bool has_bands = qp_has_bands(&in->lesson);
    for (uint32_t n = 0; n < PLANTED; n++) {
        qp_machine_window window;
        uint32_t count = in->lesson.count, end = n * count / PLANTED, i = n % scaling->width;
        while (!qp_describe(&window, in, &in->lesson, end, false))
            end = (end + 1) % (count + 1);
        float *fault = window.planted, level = __builtin_fabsf(scaling->mean[i]);
        fault[i] = has_bands ? PLANTED_TONE * scaling->precision[i]
                             : qp_fma(level, scaling->precision[i], PLANTED_DEVIATIONS);
        float z[QP_BANDS];
        qp_standardise(z, &in->lesson, scaling, end - 1);
        if (!has_bands && z[i] < 0.0f)
            fault[i] = -fault[i]; /* away from the other states */
        qp_whiten(fault, in->knowledge);
        qp_add(window.summary.centre, fault, QP_BANDS);
        if (qp_judge(in, &window).distance > 1.0f)
            caught++, in->heard |= 1u << i;
    }
    in->caught = (float)(int32_t)caught * (1.0f / PLANTED);
    node->has_learned = 2 * caught >= PLANTED;
    if (!node->has_learned)
        fail(node, QP_ERR_INVALID,
             has_bands ? "the vibration is so erratic that a new tone would raise no alarm"
                       : "the channels wander so far that doubling one would raise no alarm");
    return node->has_learned;
}

qp_error qp_node_learn(qp_node *node) {
    qp_node_inside *in = node->inside;
    if (node->has_learned)
        return QP_OK;
    if (!in->lesson.capacity) {
        node->why = "the node has only the memory to watch";
        return QP_ERR_MEMORY;
    }
    switch (in->stage) {
    case QP_STAGE_COLLECT:
        return qp_node_prepare(node, NULL) ? QP_BUSY : fail(node, QP_ERR_INVALID, node->why);
    case QP_STAGE_TRAIN:
        return train(node);
    case QP_STAGE_MEASURE:
        if (in->field)
            node->has_learned = qp_rehearse(node);
        else
            measure(in);
        return node->has_learned ? QP_OK : QP_BUSY;
    case QP_STAGE_REMEMBER:
        if (!remember(in))
            return QP_BUSY;
        in->progress->run = 0;
        return qp_node_check(node) ? QP_OK : QP_ERR_INVALID;
    default:
        return QP_ERR_INVALID;
    }
}

float qp_node_sign(const qp_node *node) {
    return node->inside->field->experience.scaling.sign;
}

float qp_node_vote(const qp_node *node) {
    return node->inside->knowledge->vote;
}

uint32_t qp_node_states(const qp_node *node) {
    return node->inside->knowledge->saved.count;
}
