/* What can be read from a field's hours, looking back from one and ahead of it. */
#ifndef QP_SOIL_H
#define QP_SOIL_H

#include "frames.h"

enum { QP_DAY = 24, QP_WEEK = 7 * QP_DAY };

/* Places among the features, each of which is followed by the same over longer times. */
enum {
    QP_RISES = 0,          /* over 1, 3, 6, 12, 24, 48, 96 and 192 hours */
    QP_FALLS = 8,          /* the same */
    QP_ABOVE_LOWEST = 16,  /* of the last 6 and 24 hours, and at this hour of 3 and 8 days */
    QP_BELOW_HIGHEST = 20, /* the same, but for the first */
    QP_LEVEL = 23          /* above the lesson's driest reading */
};

/* All in the field's unit, and turned so that wetter is higher. */
typedef struct {
    float x[QP_SOIL_FEATURES];
    float scale;  /* of the changes that are likely to follow, over one day */
    bool has_day; /* there is a reading from at least a day before */
} qp_past;

static inline const float *qp_hours_of(const qp_readings_part *part) {
    return (const void *)part->frames->memory;
}

/* Changes are learned over this, which makes those of all horizons alike in size. */
static inline float qp_root_days(uint32_t hours) {
    return qp_root((float)(int32_t)hours * (1.0f / QP_DAY));
}

/* From hour `index`, which has a reading. A missing hour reads as the one after it. */
void qp_look_back(qp_past *past, const qp_readings_part *part, uint32_t index);

/* The change from one hour to a later one, as in a qp_past. It is missing if either of them is, or
 * if a break lies between them. `from` may have wrapped round below 0. */
float qp_change_between(const qp_readings_part *part, uint32_t from, uint32_t to);

/* How many hours after `index`, up to `most`, pass without a wetting. */
uint32_t qp_dry_hours(const qp_readings_part *part, uint32_t index, uint32_t most);

#endif
