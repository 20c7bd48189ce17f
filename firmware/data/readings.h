#ifndef QP_READINGS_H
#define QP_READINGS_H

#include "frames.h"

/* The job that the model's head and features name. qp_frame_bytes tells if the rest suits it. */
const qp_readings_job *qp_job_of(const qp_model *model);

#endif
