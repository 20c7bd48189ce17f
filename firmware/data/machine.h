/* A machine's frames as numbers, whether they are bands of vibration or slow channels. */
#ifndef QP_MACHINE_H
#define QP_MACHINE_H

#include "frames.h"

#define QP_BAND_UNIT (1.0f / 256)

static inline bool qp_has_bands(const qp_frames *frames) {
    return frames->model->features == QP_BANDS;
}

/* Writes QP_BANDS values: frame `index` in deviations from the mean, and then zeros. Returns false,
 * and writes nothing, if that frame is missing. */
bool qp_standardise(float *z, const qp_frames *frames, const qp_machine_scaling *scaling,
                    uint32_t index);

#endif
