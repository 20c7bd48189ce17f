/* Flash as the working directory. Files outlive a killed process; nothing is synced, so after the
 * computer itself loses power the checksums decide what is left. */
#define _POSIX_C_SOURCE 200809L

#include "../../app/port.h"
#include "host.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#ifdef _WIN32
#include <windows.h>
#endif

static struct {
    FILE *stream;
    uint32_t size, position;
} files[QP_PORT_FILES];

static uint64_t capacity = UINT64_MAX;

void qp_host_limit_flash(uint32_t bytes) {
    capacity = bytes;
}

static uint32_t size_of(const char *name) {
    struct stat facts;
    return !stat(name, &facts) && S_ISREG(facts.st_mode) ? (uint32_t)facts.st_size : 0;
}

static bool has_room_for(uint32_t more) {
    if (capacity == UINT64_MAX)
        return true;
    fflush(NULL);
    uint64_t used = 0;
    DIR *folder = opendir(".");
    if (!folder)
        return false;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;)
        used += size_of(entry->d_name);
    closedir(folder);
    return used + more <= capacity;
}

static int32_t failure(void) {
    return errno == ENOENT ? QP_FILE_MISSING : errno == ENOSPC ? QP_FILE_FULL : QP_FILE_FAILED;
}

qp_storage qp_port_mount(void) {
    return QP_STORAGE_READY;
}

bool qp_port_format(void) {
    return true;
}

int32_t qp_port_open(const char *name, qp_file_mode mode) {
    int32_t file = 0;
    while (file < QP_PORT_FILES && files[file].stream)
        file++;
    if (file == QP_PORT_FILES)
        return QP_FILE_FAILED;
    FILE *stream = fopen(name, mode == QP_FILE_READ ? "rb" : mode == QP_FILE_CREATE ? "wb" : "r+b");
    if (!stream && mode == QP_FILE_UPDATE && errno == ENOENT)
        stream = fopen(name, "wb");
    if (!stream)
        return failure();
    files[file].stream = stream;
    files[file].size = size_of(name);
    files[file].position = 0;
    return file;
}

int32_t qp_port_size(int32_t file) {
    return (int32_t)files[file].size;
}

/* Seeking empties stdio's buffer, so it is done only when needed. */
static bool seek(int32_t file, uint32_t offset) {
    if (files[file].position != offset && fseek(files[file].stream, (long)offset, SEEK_SET))
        return false;
    files[file].position = offset;
    return true;
}

int32_t qp_port_read(int32_t file, uint32_t offset, void *bytes, uint32_t size) {
    if (!seek(file, offset))
        return failure();
    uint32_t count = (uint32_t)fread(bytes, 1, size, files[file].stream);
    files[file].position += count;
    return ferror(files[file].stream) ? QP_FILE_FAILED : (int32_t)count;
}

int32_t qp_port_write(int32_t file, uint32_t offset, const void *bytes, uint32_t size) {
    uint32_t end = offset + size, growth = end > files[file].size ? end - files[file].size : 0;
    if (growth && !has_room_for(growth))
        return QP_FILE_FULL;
    if (!seek(file, offset) || fwrite(bytes, 1, size, files[file].stream) != size)
        return failure();
    files[file].position = end;
    files[file].size += growth;
    return 0;
}

int32_t qp_port_close(int32_t file) {
    FILE *stream = files[file].stream;
    files[file].stream = NULL;
    return fclose(stream) ? failure() : 0;
}

int32_t qp_port_rename(const char *from, const char *to) {
#ifdef _WIN32
    /* Its `rename` will not replace a file. */
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) ? 0 : QP_FILE_FAILED;
#else
    return rename(from, to) ? failure() : 0;
#endif
}

int32_t qp_port_remove(const char *name) {
    return remove(name) ? failure() : 0;
}
