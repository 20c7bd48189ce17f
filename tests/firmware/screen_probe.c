/* Gives the tests the screen and the panel as one program, so that they can run under sanitizers.
 *
 *   draw STEP STEPS LOSS SECONDS NOTICE CURVE...   text on standard input; prints the frame
 *   lines                                          prints a frame for each line of standard input
 *   send KIND OFFSET WRITES                        a frame in hex on standard input; prints each
 * I2C write, and fails those after the first WRITES */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/screen/canvas.h"
#include "app/screen/panel.h"
#include "app/screen/screen.h"

static uint8_t frame[QP_SCREEN_BYTES];
static long writes_left;

static bool print_bytes(const uint8_t *bytes, uint32_t size) {
    for (uint32_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    puts("");
    return true;
}

static bool send(const uint8_t *bytes, uint32_t size) {
    return print_bytes(bytes, size) && writes_left-- > 0;
}

/* In a block of its exact size, so that reading past the NUL is caught. */
static char *read_text(int end) {
    static char buffer[4096];
    size_t size = 0;
    for (int c; size + 1 < sizeof buffer && (c = getchar()) != EOF && c != end;)
        buffer[size++] = (char)c;
    return memcpy(calloc(size + 1, 1), buffer, size);
}

static void draw(int count, char **words) {
    float curve[QP_SCREEN_CURVE_POINTS];
    for (int i = 5; i < count; i++)
        curve[i - 5] = strtof(words[i], NULL);
    char *text = read_text(EOF);
    memset(frame, 0xA5, sizeof frame);
    qp_screen_draw(frame, &(qp_screen_view){.step = (uint32_t)strtoul(words[0], NULL, 10),
                                            .steps = (uint32_t)strtoul(words[1], NULL, 10),
                                            .loss = strtof(words[2], NULL),
                                            .seconds_left = (uint32_t)strtoul(words[3], NULL, 10),
                                            .notice = *words[4] ? words[4] : NULL,
                                            .curve = curve,
                                            .curve_points = (uint32_t)count - 5,
                                            .text = text});
    print_bytes(frame, sizeof frame);
    free(text);
}

static void draw_lines(void) {
    while (!feof(stdin)) {
        char *text = read_text('\n');
        memset(frame, 0, sizeof frame);
        qp_canvas_text(frame, 0, 8, text, true);
        print_bytes(frame, sizeof frame);
        free(text);
    }
}

static int send_frame(char **words) {
    for (size_t i = 0; i < sizeof frame; i++)
        if (scanf("%2hhx", &frame[i]) != 1)
            return 2;
    qp_panel panel = {strcmp(words[0], "sh1106") ? QP_PANEL_SSD1306 : QP_PANEL_SH1106,
                      (uint8_t)atoi(words[1]), send};
    writes_left = atol(words[2]);
    return !(qp_panel_begin(&panel) && qp_panel_show(&panel, frame) && qp_panel_light(&panel));
}

int main(int count, char **words) {
    if (!strcmp(words[1], "send"))
        return send_frame(words + 2);
    if (!strcmp(words[1], "draw"))
        draw(count - 2, words + 2);
    else
        draw_lines();
    return 0;
}
