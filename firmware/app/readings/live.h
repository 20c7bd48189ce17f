/* Frames from the sensor. A fault leaves a gap among them, and flash keeps them through a reset. */
#ifndef QAPLA_APP_LIVE_H
#define QAPLA_APP_LIVE_H

#include "../run/run.h"

/* The port's first three, in its order. */
typedef enum { QP_NO_FAULT, QP_FAULT_MISSING, QP_FAULT_CLIPPING, QP_FAULT_STUCK } qp_fault;

typedef struct {
    qp_framer framer;
    qp_frames frames; /* they never wrap round, so they lie in one piece at `memory` */
    uint8_t *memory;
    const qp_recording *recording;
    bool is_open, is_kept; /* in flash */
    uint32_t kept;
    qp_probe probe;
    qp_fault fault;
} qp_live;

typedef enum { QP_LIVE_NOTHING, QP_LIVE_BUSY, QP_LIVE_FRAME } qp_live_news;

/* Starts the sensor, with room for `capacity` frames at live->memory. If they are to be kept, it
 * continues from those in flash or, failing that, from the last of `earlier`, which may be NULL. */
void qp_live_open(qp_live *live, qp_run *run, uint32_t capacity, bool is_kept,
                  const qp_frames *earlier);

/* Takes a few readings. When the frames are full, the older half makes room. */
qp_live_news qp_live_advance(qp_live *live, qp_run *run);

/* Before the frames are learned: a soil reading that is still in doubt becomes missing. */
void qp_live_drop_doubtful(qp_live *live);

/* How many frames are not missing. */
uint32_t qp_live_present(const qp_live *live);

#endif
