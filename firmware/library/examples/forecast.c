/* Forecasts soil moisture with a run's model, which `qapla library --from RUN` writes as
 * qapla_forecaster.h. It replays the run's latest hours. Then call add_hour once an hour with your
 * probe's reading, in the run's units, or with NAN if there is none. */
#include <qapla_readings.h>

#include "board.h"
#include "qapla_forecaster.h"

static char memory[QAPLA_INFERENCE_BYTES] __attribute__((aligned(16)));
static float kept[QAPLA_HOURS];
static qp_engine engine;
static qp_frames frames;
static qp_probe probe;

static void add_hour(float water) {
    qp_frames_take_back(&frames, qp_probe_add(&probe, water, QAPLA_IS_STATE));
    qp_frame frame;
    frame.water = probe.is_stuck ? NAN : water;
    qp_frames_add(&frames, &frame);

    qp_outlook outlook;
    printf("now %g", (double)water);
    if (!probe.is_doubtful &&
        qp_forecast(&outlook, &engine, qapla_weights, &qapla_fitted.scaling, &frames))
        for (int i = 0; i < QP_HORIZONS; i++)
            printf(", in %u h %g", (unsigned)outlook.hours[i], (double)outlook.value[i]);
    printf("\n");
}

static void run(void) {
    const qp_model *model = &qapla_descriptor.model;
    if (qp_open(&engine, model, QP_FOR_INFERENCE, memory, sizeof memory) != QP_OK) {
        printf("The model is for another release of the library.\n");
        return;
    }
    qp_frames_init(&frames, model, kept, QAPLA_HOURS);
    for (size_t hour = 0; hour < sizeof qapla_latest / sizeof *qapla_latest; hour++) {
        add_hour(qapla_latest[hour]);
        vTaskDelay(1); /* or the task watchdog would complain */
    }
}
