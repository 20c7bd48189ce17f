/* Says when to water with a run's node, which `qapla library --from RUN` writes as
 * qapla_forecaster.h. It replays the run's latest hours. Then call add_hour once an hour with your
 * probe's reading, in the run's units, or with NAN if there is none. */
#include <qapla.h>

#include "board.h"
#include "qapla_forecaster.h"

static char memory[QAPLA_NODE_BYTES];
static qp_node node;

static void add_hour(float water) {
    static const int hours[QP_HORIZONS] = {12, 24, 48, 72};
    printf("now %g", (double)water);
    if (qp_node_add(&node, &water) & QP_VERDICT) {
        for (int i = 0; i < QP_HORIZONS && !isnan(node.forecast.value[i]); i++)
            printf(", in %d h %g", hours[i], (double)node.forecast.value[i]);
        if (*node.forecast.advice)
            printf(": %s", node.forecast.advice);
    }
    printf("\n");
}

static void run(void) {
    if (qp_node_open(&node, &qapla_sensor, memory, sizeof memory) != QP_OK ||
        qp_node_load(&node, qapla_knowledge, sizeof qapla_knowledge) != QP_OK) {
        printf("The node cannot start: %s.\n", node.why);
        return;
    }
    node.soil.reports_changes = QAPLA_REPORTS_CHANGES;
    for (size_t hour = 0; hour < sizeof qapla_latest / sizeof *qapla_latest; hour++) {
        add_hour(qapla_latest[hour]);
        vTaskDelay(1); /* or the task watchdog would complain */
    }
    qp_node_skip(&node, QP_UNKNOWN_TIME); /* your next reading does not follow the run's last */
}
