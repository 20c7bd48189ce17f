/* What the application holds while its run is on readings. */
#ifndef QAPLA_APP_READINGS_STATE_H
#define QAPLA_APP_READINGS_STATE_H

#include "../run/run.h"

/* The RAM that the memory plan leaves for qp_readings_state. */
#define QP_READINGS_BYTES 4608

/* What an image holds after its header. */
enum {
    QP_FORM_READINGS,
    QP_FORM_FRAMES,
    QP_FORM_TO_COLLECT, /* nothing yet */
    QP_FORM_COLLECTED   /* frames, from the sensor that it then watches */
};

/* An image of version 1 has weights that were trained on other windows than today's. */
enum { QP_READINGS_IMAGE = 2 };

typedef struct {
    qp_image_start start;
    uint32_t form, about_bytes;
    qp_recording recording; /* its count is of frames in all but the first form */
} qp_readings_header;

/* What follows a field's readings in its image, from version 2. */
typedef struct {
    float dry_at;
    qp_soil_scale scale; /* of frames that a board has collected */
} qp_field_facts;

/* Earlier releases gave a probe that had no calibration this one. It may be the wrong way up. */
#define QP_GUESSED_SCALE ((qp_soil_scale){2600, 1100})

static inline bool qp_is_guessed(qp_soil_scale scale) {
    return scale.dry_mv == QP_GUESSED_SCALE.dry_mv && scale.wet_mv == QP_GUESSED_SCALE.wet_mv;
}

/* The port's first three, in its order. */
typedef enum { QP_NO_FAULT, QP_FAULT_MISSING, QP_FAULT_CLIPPING, QP_FAULT_STUCK } qp_fault;

/* Since the run was loaded. */
typedef struct {
    uint32_t packets, verdicts, alarms, events;
    uint8_t latest[QP_PORT_PACKET_BYTES];
    uint32_t latest_bytes;
} qp_verdicts;

typedef struct {
    qp_node node;
    void *memory; /* the node's */
    enum { QP_NODE_BEGIN, QP_NODE_LEARN, QP_NODE_TEACH, QP_NODE_WATCH, QP_NODE_FAILED } stage;
    uint32_t taught;    /* of the image's frames */
    bool trains_itself; /* the run's weights do not suit the node */
    bool has_lost_teaching;
} qp_learner;

typedef struct {
    uint32_t heard_at_ms, alarm_at_ms, saved_at_ms;
    uint32_t alarms;         /* of the event under way */
    uint32_t valid_readings; /* in a row, up to a frame's */
    qp_fault fault_sent;
    uint32_t fault_packets, forgiven_at_ms; /* the recent ones, and when their count last fell */
    bool has_recent_alarm, has_dropped_lesson;
} qp_machine_state;

/* Too large to keep while the board learns a text, so the run's task_state only points to it. */
typedef struct {
    qp_readings_header header, collected;
    qp_framer framer;
    qp_readings readings;
    qp_learner learner;
    qp_frames *lesson; /* the node's */
    uint32_t kept;     /* how many of its frames are in flash, while it is collected */
    bool is_listening, has_enough;
    qp_fault fault;
    qp_verdicts sent;
    qp_field_facts field;
    qp_machine_state machine;
} qp_readings_state;

static inline bool qp_is_soil(const qp_readings_state *state) {
    return state->header.recording.job == QP_SOIL;
}

/* What came of taking readings from the sensor. */
typedef enum { QP_HEARD_NOTHING, QP_HEARD_READINGS, QP_HEARD_FRAME } qp_heard;

#endif
