/* Calls the user's `on_packet` from a task of its own, because a LoRaWAN send blocks for seconds
 * and the sensor's FIFO would overflow meanwhile. */
#include <string.h>

#include "freertos/FreeRTOS.h"
#include "freertos/queue.h"
#include "freertos/task.h"

#include "app/port.h"
#include "chip.h"

enum { STACK_BYTES = 8192, WAITING_PACKETS = 16 };

typedef struct {
    uint8_t bytes[QP_PORT_PACKET_BYTES], size;
} packet;

static QueueHandle_t queue;
static qp_packet_handler send;

/* A full queue loses its oldest packet, since the newest tells how things stand. */
static void enqueue(const uint8_t *bytes, uint32_t size) {
    packet newest = {.size = (uint8_t)size}, oldest;
    configASSERT(size <= sizeof newest.bytes);
    memcpy(newest.bytes, bytes, size);
    while (!xQueueSend(queue, &newest, 0))
        xQueueReceive(queue, &oldest, 0);
}

static void send_packets(void *unused) {
    (void)unused;
    _Alignas(4) packet next; /* the user may read its floats in place */
    for (;;)
        if (xQueueReceive(queue, &next, portMAX_DELAY))
            send(next.bytes, next.size);
}

qp_packet_handler chip_start_radio(qp_packet_handler on_packet) {
    if (!on_packet)
        return NULL;
    send = on_packet;
    queue = xQueueCreate(WAITING_PACKETS, sizeof(packet));
    bool started = queue && xTaskCreatePinnedToCore(send_packets, "radio", STACK_BYTES, NULL,
                                                    CHIP_RADIO_PRIORITY, NULL, CHIP_SECOND_CORE);
    ESP_ERROR_CHECK(started ? ESP_OK : ESP_ERR_NO_MEM);
    return enqueue;
}
