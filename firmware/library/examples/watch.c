/* Learns how a machine runs, for four minutes, and then reports when it runs differently.
 * Hold BOOT for two seconds to say that the latest event was normal. */
#include <qapla.h>

#include "report.h"
#include "sensor.h"

static char memory[QP_NODE_LEARNING_BYTES];
static qp_node node;

static void learn(void) {
    while (qp_node_learn(&node) == QP_BUSY)
        vTaskDelay(1); /* or the task watchdog would complain */
    if (node.has_learned)
        printf("Watching.\n");
    else
        printf("Listening again, since %s.\n", node.why);
}

static void run(void) {
    if (qp_node_open(&node, &sensor, memory, sizeof memory) != QP_OK) {
        printf("The node cannot open: %s.\n", node.why);
        return;
    }
    printf("Listening to the healthy machine.\n");
    if (!start_sensor(&sensor))
        return;
    for (;;) {
        float reading[QP_MOST_CHANNELS];
        read_sensor(reading);
        qp_news news = qp_node_add(&node, reading);
        if (news & QP_PACKET)
            send_later(&node);
        if (news & QP_LESSON_COMPLETE)
            learn();
        if (boot_was_held() && (qp_node_accept(&node, 0) & QP_PACKET))
            send_later(&node);
    }
}
