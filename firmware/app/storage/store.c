#include "store.h"

#include "../base/crc.h"
#include "../port.h"
#include "../wire/line.h"
#include "formats.h"

static qp_store_state health;

static uint32_t count_boot(void) {
    uint32_t boots = 0;
    qp_source old;
    qp_source_open(&old, QP_BOOTS_FILE, UINT32_MAX);
    if (!qp_source_read(&old, 0, &boots, sizeof boots))
        boots = 0;
    qp_source_close(&old);
    boots++;
    int32_t file = qp_port_open(QP_BOOTS_FILE, QP_FILE_UPDATE);
    if (qp_store_check(file)) {
        qp_store_check(qp_port_write(file, 0, &boots, sizeof boots));
        qp_store_check(qp_port_close(file));
    }
    return boots;
}

uint32_t qp_store_start(void) {
    qp_storage found = qp_port_mount();
    if (found == QP_STORAGE_UNMOUNTABLE)
        return 0;
    health = found == QP_STORAGE_WAS_BLANK ? QP_STORE_FORMATTED : QP_STORE_READY;
    qp_store_remove(QP_DRAFT_FILE);
    return count_boot();
}

bool qp_store_reclaim(void) {
    if (!qp_store_mounted() && qp_port_format())
        health = QP_STORE_FORMATTED;
    return qp_store_mounted();
}

qp_store_state qp_store_health(void) {
    return health;
}

void qp_store_forget_trouble(void) {
    if (health == QP_STORE_FULL || health == QP_STORE_FAILING)
        health = QP_STORE_READY;
}

bool qp_store_mounted(void) {
    return health != QP_STORE_UNMOUNTABLE;
}

bool qp_store_check(int32_t result) {
    /* A full disk makes the calls that follow fail too, and is the better explanation. */
    if (result < 0 && health != QP_STORE_FULL)
        health = result == QP_FILE_FULL ? QP_STORE_FULL : QP_STORE_FAILING;
    return result >= 0;
}

bool qp_store_has(const char *name) {
    int32_t file = qp_store_mounted() ? qp_port_open(name, QP_FILE_READ) : QP_FILE_MISSING;
    if (file >= 0)
        qp_port_close(file);
    return file != QP_FILE_MISSING;
}

bool qp_store_remove(const char *name) {
    int32_t result = qp_store_mounted() ? qp_port_remove(name) : QP_FILE_MISSING;
    return result == QP_FILE_MISSING || qp_store_check(result);
}

/* Writes `content` with its first bytes replaced by `start`, and then their CRC if asked. */
static bool write_draft(const qp_source *content, qp_piece start, bool reseal) {
    int32_t file = qp_port_open(QP_DRAFT_FILE, QP_FILE_CREATE);
    if (!qp_store_check(file))
        return false;
    uint8_t chunk[QP_CHUNK_BYTES];
    uint32_t crc = 0;
    bool written = true;
    for (uint32_t at = 0; written && at < content->size; at += sizeof chunk) {
        uint32_t count = qp_least(sizeof chunk, content->size - at);
        written = qp_source_read(content, at, chunk, count);
        if (!at && start.size)
            __builtin_memcpy(chunk, start.bytes, start.size);
        if (reseal)
            crc = qp_crc(crc, chunk, count);
        written = written && qp_store_check(qp_port_write(file, at, chunk, count));
        qp_keep_alive();
    }
    if (written && reseal)
        written = qp_store_check(qp_port_write(file, content->size, &crc, sizeof crc));
    return qp_store_check(qp_port_close(file)) && written;
}

static bool commit_draft(const char *name, bool written) {
    if (written && qp_store_check(qp_port_rename(QP_DRAFT_FILE, name)))
        return true;
    qp_store_remove(QP_DRAFT_FILE);
    return false;
}

bool qp_store_save(const char *name, const qp_source *content) {
    return qp_store_mounted() && commit_draft(name, write_draft(content, (qp_piece){0}, false));
}

bool qp_store_amend(const char *name, const void *start, uint32_t size) {
    qp_source old;
    if (!qp_source_open(&old, name, UINT32_MAX))
        return false;
    /* Damage must not be given a good seal. */
    bool written = old.size >= size + QP_CRC_BYTES && qp_source_intact(&old);
    old.size -= written ? QP_CRC_BYTES : 0;
    written = written && write_draft(&old, (qp_piece){start, size}, true);
    qp_source_close(&old);
    return commit_draft(name, written);
}

bool qp_store_load(const char *name, const qp_source *into) {
    qp_source file;
    bool loaded = qp_source_open(&file, name, UINT32_MAX) && file.size == into->size + QP_CRC_BYTES;
    uint32_t at = 0, crc = 0, seal;
    for (uint32_t i = 0; loaded && i < into->piece_count; at += into->pieces[i++].size)
        loaded = qp_source_read(&file, at, (void *)into->pieces[i].bytes, into->pieces[i].size);
    loaded = loaded && qp_source_read(&file, at, &seal, sizeof seal);
    qp_source_close(&file);
    return loaded && qp_source_crc(into, &crc, 0, into->size) && crc == seal;
}

qp_finding qp_store_inspect(const char *name, uint32_t magic, void *header, uint32_t size) {
    qp_source file;
    if (!qp_source_open(&file, name, UINT32_MAX))
        return qp_store_has(name) ? QP_FOUND_DAMAGE : QP_FOUND_NOTHING;
    const uint32_t expected[] = {magic, QP_FORMAT};
    qp_finding finding = QP_FOUND_DAMAGE;
    if (qp_source_intact(&file)) {
        bool known = qp_source_read(&file, 0, header, size) &&
                     qp_same_bytes(header, expected, sizeof expected);
        finding = known ? QP_FOUND_OURS : QP_FOUND_FOREIGN;
    }
    qp_source_close(&file);
    return finding;
}
