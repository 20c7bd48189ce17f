#include "canvas.h"

#include <stddef.h>

#include "../base/utf8.h"
#include "font.h"

enum { SPACE_WIDTH = 3, REPLACEMENT_CHARACTER = 0xFFFD };

/* A glyph with its accents, and which of its columns hold ink. */
typedef struct {
    qp_font_glyph glyph;
    int first, width;
} letter;

void qp_canvas_set(uint8_t *frame, int x, int y, bool lit) {
    if (x < 0 || x >= QP_SCREEN_WIDTH || y < 0 || y >= QP_SCREEN_HEIGHT)
        return;
    uint8_t *byte = &frame[(y >> 3) * QP_SCREEN_WIDTH + x];
    unsigned bit = 1u << (y & 7);
    *byte = (uint8_t)(lit ? *byte | bit : *byte & ~bit);
}

void qp_canvas_fill(uint8_t *frame, int left, int top, int right, int bottom, bool lit) {
    for (int y = top; y <= bottom; y++)
        for (int x = left; x <= right; x++)
            qp_canvas_set(frame, x, y, lit);
}

static uint32_t take_character(const char **text) {
    uint32_t available = 0, character = 0;
    while (available < QP_UTF8_LONGEST && (*text)[available])
        available++;
    uint32_t size = qp_utf8_decode(&character, (const uint8_t *)*text, available);
    *text += size ? size : 1;
    return size ? character : REPLACEMENT_CHARACTER;
}

static letter take_letter(const char **text) {
    uint32_t character = take_character(text);
    letter taken = {qp_font_glyph_of(character == '\t' ? ' ' : character), 0, SPACE_WIDTH};
    const char *ahead = *text;
    while ((uint8_t)*ahead >= 0x80 && qp_font_combine(&taken.glyph, take_character(&ahead)))
        *text = ahead;

    int last = QP_FONT_COLUMNS - 1;
    while (last >= 0 && !taken.glyph.columns[last])
        last--;
    if (last >= 0) {
        while (!taken.glyph.columns[taken.first])
            taken.first++;
        taken.width = last - taken.first + 1;
    }
    return taken;
}

/* Draws up to `end`, or to the NUL if `end` is NULL. */
static void draw_span(uint8_t *frame, int x, int y, const char *text, const char *end, bool lit) {
    while (*text && text != end && x < QP_SCREEN_WIDTH) {
        letter next = take_letter(&text);
        for (int column = next.first; column < next.first + next.width; column++, x++) {
            int row = y - QP_FONT_HEADROOM;
            for (unsigned ink = next.glyph.columns[column]; ink; ink >>= 1, row++)
                if (ink & 1)
                    qp_canvas_set(frame, x, row, lit);
        }
        x++;
    }
}

int qp_canvas_width(const char *text) {
    int width = 0;
    while (*text && width <= QP_SCREEN_WIDTH)
        width += take_letter(&text).width + 1;
    return width ? width - 1 : 0;
}

void qp_canvas_text(uint8_t *frame, int x, int y, const char *text, bool lit) {
    draw_span(frame, x, y, text, NULL, lit);
}

static const char *line_end(const char *text) {
    const char *last_space = NULL;
    for (int x = 0; *text && *text != '\n';) {
        const char *start = text;
        if (*start == ' ')
            last_space = start;
        x += take_letter(&text).width + 1;
        if (x - 1 > QP_SCREEN_WIDTH)
            return last_space ? last_space : start;
    }
    return text;
}

void qp_canvas_paragraph(uint8_t *frame, int y, const char *text) {
    for (; *text && y + QP_FONT_CAP_HEIGHT <= QP_SCREEN_HEIGHT; y += QP_LINE_PITCH) {
        const char *end = line_end(text);
        draw_span(frame, 0, y, text, end, true);
        text = *end == ' ' || *end == '\n' ? end + 1 : end;
    }
}
