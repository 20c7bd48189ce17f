/* Frames and their windows: what the jobs on readings have in common. */
#ifndef QP_FRAMES_H
#define QP_FRAMES_H

#include "../engine/include/qapla_readings.h"
#include "../engine/maths.h"

#define QP_MISSING qp_float_of(0x7fc00000u)
#define QP_MISSING_BAND INT16_MIN
#define QP_LEAST_UNIT 1e-12f

/* Among a field's hours, a gap of unknown length. It counts as missing, and nothing spans it. */
#define QP_BREAK qp_float_of(0x7f800000u)

static inline bool qp_is_break(float water) {
    return qp_bits_of(water) == qp_bits_of(QP_BREAK);
}

/* A row of a window stands at one frame: its inputs come from that frame and earlier ones, and its
 * targets from later ones. Frames before the first and from part->end on count as missing. */
typedef struct {
    int features, outputs;     /* that the model must have */
    uint32_t number, channels; /* its qp_sensor_kind, and the most channels */
    uint32_t frame_bytes;
    uint32_t stride;           /* frames from one row to the next */
    uint32_t recalled;         /* frames that one row's inputs and a verdict's target span */
    uint32_t fewest;           /* frames to learn from */
    uint32_t validation_share; /* the last frame in so many; 0 for blocks from all over */
    uint32_t frames_a_step;    /* training frames that warrant one more step */
    bool (*is_missing)(const qp_frame *frame);
    /* Returns why the training frames will not do, or NULL. */
    const char *(*measure)(qp_scaling *scaling, const qp_readings_part *train);
    /* NULL, or the frame from which a window's rows may be used with its last. */
    uint32_t (*unbroken_from)(const qp_readings_part *part, uint32_t first, uint32_t last);
    void (*write_row)(float *inputs, float *targets, const qp_readings_part *part, uint32_t index);
} qp_readings_job;

extern const qp_readings_job qp_vibration_job, qp_signals_job, qp_soil_job;

/* Of every QP_PERIOD contexts of a machine's frames, the fifth and sixth validate. */
enum { QP_PERIOD = 8, QP_VALIDATING = 2, QP_LEAD_IN = 2 };

/* From a window's first row to its last. */
static inline uint32_t qp_window_span(const qp_readings_job *job, const qp_model *model) {
    return job->stride * (uint32_t)(model->context - 1);
}

/* NULL if it is missing. An index that has wrapped round below 0 is beyond the end too. In a part
 * that is made of blocks, the index counts through those, with a missing frame after each. */
const qp_frame *qp_part_frame(const qp_readings_job *job, const qp_readings_part *part,
                              uint32_t index);

/* Writes the window whose first row stands at frame `index`. */
void qp_part_write(const qp_readings_job *job, const qp_readings_part *part, qp_window window,
                   uint32_t index);

/* The network's outputs for the window whose last row stands at frame `last`. */
const float *qp_part_predict(const qp_readings_job *job, const qp_readings_part *part,
                             qp_engine *engine, const float *weights, uint32_t last);

/* A reading, or missing if it is too large to be one. */
static inline float qp_checked(float value) {
    return __builtin_fabsf(value) <= 1e12f ? qp_flush(value) : QP_MISSING;
}

/* For x >= 0. */
static inline float qp_root(float x) {
    return x < QP_TINY * QP_TINY ? 0.0f : x * qp_rsqrt(x);
}

#endif
