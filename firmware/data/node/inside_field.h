/* What a node holds of a field, and what its files ask of each other.
 *
 *   experts.c  the forecasters that it weighs, and how each has done of late
 *   outlook.c  from their mixture to the forecast, the hours that are left, and the packet
 *   field.c    taking an hour, and learning from it
 */
#ifndef QP_NODE_INSIDE_FIELD_H
#define QP_NODE_INSIDE_FIELD_H

#include "../../engine/include/qapla_readings.h"

enum { QP_KNOTS = 5 };      /* the horizons that are learned: 12, 24, 48, 72 and 168 hours */
enum { QP_REGRESSORS = 6 }; /* of each fit */
enum { QP_FIELD_HOURS = 576 };

/* Every fifth hour's forecasts are kept until their outcomes are known. Five has no factor in
 * common with 24, so each hour of the day has its turn. */
enum { QP_KEPT_EVERY = 5, QP_KEPT = 168 / QP_KEPT_EVERY + 1 };

typedef enum { QP_IF_DRY, QP_ANY_WEATHER, QP_WEATHERS } qp_weather;
enum { QP_FIT, QP_NETWORK, QP_TIMER, QP_NO_CHANGE, QP_EXPERTS };

/* The change that each expects at one horizon, in the field's unit and over the root of its days.
 */
typedef struct {
    float of[QP_NO_CHANGE];
} qp_opinions;

/* A median regression that learns an outcome at a time: the normal equations of iteratively
 * reweighted least squares, and their solution. */
typedef struct {
    float products[QP_REGRESSORS][QP_REGRESSORS], moments[QP_REGRESSORS], slopes[QP_REGRESSORS];
} qp_fit;

/* Of one weather at one horizon. */
typedef struct {
    float errors[QP_EXPERTS]; /* recent mean absolute ones */
    float miss;               /* the same of their mixture, over the scale of each hour */
    qp_fit fit;               /* of drying, or else of watering on a timer */
} qp_record;

/* What changes with every hour. */
typedef struct {
    qp_soil_scaling scaling;
    qp_record records[QP_WEATHERS][QP_KNOTS];
} qp_experience;

/* What is saved after the qp_saved of QP_KNOWLEDGE. The weights follow it. */
typedef struct {
    qp_experience experience; /* as of the last save */
    float dry_at;
    uint32_t unused; /* the weights are 16-byte aligned */
} qp_field_knowledge;

/* What is saved after the qp_saved of QP_PROGRESS. */
typedef struct {
    uint32_t hour; /* frames since the node was opened or loaded its knowledge */
    qp_probe probe;
    qp_experience experience;
    qp_opinions kept[QP_KEPT][QP_KNOTS];
    float hours[QP_FIELD_HOURS]; /* the latest, oldest first */
} qp_field_progress;

/* The experts' mixture at one hour. Each is a change or its expected error, in the field's unit. */
typedef struct {
    float change[QP_WEATHERS][QP_KNOTS], spread[QP_WEATHERS][QP_KNOTS];
    float dips[24]; /* by hours ahead: how far the daily swing takes a reading below its trend */
} qp_mixture;

struct qp_node_inside;

/* ---- experts.c ---- */

extern const uint32_t qp_knots[QP_KNOTS];

void qp_begin_records(qp_experience *experience);

/* Learns from the outcomes that the last hour of `part` brings. That hour has a reading. */
void qp_score_experts(qp_node *node, const qp_readings_part *part);

/* Forecasts from that hour, or returns false if a day's readings do not lead up to it. */
bool qp_consult_experts(qp_mixture *mixture, qp_node *node, const qp_readings_part *part);

/* ---- outlook.c ---- */

/* Writes node->forecast and node->packet. Without a mixture, they can only say to water now. */
qp_news qp_tell_outlook(qp_node *node, float now, const qp_mixture *mixture);

/* ---- field.c ---- */

void qp_clear_field(qp_node *node);

/* Takes a reading, which may be missing or QP_BREAK. */
qp_news qp_add_hour(qp_node *node, float water);

qp_news qp_skip_hours(qp_node *node, float seconds);

/* Once the network is trained, lives through a day of the lesson. Returns true after the last. */
bool qp_rehearse(qp_node *node);

#endif
