/* One pool, which counts as internal RAM. Each block is its own allocation, so that a sanitizer
 * sees an overrun. */
#define _POSIX_C_SOURCE 200809L

#include "../../app/port.h"
#include "host.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, MOST_BLOCKS = 16 };

static struct {
    void *allocated;
    uint32_t bytes;
} blocks[MOST_BLOCKS];

static uint32_t block_count, free_bytes = 1u << 30;

void qp_host_limit_ram(uint32_t bytes) {
    free_bytes = bytes;
}

uint32_t qp_port_free_bytes(qp_ram kind) {
    return kind == QP_RAM_INTERNAL ? free_bytes : 0;
}

void *qp_port_allocate(qp_ram kind, uint32_t bytes) {
    if (bytes > qp_port_free_bytes(kind) || block_count == MOST_BLOCKS)
        return NULL;
#ifdef _WIN32
    void *memory = _aligned_malloc(bytes, ALIGNMENT);
    if (!memory)
        return NULL;
#else
    void *memory;
    if (posix_memalign(&memory, ALIGNMENT, bytes))
        return NULL;
#endif
    /* A chip's RAM is not zero either. These bytes read as NaN. */
    memset(memory, 0xff, bytes);
    blocks[block_count].allocated = memory;
    blocks[block_count++].bytes = bytes;
    free_bytes -= bytes;
    return memory;
}

void qp_port_release(void *memory) {
    /* A port that allocates as from a stack would go wrong silently. */
    if (!block_count || blocks[block_count - 1].allocated != memory)
        abort();
    free_bytes += blocks[--block_count].bytes;
#ifdef _WIN32
    _aligned_free(memory);
#else
    free(memory);
#endif
}
