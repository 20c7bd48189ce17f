/* Draws the run on a 128 x 64 frame. Portable, so every board can show the same picture. */
#ifndef QAPLA_APP_SCREEN_H
#define QAPLA_APP_SCREEN_H

#include "canvas.h"

enum { QP_SCREEN_CURVE_POINTS = 48, QP_SCREEN_TEXT_BYTES = 128 };

typedef struct {
    const char *notice;    /* a few words ("finished", "flash full"), or NULL in plain training */
    uint32_t step, steps;  /* steps is 0 where there is no run */
    bool is_continued;     /* the run did not start from random weights */
    float loss;            /* recent training loss in nats; means nothing at step 0 */
    uint32_t seconds_left; /* 0 when unknown or done */
    const float *curve;    /* loss at equal spaces of the run's steps */
    uint32_t curve_points; /* how many of QP_SCREEN_CURVE_POINTS are known so far */
    const char *text;      /* the newest sample or advice: UTF-8, NUL-ended, may be empty */
} qp_screen_view;

/* Overwrites all QP_SCREEN_BYTES of `frame`. Keeps no state, and takes any float or text. */
void qp_screen_draw(uint8_t *frame, const qp_screen_view *view);

#endif
