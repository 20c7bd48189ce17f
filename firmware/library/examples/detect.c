/* Watches at once, with what a run learned. `qapla library --from RUN` writes its qapla_node.h.
 * Without such a run that header knows a simulated machine, and any real one raises an alarm. */
#include <qapla.h>

#include "qapla_node.h"
#include "report.h"
#include "sensor.h"

static char memory[QAPLA_NODE_BYTES];
static qp_node node;

static void run(void) {
    if (qp_node_open(&node, &qapla_sensor, memory, sizeof memory) != QP_OK ||
        qp_node_load(&node, qapla_knowledge, sizeof qapla_knowledge) != QP_OK) {
        printf("qapla_node.h cannot be used: %s.\n", node.why);
        return;
    }
    channel_names = qapla_channels;
    printf("Watching.\n");
    if (!start_sensor(&qapla_sensor))
        return;
    for (;;) {
        float reading[QP_MOST_CHANNELS];
        read_sensor(reading);
        if (qp_node_add(&node, reading) & QP_PACKET)
            send_later(&node);
    }
}
