/* The flash partition under ports/littlefs/files.c. Every access stops both cores' caches, so there
 * is nothing to gain from saving on the second one. */
#include <string.h>

#include "esp_memory_utils.h"
#include "esp_partition.h"

#include "chip.h"
#include "ports/littlefs/files.h"

enum { BOUNCE_BYTES = 512 };

static const esp_partition_t *partition;

static int outcome(esp_err_t error) {
    return error == ESP_OK ? LFS_ERR_OK : LFS_ERR_IO;
}

/* PSRAM is out of reach during a read. The driver would malloc a buffer for that, and the model may
 * have left none. */
static int read_block(const struct lfs_config *flash, lfs_block_t block, lfs_off_t offset,
                      void *bytes, lfs_size_t size) {
    size_t address = block * QP_FLASH_BLOCK_BYTES + offset;
    if (esp_ptr_in_dram(bytes))
        return outcome(esp_partition_read(partition, address, bytes, size));
    for (lfs_size_t done = 0; done < size; done += BOUNCE_BYTES) {
        uint32_t bounce[BOUNCE_BYTES / sizeof(uint32_t)];
        lfs_size_t piece = lfs_min(size - done, BOUNCE_BYTES);
        if (esp_partition_read(partition, address + done, bounce, piece) != ESP_OK)
            return LFS_ERR_IO;
        memcpy((uint8_t *)bytes + done, bounce, piece);
    }
    return LFS_ERR_OK;
}

static int program_block(const struct lfs_config *flash, lfs_block_t block, lfs_off_t offset,
                         const void *bytes, lfs_size_t size) {
    size_t address = block * QP_FLASH_BLOCK_BYTES + offset;
    return outcome(esp_partition_write(partition, address, bytes, size));
}

static int erase_block(const struct lfs_config *flash, lfs_block_t block) {
    size_t address = block * QP_FLASH_BLOCK_BYTES;
    return outcome(esp_partition_erase_range(partition, address, QP_FLASH_BLOCK_BYTES));
}

/* A write is in the flash by the time that it returns. */
static int sync_flash(const struct lfs_config *flash) {
    return LFS_ERR_OK;
}

void chip_start_flash(void) {
    partition = esp_partition_find_first(ESP_PARTITION_TYPE_DATA,
                                         ESP_PARTITION_SUBTYPE_DATA_LITTLEFS, "qapla");
    if (!partition)
        return; /* the application reports storage that it cannot mount, and trains without */
    qp_littlefs_attach(&(struct lfs_config){.read = read_block,
                                            .prog = program_block,
                                            .erase = erase_block,
                                            .sync = sync_flash,
                                            .block_count = partition->size / QP_FLASH_BLOCK_BYTES});
}
