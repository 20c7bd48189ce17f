/* Bytes to read or save, wherever they lie: part of a file, then pieces of memory. */
#ifndef QAPLA_APP_SOURCE_H
#define QAPLA_APP_SOURCE_H

#include "../base/basics.h"

enum { QP_SOURCE_PIECES = 12, QP_CHUNK_BYTES = 512 };

typedef struct {
    const void *bytes;
    uint32_t size;
} qp_piece;

/* Zeroed, it is empty. */
typedef struct {
    uint32_t size;
    bool has_file;
    int32_t file;
    uint32_t file_bytes, piece_count;
    qp_piece pieces[QP_SOURCE_PIECES];
    uint32_t seal;
} qp_source;

/* Begins the source as the file's first `most` bytes. If that fails it is empty. */
bool qp_source_open(qp_source *source, const char *name, uint32_t most);

void qp_source_add(qp_source *source, const void *bytes, uint32_t size);

/* Adds the CRC of all that it holds so far. The source must then stay where it is. */
void qp_source_seal(qp_source *source);

/* False unless all the bytes are there. */
bool qp_source_read(const qp_source *source, uint32_t offset, void *bytes, uint32_t size);

/* Carries `crc` on over the bytes from `offset` up to `end`. */
bool qp_source_crc(const qp_source *source, uint32_t *crc, uint32_t offset, uint32_t end);

/* Whether it ends in the CRC of the rest. */
bool qp_source_intact(const qp_source *source);

void qp_source_close(qp_source *source);

#endif
