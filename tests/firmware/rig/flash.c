#define _POSIX_C_SOURCE 200809L

#include "flash.h"

#include "engine/random.h"
#include "ports/littlefs/files.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* Typical for the chip's flash. */
enum { ERASE_US = 70000, PROGRAM_US_A_BYTE = 3 };

uint32_t flash_operations;
uint64_t flash_microseconds;

static uint8_t *cells;
static uint32_t fatal_operation;
static tear tearing;

static uint8_t *cell(lfs_block_t block, lfs_off_t offset) {
    return cells + block * QP_FLASH_BLOCK_BYTES + offset;
}

/* The bits of one byte that an interrupted operation got round to. */
static uint8_t bits_done(uint32_t place, uint32_t size) {
    if (tearing == TEAR_PREFIX)
        return place < qp_random(fatal_operation, 0) % size ? 0xff : 0;
    return tearing == TEAR_RANDOM_BITS ? (uint8_t)qp_random(fatal_operation, place) : 0;
}

/* Programming only clears bits. With no `bytes` it is an erase, which only sets them. */
static int operate(uint8_t *target, const uint8_t *bytes, uint32_t size) {
    bool fatal = ++flash_operations == fatal_operation;
    for (uint32_t i = 0; i < size; i++) {
        uint8_t done = fatal ? bits_done(i, size) : 0xff;
        target[i] = (uint8_t)(bytes ? target[i] & (bytes[i] | ~done) : target[i] | done);
    }
    if (fatal) {
        fflush(stdout);
        _exit(0);
    }
    flash_microseconds += bytes ? size * PROGRAM_US_A_BYTE : ERASE_US;
    return 0;
}

static int flash_read(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset,
                      void *bytes, lfs_size_t size) {
    assert(block < config->block_count && offset + size <= QP_FLASH_BLOCK_BYTES);
    memcpy(bytes, cell(block, offset), size);
    return 0;
}

static int flash_program(const struct lfs_config *config, lfs_block_t block, lfs_off_t offset,
                         const void *bytes, lfs_size_t size) {
    assert(block < config->block_count && offset + size <= QP_FLASH_BLOCK_BYTES);
    return operate(cell(block, offset), bytes, size);
}

static int flash_erase(const struct lfs_config *config, lfs_block_t block) {
    assert(block < config->block_count);
    return operate(cell(block, 0), NULL, QP_FLASH_BLOCK_BYTES);
}

static int flash_sync(const struct lfs_config *config) {
    (void)config;
    return 0;
}

void flash_attach(const char *path) {
    int file = open(path, O_RDWR);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    cells = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert(cells != MAP_FAILED);
    qp_littlefs_attach(
        &(struct lfs_config){.read = flash_read,
                             .prog = flash_program,
                             .erase = flash_erase,
                             .sync = flash_sync,
                             .block_count = (lfs_size_t)size / QP_FLASH_BLOCK_BYTES});
}

void flash_cut_at(uint32_t count, tear how) {
    fatal_operation = flash_operations + count;
    tearing = how;
}
