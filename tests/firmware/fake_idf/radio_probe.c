/* The chip's queue of packets, with a thread for its task. The first send does not end until all
 * the other packets have been handed over, so a caller that waited for it would hang. Prints each
 * packet that is sent, in hex. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ports/esp32s3/main/chip.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint8_t *items;
static unsigned capacity, item_size, added, taken;
static void (*task_body)(void *);
static int packets;
static bool is_sending, all_handed_over, last_is_sent;

QueueHandle_t xQueueCreate(unsigned length, unsigned item_bytes) {
    capacity = length;
    item_size = item_bytes;
    return items = calloc(length, item_bytes);
}

bool xQueueSend(QueueHandle_t queue, const void *item, uint32_t ticks) {
    assert(queue == items && ticks == 0);
    pthread_mutex_lock(&lock);
    bool has_room = added - taken < capacity;
    if (has_room)
        memcpy(items + added++ % capacity * item_size, item, item_size);
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return has_room;
}

bool xQueueReceive(QueueHandle_t queue, void *item, uint32_t ticks) {
    assert(queue == items);
    pthread_mutex_lock(&lock);
    while (ticks && added == taken)
        pthread_cond_wait(&changed, &lock);
    bool has_item = added != taken;
    if (has_item)
        memcpy(item, items + taken++ % capacity * item_size, item_size);
    pthread_mutex_unlock(&lock);
    return has_item;
}

static void *run_task(void *argument) {
    task_body(argument);
    return NULL;
}

bool xTaskCreatePinnedToCore(void (*task)(void *), const char *name, uint32_t stack_bytes,
                             void *argument, unsigned priority, void *handle, int core) {
    /* Anywhere else, a send that spins would stop the main loop or the worker that it waits for. */
    assert(core == CHIP_SECOND_CORE && priority == CHIP_WORKER_PRIORITY);
    assert(name && stack_bytes && !handle);
    task_body = task;
    pthread_t thread;
    return !pthread_create(&thread, NULL, run_task, argument);
}

static void announce(bool *flag) {
    pthread_mutex_lock(&lock);
    *flag = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void wait_for(const bool *flag) {
    pthread_mutex_lock(&lock);
    while (!*flag)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

static void send_slowly(const uint8_t *bytes, uint32_t size) {
    announce(&is_sending);
    wait_for(&all_handed_over);
    for (uint32_t i = 0; i < size; i++)
        printf("%02x", bytes[i]);
    printf("\n");
    if (bytes[0] == packets)
        announce(&last_is_sent);
}

/* Packet n is n bytes of value n. */
int main(int count, char **words) {
    packets = atoi(words[count - 1]);
    if (chip_start_radio(NULL) || items || task_body)
        return 1;
    qp_packet_handler on_packet = chip_start_radio(send_slowly);
    for (int n = 1; n <= packets; n++) {
        uint8_t bytes[QP_PORT_PACKET_BYTES];
        on_packet(memset(bytes, n, sizeof bytes), (uint32_t)n);
        wait_for(&is_sending);
    }
    announce(&all_handed_over);
    wait_for(&last_is_sent);
    return 0;
}
