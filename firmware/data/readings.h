#ifndef QP_READINGS_H
#define QP_READINGS_H

#include "frames.h"

/* The job that the model's head and features name. qp_frame_bytes tells if the rest suits it. */
const qp_readings_job *qp_job_of(const qp_model *model);

/* Frames `first` to `end` as a source. */
qp_readings_part qp_part_of(const qp_frames *frames, const qp_scaling *scaling, uint32_t first,
                            uint32_t end);

#endif
