/* Readings as a task. They come from a host, or the board collects them from its own sensor; then
 * it watches that sensor once it has learned. */
#ifndef QAPLA_APP_READINGS_TASK_H
#define QAPLA_APP_READINGS_TASK_H

#include "verdicts.h"

/* The RAM that the memory plan leaves for qp_readings_state. */
#define QP_READINGS_BYTES 4608

/* What an image holds after its header. */
enum {
    QP_FORM_READINGS,
    QP_FORM_FRAMES,
    QP_FORM_TO_COLLECT, /* nothing yet */
    QP_FORM_COLLECTED   /* frames, from the sensor that it then watches */
};

typedef struct {
    qp_image_start start;
    uint32_t form, about_bytes;
    qp_recording recording; /* its count is of frames in all but the first form */
} qp_readings_header;

/* Too large to keep while the board learns a text, so the run's task_state only points to it. */
typedef struct {
    qp_readings_header header, collected;
    qp_frames frames;
    qp_readings readings;
    qp_calibration calibration;
    bool is_calibrating, is_ready;
    qp_live live;
    uint32_t since_verdict;
    qp_verdicts sent;
} qp_readings_state;

extern const qp_task qp_readings_task;

/* NULL unless the run's data is readings. */
qp_readings_state *qp_readings_of(const qp_run *run);

#endif
