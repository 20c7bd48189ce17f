/* A node's own state, and what its files ask of each other. Notebook 18b derives the method for a
 * machine, and inside_field.h has a field's.
 *
 *   noise.c    how much healthy frames vary by chance, which is the unit of every distance
 *   drift.c    how much wider that is for a channel that drifts
 *   states.c   a bounded memory of healthy windows
 *   window.c   a window's verdict, from that memory and the network
 *   events.c   from verdicts to events and packets
 *   learn.c    from the lesson to all of that
 *   saved.c    saving and loading
 *   node.c     the calls that take readings
 */
#ifndef QP_NODE_INSIDE_H
#define QP_NODE_INSIDE_H

#include "inside_field.h"

enum { QP_MOST_STATES = 64, QP_MOST_PENDING = 16 };
enum { QP_VERDICT_FRAMES = 4 }; /* between one window and the next */
enum { QP_LASTING = 8 };        /* windows: more than a knock can touch */
enum { QP_TRIANGLE = QP_BANDS * (QP_BANDS + 1) / 2 };

#define QP_PASSING                                                                                 \
    2.0f /* times the usual scatter: such a window holds a knock, a start or a stop */

/* One window, or many that are alike. Distances are in deviations of a window's noise. */
typedef struct {
    float centre[QP_BANDS]; /* the mean frame */
    float windows;
    float reach;         /* a radius that covers the states that were merged into it */
    float scatter;       /* of the frames about their mean, in times the usual */
    float surprise;      /* the RMS of the network's errors, in the deviations that it predicted */
    float limit;         /* how far beyond its reach is still healthy */
    float least_scatter; /* of a window that it may explain */
} qp_healthy;

/* How each saved part begins. docs/formats.md describes them. */
typedef struct {
    uint32_t magic, version, size, crc;
    uint32_t kind, channels, spectra;
    float rate;
    uint32_t layout; /* the model's layout_hash */
    uint32_t context;
    uint32_t lesson; /* the CRC of the frames that were learned, or 0 */
    uint32_t count;  /* of the frames or states in the part */
} qp_saved;

/* The weights follow it. */
typedef struct {
    qp_saved saved;
    qp_machine_scaling scaling;
    float
        whitening[QP_TRIANGLE]; /* the noise's Cholesky factor, with 1 / L[i][i] on its diagonal */
    float usual_scatter, usual_surprise, vote;
    uint32_t unused[2];                    /* the weights are 16-byte aligned */
    qp_healthy states[QP_MOST_STATES + 1]; /* the last is room for one that is to be merged */
} qp_knowledge;

/* The latest context + 1 frames follow it, oldest first. */
typedef struct {
    qp_saved saved;
    uint32_t seconds;
    float fraction;
    uint32_t run;      /* frames since the last gap */
    uint32_t to_teach; /* frames */
    uint32_t deadline; /* of teaching, in seconds, however few of those frames have come */
    uint32_t calm;     /* since the event's latest alarm */
    uint32_t days;     /* that a heartbeat has told of */
    struct {
        uint32_t verdicts, events;
        float highest, mean;
    } today;
    qp_event event;
    qp_framer framer;
    qp_healthy pending[QP_MOST_PENDING + 1]; /* the latest event's windows, or those being taught */
} qp_node_progress;

typedef enum {
    QP_STAGE_COLLECT,
    QP_STAGE_TRAIN,
    QP_STAGE_MEASURE,
    QP_STAGE_REMEMBER,
    QP_STAGE_FAILED
} qp_learning_stage;

typedef struct qp_node_inside {
    qp_recording recording;
    const qp_model *model;
    qp_engine *engine;
    qp_saved *parts[2];      /* by qp_node_part */
    qp_knowledge *knowledge; /* those, for a machine */
    qp_node_progress *progress;
    qp_field_knowledge *field_knowledge; /* and what follows them, for a field */
    qp_field_progress *field;
    float *weights;
    qp_frames recent;
    float *rows; /* the window at hand: its whitened frames, less their mean */

    /* Only a node that has the memory to learn has these. */
    qp_frames lesson; /* a qp_saved lies before its frames */
    float *scratch;   /* a float and a bool for each of those */
    qp_readings readings;
    qp_learning_stage stage;
    uint32_t at, due, measured, held_out;
    float caught;   /* the share of the planted faults */
    uint32_t heard; /* bit n: one was caught in band or channel n */

    qp_engine own_engine;
} qp_node_inside;

/* After a lesson that failed, this begins another. */
static inline bool qp_lesson_has_room(qp_node_inside *in) {
    if (in->stage == QP_STAGE_FAILED)
        in->stage = QP_STAGE_COLLECT, in->lesson.count = 0;
    return in->stage == QP_STAGE_COLLECT && in->lesson.count < in->lesson.capacity;
}

/* Writes a number of a packet, and returns its end. */
static inline uint8_t *qp_put_packed(uint8_t *at, uint32_t value, int bytes) {
    for (int i = 0; i < bytes; i++)
        *at++ = (uint8_t)(value >> 8 * i);
    return at;
}

/* ---- noise.c ---- */

void qp_measure_noise(qp_node_inside *node);

/* From deviations of the lesson to those of a window's noise, and back. The way back also divides
 * each value by its own noise, so that they can be compared. */
void qp_whiten(float *x, const qp_knowledge *knowledge);
void qp_unwhiten(float *x, const qp_knowledge *knowledge);

/* ---- drift.c ---- */

/* The deviation to allow. `noise` is a frame's variance, and `level` the size of the channel's
 * values. All are in the lesson's deviations. */
float qp_drift(const qp_node_inside *node, int channel, float noise, float level);

/* ---- states.c ---- */

/* Adds a window to those that are pending. Returns true if there is room for no other state. */
bool qp_hold(qp_node_inside *node, const qp_healthy *window);

/* The pending states become healthy. Unless `is_certain`, a brief one may be taken for a knock. */
void qp_commit(qp_node_inside *node, bool is_certain);

/* Writes how `mean` differs from the state that explains it best, scaled so that a length of 1 is
 * that state's limit. Returns the nearest state's usual surprise. */
float qp_residual(float *residual, const qp_knowledge *knowledge, const float *mean, float scatter);

/* ---- window.c ---- */

typedef struct {
    qp_healthy summary;
    const qp_frames *frames;
    uint32_t first;
    float planted[QP_BANDS]; /* a fault that has been added to its centre */
    float skill;    /* the share of a simple predictor's squared error that the network removes */
    uint32_t worst; /* the band or channel that surprised it most */
} qp_machine_window;

/* The window that ends before frame `end`, or false if any of it is missing. Fills node->rows. */
bool qp_describe(qp_machine_window *window, qp_node_inside *node, const qp_frames *frames,
                 uint32_t end, bool asks_network);

/* Of the window that was last described. */
qp_verdict qp_judge(const qp_node_inside *node, const qp_machine_window *window);

/* ---- events.c ---- */

/* Counts node->verdict, which is of `window`. */
qp_news qp_follow_event(qp_node *node, const qp_healthy *window);

qp_news qp_end_event(qp_node *node);

/* Moves the clock on. A heartbeat waits if `news` has a packet already. */
qp_news qp_pass_time(qp_node *node, float seconds, qp_news news);

/* ---- saved.c ---- */

uint32_t qp_part_bytes(const qp_model *model, qp_node_part part);

/* Back to no frame, event or time. */
void qp_clear_progress(qp_node *node);

/* ---- presets.c ---- */

extern const qp_model *const qp_vibration_preset, *const qp_soil_preset, *const qp_signals_preset;

#endif
