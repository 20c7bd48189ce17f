#include "font.h"

#define MISSING 0x25A1 /* □ */
#define NO_BREAK_SPACE 0xA0
#define BASELINE (QP_FONT_HEADROOM + QP_FONT_CAP_HEIGHT)
#define LAST_ROW (BASELINE + QP_FONT_DESCENT - 1)

static int index_of(const uint_least16_t *characters, uint32_t character) {
    for (int i = 0; characters[i]; i++)
        if (characters[i] == character)
            return i;
    return -1;
}

static void add_ink(qp_font_glyph *glyph, const char *drawing, int row) {
    if (row < 0 || row > LAST_ROW)
        return;
    for (int x = 0; x < QP_FONT_COLUMNS; x++)
        if (drawing[x] == '#')
            glyph->columns[x] |= (uint16_t)(1u << row);
}

static bool row_has_ink(const qp_font_glyph *glyph, int row) {
    for (int x = 0; x < QP_FONT_COLUMNS; x++)
        if (glyph->columns[x] >> row & 1)
            return true;
    return false;
}

static bool copy_drawing(qp_font_glyph *glyph, uint32_t character) {
    for (const qp_glyph_strip *strip = qp_glyphs; strip->characters; strip++) {
        int i = index_of(strip->characters, character);
        if (i < 0)
            continue;
        for (int row = 0; row < QP_GLYPH_ROWS; row++)
            add_ink(glyph, strip->rows[row] + i * (QP_FONT_COLUMNS + 1), QP_FONT_HEADROOM + row);
        return true;
    }
    return false;
}

/* An accent above an i or a j replaces its dot. */
static void remove_dot(qp_font_glyph *glyph) {
    static const uint_least16_t dotted[] = u"ij", dotless[] = u"ıȷ";
    for (int i = 0; dotted[i]; i++) {
        qp_font_glyph letter = qp_font_glyph_of(dotted[i]);
        bool same = true;
        for (int x = 0; x < QP_FONT_COLUMNS; x++)
            same = same && letter.columns[x] == glyph->columns[x];
        if (same)
            *glyph = qp_font_glyph_of(dotless[i]);
    }
}

static void add_accent(qp_font_glyph *glyph, const qp_glyph_accent *accent) {
    int first_row = BASELINE;
    /* Under a descender there is no room, so the accent goes above, as Latvian writes ģ. */
    if (accent->place != QP_ACCENT_BELOW || row_has_ink(glyph, BASELINE)) {
        remove_dot(glyph);
        int top = 0;
        while (top < BASELINE && !row_has_ink(glyph, top))
            top++;
        first_row = top - QP_ACCENT_ROWS - (accent->place == QP_ACCENT_TOUCHING ? 0 : 1);
    }
    for (int row = 0; row < QP_ACCENT_ROWS; row++)
        add_ink(glyph, accent->rows[row], first_row + row);
}

qp_font_glyph qp_font_glyph_of(uint32_t character) {
    qp_font_glyph glyph = {{0}};
    if (character == ' ' || character == NO_BREAK_SPACE || copy_drawing(&glyph, character))
        return glyph;
    for (const qp_glyph_pairs *alike = qp_glyph_look_alikes; alike->characters; alike++) {
        int i = index_of(alike->characters, character);
        if (i >= 0)
            return qp_font_glyph_of(alike->bases[i]);
    }
    for (const qp_glyph_accent *accent = qp_glyph_accents; accent->combining; accent++) {
        int i = index_of(accent->letters.characters, character);
        if (i >= 0) {
            glyph = qp_font_glyph_of(accent->letters.bases[i]);
            add_accent(&glyph, accent);
            return glyph;
        }
    }
    return qp_font_glyph_of(MISSING);
}

bool qp_font_combine(qp_font_glyph *glyph, uint32_t character) {
    for (const qp_glyph_accent *accent = qp_glyph_accents; accent->combining; accent++) {
        if (accent->combining == character) {
            add_accent(glyph, accent);
            return true;
        }
    }
    return false;
}
