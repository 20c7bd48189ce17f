/* A node that outlasts deep sleep: its knowledge in flash, and its progress in RTC memory. */
#pragma once

#include <esp_attr.h>
#include <esp_sleep.h>
#include <qapla.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "board.h"
#include "flash.h"

/* Deep sleep keeps these. After a power cut or a reset they are zeros. */
RTC_DATA_ATTR static char progress[QP_NODE_PROGRESS_BYTES];
RTC_DATA_ATTR static uint32_t progress_size;

/* This clock runs on during deep sleep. */
static inline int64_t now_us(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return (int64_t)now.tv_sec * 1000000 + now.tv_usec;
}

/* Returns false, and says why, if the node has no memory or no flash. It may be called again. */
static inline bool open_node(qp_node *node, const qp_node_config *config, qp_purpose purpose) {
    static void *memory;
    if (!flash && !open_flash()) {
        printf("There is no partition `qapla`. Build with this example's partitions.csv.\n");
        return false;
    }
    uint32_t size = qp_node_bytes(config, purpose);
    free(memory);
    if (qp_node_open(node, config, memory = malloc(size), size) == QP_OK)
        return true;
    printf("The node cannot open: %s.\n", node->why);
    return false;
}

/* After load_knowledge. Returns whether the node resumes from its last wake. */
static inline bool load_progress(qp_node *node) {
    if (progress_size && qp_node_load(node, progress, progress_size) != QP_OK) {
        printf("The progress in RTC memory is refused: %s.\n", node->why);
        return false;
    }
    return progress_size != 0;
}

static inline void save_progress(qp_node *node) {
    const void *bytes = qp_node_save(node, QP_PROGRESS, &progress_size);
    if (progress_size > sizeof progress) {
        printf("This model needs %u bytes in `progress`.\n", (unsigned)progress_size);
        progress_size = 0;
    }
    memcpy(progress, bytes, progress_size);
}

/* Returns QP_TAUGHT if the node has learned its lesson. */
static inline qp_news learn(qp_node *node) {
    while (qp_node_learn(node) == QP_BUSY)
        vTaskDelay(1); /* or the task watchdog would complain */
    if (!node->has_learned)
        printf("The next wake begins a new lesson, since %s.\n", node->why);
    return node->has_learned ? QP_TAUGHT : 0;
}

static inline void finish_printing(void) {
    vTaskDelay(pdMS_TO_TICKS(50));
}
