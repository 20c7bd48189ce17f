/* The optional OLED. A frame takes about 25 ms on the bus, so a task of its own sends it. */
#include "app/port.h"
#include "chip.h"

#ifdef QAPLA_DISPLAY_NONE

bool chip_start_display(void) {
    return false;
}

void qp_port_show(const uint8_t *frame) {}

#else

#include <string.h>

#include "driver/i2c_master.h"
#include "freertos/FreeRTOS.h"
#include "freertos/task.h"
#include "sdkconfig.h"

#include "app/screen/panel.h"
#include "app/screen/screen.h"

#ifdef QAPLA_DISPLAY_SH1106
#define KIND QP_PANEL_SH1106
#define USUAL_OFFSET 2
#else
#define KIND QP_PANEL_SSD1306
#define USUAL_OFFSET 0
#endif
#ifndef QAPLA_DISPLAY_OFFSET
#define QAPLA_DISPLAY_OFFSET USUAL_OFFSET
#endif

/* 19 and 20 are USB, 22 to 25 do not exist, 26 to 32 serve the flash and 43 and 44 the UART. Octal
 * PSRAM takes 33 to 37 too. The display's pull-ups on 0, 3, 45 or 46 would change how the chip
 * boots. */
#ifdef CONFIG_SPIRAM_MODE_OCT
#define FIRST_PIN_AFTER_MEMORY 38
#else
#define FIRST_PIN_AFTER_MEMORY 33
#endif
#define IS_FREE(pin)                                                                               \
    (((pin) >= 1 && (pin) <= 18 && (pin) != 3) || (pin) == 21 ||                                   \
     ((pin) >= FIRST_PIN_AFTER_MEMORY && (pin) <= 42) || (pin) == 47 || (pin) == 48)
_Static_assert(IS_FREE(QAPLA_SDA) && IS_FREE(QAPLA_SCL) && QAPLA_SDA != QAPLA_SCL,
               "the display needs two free pins: see docs/hardware.md");

enum { FIRST_ADDRESS = 0x3C, LAST_ADDRESS = 0x3D, BUS_HZ = 400000, PROBE_MS = 50 };
enum { STACK_BYTES = 2560, SEND_MS = 1000 /* a flash erase can stop this task for half of that */ };

static i2c_master_dev_handle_t device;
static TaskHandle_t sender;

/* Unlocked: a frame that changes while it is sent is sent again at once. */
static uint8_t latest[QP_SCREEN_BYTES];

static bool send(const uint8_t *bytes, uint32_t size) {
    return i2c_master_transmit(device, bytes, size, SEND_MS) == ESP_OK;
}

static const qp_panel panel = {.kind = KIND, .column_offset = QAPLA_DISPLAY_OFFSET, .send = send};

static bool switch_on(void) {
    if (!qp_panel_begin(&panel) || !qp_panel_show(&panel, latest))
        return false;
    vTaskDelay(pdMS_TO_TICKS(QP_PANEL_SETTLE_MS));
    return qp_panel_light(&panel);
}

/* A write fails when a wire comes loose; the panel may then have lost power, so set it up again. */
static void send_frames(void *unused) {
    for (bool lit = false;;) {
        ulTaskNotifyTake(pdTRUE, portMAX_DELAY);
        lit = lit ? qp_panel_show(&panel, latest) : switch_on();
    }
}

static bool find_device(i2c_master_bus_handle_t bus) {
    for (uint16_t address = FIRST_ADDRESS; address <= LAST_ADDRESS; address++) {
        if (i2c_master_probe(bus, address, PROBE_MS) == ESP_OK) {
            const i2c_device_config_t config = {.dev_addr_length = I2C_ADDR_BIT_LEN_7,
                                                .device_address = address,
                                                .scl_speed_hz = BUS_HZ};
            return i2c_master_bus_add_device(bus, &config, &device) == ESP_OK;
        }
    }
    return false;
}

bool chip_start_display(void) {
    /* The weak internal pull-ups only make an empty bus answer at once: a module brings its own. */
    const i2c_master_bus_config_t config = {.i2c_port = I2C_NUM_0,
                                            .sda_io_num = QAPLA_SDA,
                                            .scl_io_num = QAPLA_SCL,
                                            .clk_source = I2C_CLK_SRC_DEFAULT,
                                            .glitch_ignore_cnt = 7,
                                            .flags.enable_internal_pullup = true};
    i2c_master_bus_handle_t bus;
    if (i2c_new_master_bus(&config, &bus) != ESP_OK)
        return false;
    if (!find_device(bus)) {
        i2c_del_master_bus(bus);
        return false;
    }
    return xTaskCreatePinnedToCore(send_frames, "display", STACK_BYTES, NULL, CHIP_DISPLAY_PRIORITY,
                                   &sender, CHIP_SECOND_CORE) == pdPASS;
}

void qp_port_show(const uint8_t *frame) {
    if (!sender)
        return;
    memcpy(latest, frame, sizeof latest);
    xTaskNotifyGive(sender);
}

#endif
