#include "panel.h"

#include "screen.h"

/* The first byte of a write says what the rest are. */
enum { COMMANDS = 0x00, PIXELS = 0x40 };
enum { SET_PAGE = 0xB0, SET_COLUMN_LOW = 0x00, SET_COLUMN_HIGH = 0x10, SWITCH_ON = 0xAF };
enum { SH1106_COLUMNS = 132 };

// clang-format off
static const uint8_t shared_setup[] = {
    COMMANDS,
    0xAE,       /* dark */
    0xD5, 0x80, /* clock */
    0xA8, 0x3F, /* 64 rows */
    0xD3, 0x00, /* no vertical offset */
    0x40,       /* start at line 0 */
    0xA1, 0xC8, /* upright with the pins at the top */
    0xDA, 0x12, /* rows wired alternately */
    0x81, 0x7F, /* half contrast: a run may show the same picture for days */
    0xA4, 0xA6, /* show the RAM, not inverted */
};
static const uint8_t sh1106_setup[] = {
    COMMANDS,
    0xAD, 0x8B, /* supply on */
};
static const uint8_t ssd1306_setup[] = {
    COMMANDS,
    0x8D, 0x14, /* supply on */
    0x20, 0x02, /* page by page, the SH1106's only way; other firmware may have changed it */
    0x2E,       /* no scrolling */
};
// clang-format on

bool qp_panel_begin(const qp_panel *panel) {
    if (!panel->send(shared_setup, sizeof shared_setup))
        return false;
    if (panel->kind == QP_PANEL_SH1106)
        return panel->send(sh1106_setup, sizeof sh1106_setup);
    return panel->send(ssd1306_setup, sizeof ssd1306_setup);
}

bool qp_panel_show(const qp_panel *panel, const uint8_t *frame) {
    int columns = panel->kind == QP_PANEL_SH1106 ? SH1106_COLUMNS : QP_SCREEN_WIDTH;
    for (int page = 0; page < QP_SCREEN_HEIGHT / 8; page++) {
        const uint8_t place[] = {COMMANDS, (uint8_t)(SET_PAGE + page), SET_COLUMN_LOW,
                                 SET_COLUMN_HIGH};
        uint8_t pixels[1 + SH1106_COLUMNS] = {PIXELS};
        for (int x = 0; x < QP_SCREEN_WIDTH && x + panel->column_offset < columns; x++)
            pixels[1 + panel->column_offset + x] = frame[page * QP_SCREEN_WIDTH + x];
        if (!panel->send(place, sizeof place) || !panel->send(pixels, 1 + (uint32_t)columns))
            return false;
    }
    return true;
}

bool qp_panel_light(const qp_panel *panel) {
    static const uint8_t light[] = {COMMANDS, SWITCH_ON};
    return panel->send(light, sizeof light);
}
