/* A node's knowledge, in the two halves of the partition `qapla`. A save goes to the half that is
 * not in use, and writes its stamp last. So a power cut leaves either the old or the new. */
#pragma once

#include <esp_idf_version.h>
#include <esp_partition.h>
#include <qapla.h>

#if ESP_IDF_VERSION_MAJOR < 5 /* as in Arduino's core 2 */
#define ESP_PARTITION_MMAP_DATA SPI_FLASH_MMAP_DATA
#define esp_partition_mmap_handle_t spi_flash_mmap_handle_t
#endif

/* Neither blank flash nor a half-done erase or write gives a number and its inverse. */
typedef struct {
    uint32_t number, inverse;
} flash_stamp;

static const esp_partition_t *partition;
static const char *flash; /* mapped, so that loading needs no buffer */
static uint32_t half_in_use;

static inline bool open_flash(void) {
    esp_partition_mmap_handle_t handle;
    const void *mapped = NULL;
    partition =
        esp_partition_find_first(ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY, "qapla");
    if (partition)
        esp_partition_mmap(partition, 0, partition->size, ESP_PARTITION_MMAP_DATA, &mapped,
                           &handle);
    return (flash = (const char *)mapped) != NULL;
}

static inline const flash_stamp *stamp_of(uint32_t half) {
    return (const flash_stamp *)(flash + half * (partition->size / 2));
}

/* The number of the save that a half holds, or 0. */
static inline uint32_t save_in(uint32_t half) {
    return stamp_of(half)->number == ~stamp_of(half)->inverse ? stamp_of(half)->number : 0;
}

static inline bool flash_is_blank(void) {
    return !save_in(0) && !save_in(1);
}

/* The latest save that the node accepts. */
static inline bool load_knowledge(qp_node *node) {
    half_in_use = save_in(1) > save_in(0);
    for (int tried = 0; tried < 2; tried++, half_in_use ^= 1)
        if (save_in(half_in_use) &&
            qp_node_load(node, stamp_of(half_in_use) + 1,
                         partition->size / 2 - sizeof(flash_stamp)) == QP_OK)
            return true;
    return false;
}

static inline bool save_knowledge(qp_node *node) {
    uint32_t size, room = partition->size / 2, at = (half_in_use ^ 1) * room;
    const void *bytes = qp_node_save(node, QP_KNOWLEDGE, &size);
    const flash_stamp stamp = {save_in(half_in_use) + 1, ~(save_in(half_in_use) + 1)};
    bool is_saved = sizeof stamp + size <= room &&
                    esp_partition_erase_range(partition, at, room) == ESP_OK &&
                    esp_partition_write(partition, at + sizeof stamp, bytes, size) == ESP_OK &&
                    esp_partition_write(partition, at, &stamp, sizeof stamp) == ESP_OK;
    half_in_use ^= is_saved;
    return is_saved;
}
