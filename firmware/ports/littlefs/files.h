/* The file functions of app/port.h on LittleFS. The chip links this over its flash partition, and
 * the power-cut tests over a simulated one. */
#ifndef QAPLA_PORTS_LITTLEFS_FILES_H
#define QAPLA_PORTS_LITTLEFS_FILES_H

#include "lfs.h"

enum { QP_FLASH_BLOCK_BYTES = 4096 };

/* Call before qp_app_start, with `context`, `read`, `prog`, `erase`, `sync` and `block_count` set.
 * The rest of the geometry and all buffers are filled in on a copy: nothing is allocated. Without
 * this call the storage is unmountable. */
void qp_littlefs_attach(const struct lfs_config *flash);

#endif
