/* Says when to water a field, on a battery: each hour it wakes, reads a soil probe and sleeps. It
 * learns how the field dries from its first six weeks, and a little more each day after that. */
#include <qapla.h>

#include "probe.h"
#include "report.h"
#include "sleeper.h"

/* What the probe reads when it is time to water, such as 2100. You may set it at any time, and the
 * node keeps what it has learned. Until then it forecasts, but gives no advice. */
#ifndef DRY_MILLIVOLTS
#define DRY_MILLIVOLTS NAN
#endif

/* -1 if the probe reads lower in water than in air, as a capacitive one does, or 1 if it reads
 * higher. Set it before the lesson ends. With 0 the node infers it, and may be wrong. */
#ifndef WETTER
#define WETTER 0
#endif

#ifndef LESSON_HOURS
#define LESSON_HOURS (42 * 24)
#endif

static const qp_node_config field = {QP_SOIL, 1, QP_HOURLY, LESSON_HOURS, 0, NULL, NULL};
static const int64_t hour_us = 3600000000;

RTC_DATA_ATTR static int64_t due_us; /* when this wake was due, or 0 if that is unknown */
static qp_node node;

static void wake(bool is_on_time) {
    float millivolts = read_probe();
    if (!open_node(&node, &field, QP_FOR_TRAINING)) /* with less, the network stops learning */
        return;
    if (!load_knowledge(&node) && !flash_is_blank())
        printf("A new lesson begins. The knowledge in flash is refused: %s.\n", node.why);
    node.soil.dry_at = DRY_MILLIVOLTS;
    node.soil.wetter = WETTER;

    qp_news news = 0;
    if (!load_progress(&node) || !is_on_time)
        news = qp_node_skip(&node, QP_UNKNOWN_TIME);
    news |= qp_node_add(&node, &millivolts);
    if (news & QP_LESSON_COMPLETE)
        news |= learn(&node);

    /* Until it has learned, its knowledge is its lesson, which must outlast a power cut. */
    if ((news & QP_TAUGHT || !node.has_learned) && !save_knowledge(&node))
        printf("The flash cannot be written.\n");
    save_progress(&node);

    if (news & QP_PACKET)
        send_now(&node);
    else if (!isnan(millivolts))
        printf("now %.5g: %s\n", (double)millivolts,
               node.is_stuck      ? "the probe is stuck"
               : node.has_learned ? "no forecast this hour"
                                  : "collecting the lesson");
}

static void run(void) {
    bool is_on_time = due_us != 0;
    due_us = (is_on_time ? due_us : now_us()) + hour_us; /* so the time awake does not add up */
    wake(is_on_time);
    finish_printing();
    int64_t left_us = due_us - now_us();
    if (left_us <= 0 || left_us > hour_us) { /* the clock was set, or the radio took an hour */
        due_us = 0;
        left_us = hour_us;
    }
    esp_deep_sleep((uint64_t)left_us);
}
