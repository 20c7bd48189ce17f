/* Files in QEMU's working directory.
 *
 * Semihosting can neither remove nor rename. So an empty file counts as missing, and a rename is a
 * copy that is noted down first, to be finished at the next start if the board is killed. */
#include "../../app/port.h"
#include "runtime/semihosting.h"

static const char NOTE[] = "renaming";

enum { NAME_BYTES = 32 };

typedef struct {
    char from[NAME_BYTES], to[NAME_BYTES];
} rename_note;

int32_t qp_port_open(const char *name, qp_file_mode mode) {
    if (mode != QP_FILE_READ) {
        int file = semihosting_open(name, mode == QP_FILE_CREATE ? SEMIHOSTING_REPLACE
                                                                 : SEMIHOSTING_UPDATE);
        return file < 0 ? QP_FILE_FAILED : file;
    }
    int file = semihosting_open(name, SEMIHOSTING_READ);
    if (file >= 0 && semihosting_seek_end(file) > 0)
        return file;
    if (file >= 0)
        semihosting_close(file);
    return QP_FILE_MISSING;
}

int32_t qp_port_size(int32_t file) {
    int size = semihosting_seek_end(file);
    return size < 0 ? QP_FILE_FAILED : size;
}

int32_t qp_port_read(int32_t file, uint32_t offset, void *bytes, uint32_t size) {
    int count = semihosting_seek(file, offset) ? semihosting_read(file, bytes, size) : -1;
    return count < 0 ? QP_FILE_FAILED : count;
}

int32_t qp_port_write(int32_t file, uint32_t offset, const void *bytes, uint32_t size) {
    bool written = semihosting_seek(file, offset) && semihosting_write(file, bytes, size);
    return written ? 0 : QP_FILE_FAILED;
}

int32_t qp_port_close(int32_t file) {
    return semihosting_close(file) ? 0 : QP_FILE_FAILED;
}

int32_t qp_port_remove(const char *name) {
    int32_t file = qp_port_open(name, QP_FILE_READ);
    if (file < 0)
        return file;
    qp_port_close(file);
    file = qp_port_open(name, QP_FILE_CREATE);
    return file < 0 ? file : qp_port_close(file);
}

static bool copy(int source, const char *name) {
    static uint8_t buffer[SEMIHOSTING_PAGE];
    int target = semihosting_open(name, SEMIHOSTING_REPLACE);
    if (target < 0)
        return false;
    int count = -1;
    if (semihosting_seek(source, 0))
        do
            count = semihosting_read(source, buffer, sizeof buffer);
        while (count > 0 && semihosting_write(target, buffer, (uint32_t)count));
    return semihosting_close(target) && count == 0;
}

/* Safe to repeat: the source goes only once the copy is whole, and the note after that. */
static int32_t carry_out(const rename_note *note) {
    int32_t source = qp_port_open(note->from, QP_FILE_READ);
    if (source >= 0) {
        bool copied = copy(source, note->to);
        qp_port_close(source);
        if (!copied || qp_port_remove(note->from) < 0)
            return QP_FILE_FAILED;
    }
    qp_port_remove(NOTE);
    return source < 0 ? source : 0;
}

int32_t qp_port_rename(const char *from, const char *to) {
    rename_note note = {0};
    for (int i = 0; i < NAME_BYTES - 1 && from[i]; i++)
        note.from[i] = from[i];
    for (int i = 0; i < NAME_BYTES - 1 && to[i]; i++)
        note.to[i] = to[i];
    int32_t file = qp_port_open(NOTE, QP_FILE_CREATE);
    if (file < 0)
        return file;
    int32_t written = qp_port_write(file, 0, &note, sizeof note);
    return qp_port_close(file) < 0 || written < 0 ? QP_FILE_FAILED : carry_out(&note);
}

qp_storage qp_port_mount(void) {
    int32_t file = qp_port_open(NOTE, QP_FILE_READ);
    if (file >= 0) {
        rename_note note;
        bool whole = qp_port_read(file, 0, &note, sizeof note) == sizeof note;
        qp_port_close(file);
        note.from[NAME_BYTES - 1] = note.to[NAME_BYTES - 1] = '\0';
        if (whole)
            carry_out(&note);
    }
    return QP_STORAGE_READY;
}

bool qp_port_format(void) {
    return true; /* a folder is never unmountable */
}
