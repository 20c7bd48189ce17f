/* Telling of a node's packets. Put your radio in send_now. */
#pragma once

#include <math.h>
#include <qapla.h>

#include "board.h"

#include <freertos/queue.h> /* after FreeRTOS.h */

static const char *const *channel_names; /* yours to set, for signals */

static inline void print_forecast(const char *hex, const qp_forecast *forecast) {
    char drying[64] = "";
    if (!isnan(forecast->if_dry[1]))
        snprintf(drying, sizeof drying, ", if dry %.5g in 24 h and %.5g in 72 h",
                 (double)forecast->if_dry[1], (double)forecast->if_dry[3]);
    printf("%s  now %.5g%s%s%s\n", hex, (double)forecast->now, drying,
           *forecast->advice ? ": " : "", forecast->advice);
}

static inline void print_event(const char *hex, const qp_event *event) {
    static const char *const changes[] = {"higher", "lower", "out of rhythm"};
    char cause[48];
    if (event->cause.hz > 0)
        snprintf(cause, sizeof cause, "%.3g Hz", (double)event->cause.hz);
    else if (channel_names)
        snprintf(cause, sizeof cause, "%s", channel_names[event->cause.index]);
    else
        snprintf(cause, sizeof cause, "channel %u", (unsigned)event->cause.index);
    printf("%s  event %u %s at %u s: %s is %s, score %.1f\n", hex, (unsigned)event->number,
           event->is_under_way ? "began" : "ended",
           (unsigned)(event->is_under_way ? event->start : event->end), cause,
           changes[event->cause.change], (double)event->peak);
}

/* Prints the packet, which extras/decoder.js reads, and its meaning. It may take any time. */
static inline void send_now(const qp_node *node) {
    char hex[2 * QP_PACKET_BYTES + 1];
    for (int i = 0; i < QP_PACKET_BYTES; i++)
        snprintf(hex + 2 * i, 3, "%02x", node->packet[i]);
    if (node->packet[0] == QP_FORECAST)
        print_forecast(hex, &node->forecast);
    else if (node->packet[0] == QP_HEARTBEAT)
        printf("%s  a day has passed\n", hex);
    else
        print_event(hex, &node->event);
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
