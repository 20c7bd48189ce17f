/* Internal SRAM and PSRAM. The internal heap is several regions, so blocks are asked for one by
 * one. */
#include "esp_heap_caps.h"

#include "app/port.h"

/* Most that the allocator needs, beyond a block's size, to align it. */
enum { ALIGNMENT_COST = 64 };

/* MALLOC_CAP_SIMD leaves out the RTC's RAM, which counts as internal but is slow. */
static uint32_t capabilities(qp_ram kind) {
    return kind == QP_RAM_INTERNAL ? MALLOC_CAP_INTERNAL | MALLOC_CAP_SIMD : MALLOC_CAP_SPIRAM;
}

void *qp_port_allocate(qp_ram kind, uint32_t bytes) {
    return heap_caps_aligned_alloc(16, bytes, capabilities(kind));
}

void qp_port_release(void *memory) {
    heap_caps_free(memory);
}

uint32_t qp_port_free_bytes(qp_ram kind) {
    size_t largest = heap_caps_get_largest_free_block(capabilities(kind));
    return largest > ALIGNMENT_COST ? largest - ALIGNMENT_COST : 0;
}
