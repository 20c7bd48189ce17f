/* Stands in for every header of ESP-IDF that the chip's button.c and radio.c include. */
#ifndef QAPLA_TESTS_FAKE_IDF_H
#define QAPLA_TESTS_FAKE_IDF_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define IRAM_ATTR
#define configASSERT assert
#define configTICK_RATE_HZ 1000
#define portMAX_DELAY UINT32_MAX
#define ESP_ERROR_CHECK(call) ((call) == ESP_OK ? (void)0 : __builtin_trap())
enum { ESP_OK, ESP_ERR_NO_MEM };
enum { GPIO_NUM_0 = 0, UART_NUM_0 = 0, GPIO_MODE_INPUT = 1, GPIO_PULLUP_ENABLE = 1 };

typedef void *i2c_master_dev_handle_t, *QueueHandle_t;
typedef struct {
    uint64_t pin_bit_mask;
    int mode, pull_up_en;
} gpio_config_t;

extern uint32_t GPIO; /* a bit for each pin */
int gpio_config(const gpio_config_t *config);
int gpio_ll_get_level(const uint32_t *pins, uint32_t pin);
int uart_get_buffered_data_len(int uart, size_t *size);
int esp_register_freertos_tick_hook_for_cpu(void (*hook)(void), unsigned core);

QueueHandle_t xQueueCreate(unsigned length, unsigned item_bytes);
bool xQueueSend(QueueHandle_t queue, const void *item, uint32_t ticks);
bool xQueueReceive(QueueHandle_t queue, void *item, uint32_t ticks);
bool xTaskCreatePinnedToCore(void (*task)(void *), const char *name, uint32_t stack_bytes,
                             void *argument, unsigned priority, void *handle, int core);

#endif
