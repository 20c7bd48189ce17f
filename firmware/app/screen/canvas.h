/* Pixels and text on a frame. Whatever falls outside it is left out. */
#ifndef QAPLA_APP_CANVAS_H
#define QAPLA_APP_CANVAS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    QP_SCREEN_WIDTH = 128,
    QP_SCREEN_HEIGHT = 64,
    QP_LINE_PITCH = 11,
    /* Page order: byte page * 128 + x holds rows 8 * page onwards, lowest bit on top. */
    QP_SCREEN_BYTES = QP_SCREEN_WIDTH * QP_SCREEN_HEIGHT / 8
};

void qp_canvas_set(uint8_t *frame, int x, int y, bool lit);

/* Lights or clears columns `left` to `right` of rows `top` to `bottom`, all included. */
void qp_canvas_fill(uint8_t *frame, int left, int top, int right, int bottom, bool lit);

/* Pixels that one line of UTF-8 text takes, up to a little over the frame's width. */
int qp_canvas_width(const char *text);

/* Draws one line with the top of its capitals at `y`. */
void qp_canvas_text(uint8_t *frame, int x, int y, const char *text, bool lit);

/* Draws from `y` to the foot of the frame, breaking lines at spaces where it can. */
void qp_canvas_paragraph(uint8_t *frame, int y, const char *text);

#endif
