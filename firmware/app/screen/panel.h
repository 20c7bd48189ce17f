/* What an SH1106 or SSD1306 controller is sent over I2C. The port supplies only the bus. */
#ifndef QAPLA_APP_PANEL_H
#define QAPLA_APP_PANEL_H

#include <stdbool.h>
#include <stdint.h>

typedef enum { QP_PANEL_SH1106, QP_PANEL_SSD1306 } qp_panel_kind;

typedef struct {
    qp_panel_kind kind;
    /* The controller's column behind the first pixel. An SH1106 has 132 columns and its glass
     * usually starts at 2; an SSD1306 has 128, so 0. */
    uint8_t column_offset;
    /* One I2C write to the panel's address; false if it was not acknowledged. */
    bool (*send)(const uint8_t *bytes, uint32_t size);
} qp_panel;

enum { QP_PANEL_SETTLE_MS = 100 };

/* Each returns false at the first write that fails. */

/* Sets the controller up and starts its supply, leaving the glass dark. */
bool qp_panel_begin(const qp_panel *panel);

/* Writes a frame (screen.h), and zeros to every column beside it. */
bool qp_panel_show(const qp_panel *panel, const uint8_t *frame);

/* Call QP_PANEL_SETTLE_MS after qp_panel_begin, and after a first frame: the RAM starts as noise.
 */
bool qp_panel_light(const qp_panel *panel);

#endif
