/* The host's second core: one helper thread for the whole process. */
#ifndef QP_HOST_CORES_H
#define QP_HOST_CORES_H

#include "../../engine/cores.h"
#include "../../engine/model.h"

/* Clears `cores` and sets it up for `threads` threads, 1 or 2. With 0, the environment variable
 * QAPLA_THREADS decides, or else whether the model's stages are long enough to gain. */
void qp_host_cores_init(qp_cores *cores, const qp_model *model, int threads);

/* A steady clock, in nanoseconds. */
uint64_t qp_host_nanoseconds(void);

#endif
