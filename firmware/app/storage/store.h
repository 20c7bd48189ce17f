/* Whole files, replaced atomically, and how the flash has been faring. */
#ifndef QAPLA_APP_STORE_H
#define QAPLA_APP_STORE_H

#include "source.h"

typedef enum {
    QP_STORE_UNMOUNTABLE,
    QP_STORE_READY,
    QP_STORE_FORMATTED,
    QP_STORE_FULL,
    QP_STORE_FAILING
} qp_store_state;

/* Mounts, clears away an interrupted save, and returns the boot count, or 0 if there is none. */
uint32_t qp_store_start(void);

/* Formats storage that could not be mounted, and leaves any other alone. */
bool qp_store_reclaim(void);

/* Trouble is remembered until qp_store_forget_trouble. */
qp_store_state qp_store_health(void);
void qp_store_forget_trouble(void);
bool qp_store_mounted(void);

/* Whether a port's file function succeeded. A failure is remembered. */
bool qp_store_check(int32_t result);

bool qp_store_has(const char *name);

/* True if the file is then absent. */
bool qp_store_remove(const char *name);

/* After a failure or a power cut the file is as it was. */
bool qp_store_save(const char *name, const qp_source *content);

/* The same, for a sealed file of which only the first bytes change. */
bool qp_store_amend(const char *name, const void *start, uint32_t size);

/* Fills the memory that `into` lists, from a sealed file of just that size. */
bool qp_store_load(const char *name, const qp_source *into);

typedef enum { QP_FOUND_NOTHING, QP_FOUND_DAMAGE, QP_FOUND_FOREIGN, QP_FOUND_OURS } qp_finding;

/* Checks a whole sealed file and reads its header. An intact file of another kind or format version
 * is foreign. */
qp_finding qp_store_inspect(const char *name, uint32_t magic, void *header, uint32_t size);

#endif
