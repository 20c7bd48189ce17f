/* Telling of a node's packets. Put your radio in send_now. */
#pragma once

#include <qapla.h>

#include "board.h"

#include <freertos/queue.h> /* after FreeRTOS.h */

static const char *const *channel_names; /* yours to set, for signals */

/* Prints the packet, which extras/decoder.js reads, and its meaning. It may take any time. */
static inline void send_now(const qp_node *node) {
    static const char *const changes[] = {"higher", "lower", "out of rhythm"};
    const qp_event *event = &node->event;
    char hex[2 * QP_PACKET_BYTES + 1], cause[48];
    for (int i = 0; i < QP_PACKET_BYTES; i++)
        snprintf(hex + 2 * i, 3, "%02x", node->packet[i]);
    if (event->cause.hz > 0)
        snprintf(cause, sizeof cause, "%.3g Hz", (double)event->cause.hz);
    else if (channel_names)
        snprintf(cause, sizeof cause, "%s", channel_names[event->cause.index]);
    else
        snprintf(cause, sizeof cause, "channel %u", (unsigned)event->cause.index);

    if (node->packet[0] == QP_HEARTBEAT)
        printf("%s  a day has passed\n", hex);
    else
        printf("%s  event %u %s at %u s: %s is %s, score %.1f\n", hex, (unsigned)event->number,
               event->is_under_way ? "began" : "ended",
               (unsigned)(event->is_under_way ? event->start : event->end), cause,
               changes[event->cause.change], (double)event->peak);
}

static inline void keep_sending(void *queue) {
    for (qp_node copy;;)
        if (xQueueReceive((QueueHandle_t)queue, &copy, portMAX_DELAY))
            send_now(&copy);
}

/* Never waits, so no reading is lost: a task of the lowest priority sends a copy. If 32 packets are
 * waiting already, this one is dropped. */
static inline void send_later(const qp_node *node) {
    static QueueHandle_t queue;
    if (!queue && (queue = xQueueCreate(32, sizeof *node)))
        xTaskCreate(keep_sending, "send", 6144, queue, tskIDLE_PRIORITY, NULL);
    if (queue)
        xQueueSend(queue, node, 0);
}
