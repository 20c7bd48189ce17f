/* From verdicts to events, and the packets that tell of those and of each day. */
#include "../../engine/maths.h"
#include "inside.h"

enum { DAY = 86400, LONGEST_SKIP = 1 << 30 };

/* A fault may hover about the threshold, and must still be one event. So an event ends after 8
 * verdicts well below it, or 48 just below it. */
#define WELL_BELOW 0.8f
enum { CALM_TO_END = 48, CALM_WELL_BELOW = 6 };

static uint32_t at_most(uint32_t value, uint32_t most) {
    return value < most ? value : most;
}

static uint32_t hundredths(float score) {
    return score < 655.0f ? (uint32_t)(int32_t)qp_fma(qp_larger(score, 0.0f), 100.0f, 0.5f)
                          : 0xffff;
}

static qp_news tell_of_event(qp_node *node, uint8_t kind) {
    const qp_event *event = &node->event;
    const qp_cause *cause = &event->cause;
    uint32_t flags = (uint32_t)(cause->change == QP_LOWER) << 5 |
                     (uint32_t)(cause->change == QP_RHYTHM) << 6 |
                     (uint32_t)(cause->hz > 0.0f) << 7;
    uint8_t *at = qp_put_packed(qp_put_packed(node->packet, kind, 1), event->number, 1);
    at = qp_put_packed(qp_put_packed(at, hundredths(event->peak), 2), cause->index | flags, 1);
    qp_put_packed(qp_put_packed(at, (qp_bits_of(cause->hz) + 0x8000) >> 16, 2),
                  event->end - event->start, 4);
    return QP_PACKET;
}

qp_news qp_end_event(qp_node *node) {
    if (!node->event.is_under_way)
        return 0;
    node->event.is_under_way = false;
    return tell_of_event(node, QP_EVENT_ENDED);
}

qp_news qp_follow_event(qp_node *node, const qp_healthy *window) {
    qp_node_progress *progress = node->inside->progress;
    qp_event *event = &node->event;
    float score = node->verdict.score;
    progress->today.highest = qp_larger(progress->today.highest, score);
    progress->today.mean +=
        (score - progress->today.mean) * qp_reciprocal((float)(int32_t)++progress->today.verdicts);
    if (score <= 1.0f) {
        progress->calm += score < WELL_BELOW ? CALM_WELL_BELOW : 1;
        return progress->calm >= CALM_TO_END ? qp_end_event(node) : 0;
    }

    bool begins = !event->is_under_way;
    if (begins) {
        *event = (qp_event){event->number + 1, progress->seconds, .is_under_way = true};
        progress->today.events++;
        progress->saved.count = 0;
    }
    if (!(score <= event->peak))
        event->peak = score, event->cause = node->verdict.cause;
    event->end = progress->seconds;
    progress->calm = 0;
    qp_hold(node->inside, window); /* in case the user says that it was normal */
    return begins ? tell_of_event(node, QP_EVENT_BEGAN) : 0;
}

qp_news qp_pass_time(qp_node *node, float seconds, qp_news news) {
    qp_node_progress *progress = node->inside->progress;
    float passed = qp_larger(seconds, 0.0f) + progress->fraction;
    int32_t whole = passed >= 0.0f && passed < LONGEST_SKIP ? (int32_t)passed : 0;
    progress->fraction = passed < LONGEST_SKIP ? passed - (float)whole : 0.0f;
    progress->seconds += (uint32_t)whole;
    if (progress->seconds / DAY == progress->days || news & QP_PACKET)
        return news;

    progress->days = progress->seconds / DAY;
    uint8_t *at = qp_put_packed(node->packet, QP_HEARTBEAT, 1);
    at = qp_put_packed(at, node->event.is_under_way | (uint32_t)node->has_learned << 1, 1);
    at = qp_put_packed(qp_put_packed(at, hundredths(progress->today.highest), 2),
                       hundredths(progress->today.mean), 2);
    at = qp_put_packed(at, at_most(progress->today.verdicts, 0xffff), 2);
    qp_put_packed(qp_put_packed(at, at_most(progress->today.events, 0xff), 1), progress->days, 2);
    __builtin_memset(&progress->today, 0, sizeof progress->today);
    return news | QP_PACKET;
}
