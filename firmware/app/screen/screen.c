#include "screen.h"

#include "font.h"

enum {
    LOSS_Y = 11,
    TIME_Y = 21,
    CURVE_LEFT = QP_SCREEN_WIDTH - QP_SCREEN_CURVE_POINTS,
    CURVE_TOP = 11,
    CURVE_BOTTOM = 26,
    AXIS_Y = 28,
    TEXT_Y = 33,
    NOT_FINITE = INT32_MIN
};

typedef struct {
    char text[sizeof "step 4294967295/4294967295"];
    int length;
} label;

static void add_text(label *to, const char *text) {
    while (*text)
        to->text[to->length++] = *text++;
    to->text[to->length] = '\0';
}

static void add_number(label *to, uint32_t number, int least_digits) {
    char digits[sizeof "4294967295"] = {0};
    int at = sizeof digits - 1;
    for (; number || least_digits > 0; number /= 10, least_digits--)
        digits[--at] = (char)('0' + number % 10);
    add_text(to, digits + at);
}

/* Whole thousandths, so that scaling needs no float division. */
static int32_t thousandths(float loss) {
    if (!(loss > -1e3f && loss < 1e4f))
        return NOT_FINITE;
    return (int32_t)(loss * 1000.0f);
}

static void draw_badge(uint8_t *frame, int left, int top, const char *words) {
    int right = left + qp_canvas_width(words) + 1;
    qp_canvas_fill(frame, left, top, right, top + QP_FONT_CAP_HEIGHT + QP_FONT_DESCENT, true);
    qp_canvas_text(frame, left + 1, top + 1, words, false);
}

static void draw_heading(uint8_t *frame, const qp_screen_view *view) {
    int notice_left = QP_SCREEN_WIDTH;
    if (view->notice)
        notice_left -= qp_canvas_width(view->notice) + 2;
    if (notice_left < 0)
        notice_left = 0;

    label step = {.length = 0};
    add_text(&step, view->steps ? "step " : "Qapla'");
    const char *shown = step.text;
    if (view->steps) {
        add_number(&step, view->step, 1);
        int before_total = step.length;
        add_text(&step, "/");
        add_number(&step, view->steps, 1);
        /* To make room, drop the word and then the total: half a number would mislead. */
        if (qp_canvas_width(shown) >= notice_left)
            shown += sizeof "step " - 1;
        if (qp_canvas_width(shown) >= notice_left)
            step.text[before_total] = '\0';
    }
    if (qp_canvas_width(shown) < notice_left)
        qp_canvas_text(frame, 0, 1, shown, true);

    if (view->notice)
        draw_badge(frame, notice_left, 0, view->notice);
}

static void draw_loss(uint8_t *frame, float loss) {
    label line = {.length = 0};
    int32_t value = thousandths(loss);
    add_text(&line, "loss ");
    if (value == NOT_FINITE) {
        add_text(&line, "?");
    } else {
        add_text(&line, value < 0 ? "-" : "");
        value = (value < 0 ? -value : value) + 5;
        add_number(&line, (uint32_t)value / 1000, 1);
        if (value < 10 * 1000) {
            add_text(&line, ".");
            add_number(&line, (uint32_t)value % 1000 / 10, 2);
        }
        add_text(&line, " nats");
    }
    qp_canvas_text(frame, 0, LOSS_Y, line.text, true);
}

/* In the largest unit that leaves a number of at least 2. */
static void draw_time_left(uint8_t *frame, uint32_t seconds) {
    static const struct {
        uint32_t seconds;
        const char *words;
    } units[] = {{86400, " d left"}, {3600, " h left"}, {60, " min left"}, {1, " s left"}};
    int unit = 0;
    while (units[unit].seconds > 1 && seconds < 2 * units[unit].seconds)
        unit++;
    uint32_t size = units[unit].seconds;
    label line = {.length = 0};
    add_number(&line, seconds / size + (2 * (seconds % size) >= size), 1);
    add_text(&line, units[unit].words);
    qp_canvas_text(frame, 0, TIME_Y, line.text, true);
}

/* The axis is solid as far as the run has come, and dotted beyond. */
static void draw_curve(uint8_t *frame, const float *curve, uint32_t known) {
    int points = known < QP_SCREEN_CURVE_POINTS ? (int)known : QP_SCREEN_CURVE_POINTS;
    for (int i = 0; i < QP_SCREEN_CURVE_POINTS; i++)
        qp_canvas_set(frame, CURVE_LEFT + i, AXIS_Y, i < points || (i & 3) == 3);

    int32_t low = INT32_MAX, high = INT32_MIN;
    for (int i = 0; i < points; i++) {
        int32_t value = thousandths(curve[i]);
        if (value != NOT_FINITE) {
            low = value < low ? value : low;
            high = value > high ? value : high;
        }
    }
    int32_t range = high > low ? high - low : 1;
    int previous = -1;
    for (int i = 0; i < points; i++) {
        int32_t value = thousandths(curve[i]);
        if (value == NOT_FINITE)
            continue;
        int y =
            CURVE_TOP + (int)(((high - value) * (CURVE_BOTTOM - CURVE_TOP) + range / 2) / range);
        int from = previous < 0 || previous == y ? y : previous < y ? previous + 1 : previous - 1;
        qp_canvas_fill(frame, CURVE_LEFT + i, from < y ? from : y, CURVE_LEFT + i,
                       from < y ? y : from, true);
        previous = y;
    }
}

void qp_screen_draw(uint8_t *frame, const qp_screen_view *view) {
    for (int i = 0; i < QP_SCREEN_BYTES; i++)
        frame[i] = 0;
    draw_heading(frame, view);
    int text_y = LOSS_Y + 2; /* with no run to show, advice gets the room */
    if (view->steps) {
        if (view->step)
            draw_loss(frame, view->loss);
        if (view->seconds_left)
            draw_time_left(frame, view->seconds_left);
        draw_curve(frame, view->curve, view->curve_points);
        text_y = TEXT_Y;
        if (view->is_continued) {
            draw_badge(frame, 0, TEXT_Y - 2, "not from scratch");
            text_y += QP_LINE_PITCH;
        }
    }
    qp_canvas_paragraph(frame, text_y, view->text);
}
