#include "display.h"

#include "../base/clock.h"
#include "../port.h"
#include "../screen/screen.h"
#include "notices.h"
#include "run.h"
#include "training.h"

enum { REFRESH_MS = 1000 };

static struct {
    uint8_t frame[QP_SCREEN_BYTES];
    float curve[QP_SCREEN_CURVE_POINTS];
    char text[QP_SCREEN_TEXT_BYTES];
    uint32_t curve_points, drawn_at_ms;
    bool drawn;
} display;

void qp_display_forget(void) {
    display.curve_points = 0;
    display.text[0] = '\0';
    display.drawn = false;
}

void qp_display_note_loss(uint32_t step, float loss) {
    uint32_t steps = qp_run.record.settings.values.steps;
    if (!step || step > steps)
        return;
    uint32_t points = (step * QP_SCREEN_CURVE_POINTS + steps - 1) / steps;
    while (display.curve_points < points)
        display.curve[display.curve_points++] = loss;
    display.curve[points - 1] += (loss - display.curve[points - 1]) * 0.125f;
}

void qp_display_note_text(const char *text) {
    uint32_t size = qp_least(qp_string_length(text), sizeof display.text - 1);
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    __builtin_memcpy(display.text, text, size);
    display.text[size] = '\0';
}

bool qp_display_has_text(void) {
    return display.text[0] != '\0';
}

static const char *advice(void) {
    switch (qp_run.state) {
    case QP_IDLE:
        return "No run. Reset to start one.";
    case QP_FOREIGN:
        return "Flash holds another run: qapla pull, or qapla erase.";
    case QP_NO_MEMORY:
        return "Too little RAM for this recipe: see qapla status.";
    default:
        return display.text;
    }
}

const uint8_t *qp_display_frame(bool afresh) {
    if (!afresh)
        return display.frame;
    qp_screen_view view = {.notice = qp_notice_for_screen(),
                           .step = qp_run.ledger.common.step,
                           .steps = qp_run.is_loaded ? qp_run.record.settings.values.steps : 0,
                           .loss = qp_run.ledger.smoothed_loss,
                           .seconds_left = qp_training_seconds_left(),
                           .curve = display.curve,
                           .curve_points = display.curve_points,
                           .text = advice()};
    qp_screen_draw(display.frame, &view);
    display.drawn = true;
    display.drawn_at_ms = qp_now_ms();
    return display.frame;
}

void qp_display_refresh(void) {
    if (!qp_port_board()->has_display)
        return;
    if (!display.drawn || qp_ms_since(display.drawn_at_ms) >= REFRESH_MS)
        qp_port_show(qp_display_frame(true));
}
