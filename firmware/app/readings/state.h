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

/* A machine's image of version 1 has weights that were trained on other windows than today's. */
enum { QP_MACHINE_IMAGE = 2 };

typedef struct {
    qp_image_start start;
    uint32_t form, about_bytes;
    qp_recording recording; /* its count is of frames in all but the first form */
} qp_readings_header;

/* The port's first three, in its order. */
typedef enum { QP_NO_FAULT, QP_FAULT_MISSING, QP_FAULT_CLIPPING, QP_FAULT_STUCK } qp_fault;

/* Since the run was loaded. */
typedef struct {
    uint32_t packets, verdicts, alarms, events;
    uint8_t latest[QP_PORT_PACKET_BYTES];
    uint32_t latest_bytes;
} qp_verdicts;

typedef struct {
    qp_frames learned, latest;
    qp_probe probe;
} qp_field_state;

typedef struct {
    qp_node node;
    void *memory; /* the node's */
    enum { QP_NODE_BEGIN, QP_NODE_LEARN, QP_NODE_TEACH, QP_NODE_WATCH, QP_NODE_FAILED } stage;
    uint32_t taught; /* of the image's frames */
    uint32_t heard_at_ms, alarm_at_ms, saved_at_ms;
    uint32_t alarms;         /* of the event under way */
    uint32_t valid_readings; /* in a row, up to a frame's */
    qp_fault fault_sent;
    uint32_t fault_packets, forgiven_at_ms; /* the recent ones, and when their count last fell */
    bool has_recent_alarm, has_dropped_lesson, has_lost_teaching;
} qp_machine_state;

/* Too large to keep while the board learns a text, so the run's task_state only points to it. */
typedef struct {
    qp_readings_header header, collected;
    qp_framer framer;
    qp_readings readings;
    qp_frames *live; /* from the sensor. They never wrap round, so they lie in one piece */
    uint32_t kept;   /* how many of those are in flash */
    bool is_listening, has_enough;
    qp_fault fault;
    qp_verdicts sent;
    union {
        qp_field_state field;
        qp_machine_state machine;
    };
} qp_readings_state;

/* What came of taking readings from the sensor. */
typedef enum { QP_HEARD_NOTHING, QP_HEARD_READINGS, QP_HEARD_FRAME } qp_heard;

#endif
