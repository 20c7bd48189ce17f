#include "source.h"

#include "../base/crc.h"
#include "../port.h"
#include "../wire/line.h"
#include "formats.h"
#include "store.h"

bool qp_source_open(qp_source *source, const char *name, uint32_t most) {
    *source = (qp_source){0};
    int32_t file = qp_store_mounted() ? qp_port_open(name, QP_FILE_READ) : QP_FILE_MISSING;
    if (file < 0)
        return false;
    int32_t size = qp_port_size(file);
    source->has_file = true;
    source->file = file;
    source->size = source->file_bytes = size < 0 ? 0 : qp_least((uint32_t)size, most);
    return true;
}

void qp_source_add(qp_source *source, const void *bytes, uint32_t size) {
    if (!size)
        return;
    source->pieces[source->piece_count++] = (qp_piece){bytes, size};
    source->size += size;
}

void qp_source_seal(qp_source *source) {
    source->seal = 0;
    qp_source_crc(source, &source->seal, 0, source->size);
    qp_source_add(source, &source->seal, QP_CRC_BYTES);
}

bool qp_source_read(const qp_source *source, uint32_t offset, void *bytes, uint32_t size) {
    if (offset > source->size || size > source->size - offset)
        return false;
    uint8_t *next = bytes;
    while (size && offset < source->file_bytes) {
        /* In parts, so that reading megabytes does not starve the watchdog. */
        uint32_t count = qp_least(qp_least(size, source->file_bytes - offset), 32 * QP_CHUNK_BYTES);
        if (qp_port_read(source->file, offset, next, count) != (int32_t)count)
            return false;
        next += count, offset += count, size -= count;
        qp_keep_alive();
    }
    uint32_t start = source->file_bytes;
    for (const qp_piece *piece = source->pieces; size; start += piece->size, piece++) {
        if (offset - start >= piece->size)
            continue;
        uint32_t count = qp_least(size, piece->size - (offset - start));
        __builtin_memcpy(next, (const uint8_t *)piece->bytes + (offset - start), count);
        next += count, offset += count, size -= count;
    }
    return true;
}

bool qp_source_crc(const qp_source *source, uint32_t *crc, uint32_t offset, uint32_t end) {
    uint8_t chunk[QP_CHUNK_BYTES];
    while (offset < end) {
        uint32_t count = qp_least(sizeof chunk, end - offset);
        if (!qp_source_read(source, offset, chunk, count))
            return false;
        *crc = qp_crc(*crc, chunk, count);
        offset += count;
        qp_keep_alive();
    }
    return true;
}

bool qp_source_intact(const qp_source *source) {
    /* Otherwise four zero bytes would pass, as the CRC of nothing. */
    if (source->size <= QP_CRC_BYTES)
        return false;
    uint32_t end = source->size - QP_CRC_BYTES, crc = 0, seal;
    return qp_source_crc(source, &crc, 0, end) && qp_source_read(source, end, &seal, sizeof seal) &&
           seal == crc;
}

void qp_source_close(qp_source *source) {
    if (source->has_file)
        qp_port_close(source->file);
    *source = (qp_source){0};
}
