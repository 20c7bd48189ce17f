/* What the screen shows of the run. */
#ifndef QAPLA_APP_DISPLAY_H
#define QAPLA_APP_DISPLAY_H

#include "../base/basics.h"

void qp_display_forget(void);
void qp_display_note_loss(uint32_t step, float loss);
void qp_display_note_text(const char *text);
bool qp_display_has_text(void);

/* QP_SCREEN_BYTES, drawn afresh or as they last were. */
const uint8_t *qp_display_frame(bool afresh);

/* Shows a new frame if the board has a display and it is time. */
void qp_display_refresh(void);

#endif
