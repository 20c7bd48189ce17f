/* The font's drawings. font.c is their only reader. */
#ifndef QAPLA_APP_GLYPHS_H
#define QAPLA_APP_GLYPHS_H

#include <stdint.h>

#define QP_FONT_COLUMNS 5
#define QP_FONT_HEADROOM 6 /* rows above a capital: room for two accents */
#define QP_FONT_CAP_HEIGHT 7
#define QP_FONT_DESCENT 2

#define QP_GLYPH_ROWS (QP_FONT_CAP_HEIGHT + QP_FONT_DESCENT)
#define QP_ACCENT_ROWS 2

/* Glyphs side by side, QP_FONT_COLUMNS wide with a space between them; '#' is ink. */
typedef struct {
    const uint_least16_t *characters;
    const char *rows[QP_GLYPH_ROWS];
} qp_glyph_strip;

/* characters[i] is drawn from bases[i]. */
typedef struct {
    const uint_least16_t *characters;
    const uint_least16_t *bases;
} qp_glyph_pairs;

typedef enum { QP_ACCENT_ABOVE, QP_ACCENT_TOUCHING, QP_ACCENT_BELOW } qp_accent_place;

typedef struct {
    uint16_t combining; /* the accent as a character of its own */
    qp_accent_place place;
    const char *rows[QP_ACCENT_ROWS];
    qp_glyph_pairs letters;
} qp_glyph_accent;

/* Each list ends with an entry of zeros. */
extern const qp_glyph_strip qp_glyphs[];
extern const qp_glyph_pairs qp_glyph_look_alikes[];
extern const qp_glyph_accent qp_glyph_accents[];

#endif
