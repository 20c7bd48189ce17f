/* What lies behind a node. Qapla's own firmware and Python use this, and
 * any release may change it.
 *
 *   raw readings -> qp_framer -> qp_frames -> qp_readings -> training
 *
 * The model names the job. A frame of vibration is the log energy in QP_BANDS bands, one of signals
 * is a reading, and one of soil is an hour's reading. A reading that is not finite is missing, and
 * so is a frame that holds one or that does not vibrate at all. Nothing missing is learned. */
#ifndef QAPLA_READINGS_H
#define QAPLA_READINGS_H

#include "qapla.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { QP_MOST_AXES = 3, QP_SPECTRUM_READINGS = 64, QP_BANDS = 32 };
enum { QP_SOIL_FEATURES = 24 };

/* Raw readings as bytes are this, little-endian, and then `count` readings of `channels` floats. */
#define QP_RECORDING_MAGIC 0x44525051u /* "QPRD" */
typedef struct {
    uint32_t magic, version; /* version is 1 */
    uint32_t job;            /* a qp_sensor_kind */
    uint32_t channels;       /* 1 for soil */
    uint32_t spectra; /* in a frame, one every 32 readings: rate / 100, at least 2; or else 0 */
    float rate;       /* readings a second */
    uint32_t count;
    uint32_t crc; /* of the readings */
} qp_recording;

typedef union {
    int16_t bands[QP_BANDS];        /* 256 ln(energy), from the lowest frequency up */
    float values[QP_MOST_CHANNELS]; /* NaN after the last channel, and all NaN if it is missing */
    float water; /* NaN if it is missing, and infinity for a gap of unknown length */
} qp_frame;

/* How much of a qp_frame this model uses, and so how much to store: 64 bytes or 4. It is 0 for a
 * model that does not suit any job, which no other function here may be given. */
uint32_t qp_frame_bytes(const qp_model *model);

bool qp_frame_is_missing(const qp_model *model, const qp_frame *frame);

/* Turns readings into frames. Only `frame` and `is_stuck` are for the caller, to read. */
typedef struct {
    qp_frame frame;
    uint32_t channels, spectra, held, summed, is_missing;
    uint32_t is_stuck; /* `frame` is missing only because it did not vibrate */
    float readings[QP_MOST_AXES][QP_SPECTRUM_READINGS], energy[QP_BANDS];
    float cosines[QP_SPECTRUM_READINGS];
} qp_framer;

/* QP_ERR_INVALID if the recording does not suit the model. `count` and `crc` are not looked at. */
qp_error qp_framer_init(qp_framer *framer, const qp_model *model, const qp_recording *recording);

/* Takes one float for each channel. Returns true when that completes framer->frame. */
bool qp_framer_add(qp_framer *framer, const float *reading);

/* The latest `capacity` frames. They lie in one piece, oldest first. */
typedef struct {
    const qp_model *model;
    uint8_t *memory;
    uint32_t frame_bytes, capacity, count;
    const qp_soil *soil; /* what has been stated of a field; at first, nothing */
} qp_frames;

/* `memory` is capacity * qp_frame_bytes, 4-byte aligned and in any state. capacity is not 0. */
void qp_frames_init(qp_frames *frames, const qp_model *model, void *memory, uint32_t capacity);

/* When they are full, the oldest makes room. */
void qp_frames_add(qp_frames *frames, const qp_frame *frame);

/* Frame 0 is the oldest. Only qp_frame_bytes of it may be read. */
const qp_frame *qp_frames_at(const qp_frames *frames, uint32_t index);

/* Finds a soil probe's dropouts, and whether it is stuck. It starts as all zeros. Only the first
 * three fields are for the caller, to read. */
typedef struct {
    bool is_stuck;    /* the latest hour counts as missing */
    bool is_doubtful; /* keep the latest hour, but forecast nothing until others confirm it */
    uint32_t hours;   /* how many of the latest are stuck or doubtful, if the last is */
    uint32_t repeats, spells, readings;
    float latest, valid, lowest, highest, steps;
} qp_probe;

/* Takes each hour's reading, missing or not, before it joins the frames. Returns how many of the
 * hours before it have turned out to be wrong. `is_state` says that the sensor reports only
 * changes, so that a reading which holds is not stuck. */
uint32_t qp_probe_add(qp_probe *probe, float water, bool is_state);

/* Makes so many of soil's latest frames missing. */
void qp_frames_take_back(qp_frames *frames, uint32_t hours);

/* How many of the latest frames a verdict or a forecast looks at. */
uint32_t qp_frames_recalled(const qp_model *model);

/* The fewest frames that are not missing from which a model can learn. */
uint32_t qp_frames_fewest(const qp_model *model);

typedef struct {
    uint32_t width;                            /* the bands or channels in use */
    float mean[QP_BANDS], precision[QP_BANDS]; /* precision is 1 / deviation */
} qp_machine_scaling;

typedef struct {
    float unit, count; /* the mean change in a day, and of how many hours that is the mean */
    float sign;        /* 1 if wetter soil reads higher, and -1 if it reads lower */
    float driest;
} qp_soil_scaling;

/* What is measured on the frames that are learned, to scale all others. It holds no pointer. */
typedef union {
    qp_machine_scaling machine;
    qp_soil_scaling soil;
} qp_scaling;

typedef struct {
    qp_source source;
    const qp_frames *frames;
    const qp_scaling *scaling;
    uint32_t first, end;
    uint32_t block, offset; /* unless `block` is 0, it is made of blocks: see qp_part_frame */
} qp_readings_part;

/* Frames to learn from: some train, and the others validate. All is to be read. */
typedef struct {
    qp_readings_part train, validation;
    qp_scaling scaling;
    uint32_t most_steps; /* more would learn so few frames by heart */
} qp_readings;

/* Splits the frames and measures their scaling. Neither they nor `readings` may change or move
 * while its sources are in use. After QP_ERR_INVALID, `*why` is a static phrase: there are too few,
 * or they never change. */
qp_error qp_readings_init(qp_readings *readings, const qp_frames *frames, const char **why);

/* ---- For a program that stores a node's frames, or trains its network ---- */

qp_frames *qp_node_lesson(qp_node *node);

/* qp_node_add, for a frame that is made already. The node's clock stands still. */
qp_news qp_node_add_frame(qp_node *node, const qp_frame *frame);

/* Forgets all but the lesson, or returns false, with `why`, if that cannot be learned. Given
 * `weights` that were trained on its qp_readings, qp_node_learn trains none itself. */
bool qp_node_prepare(qp_node *node, const float *weights);

/* qp_node_accept, for so many frames to come. */
qp_news qp_node_teach(qp_node *node, uint32_t frames);

/* The check with which qp_node_learn ends. After false, the node has not learned, and says why. */
bool qp_node_check(qp_node *node);

/* Whether a node that has learned a field took wetter soil to read higher (1) or lower (-1). */
float qp_node_sign(const qp_node *node);

/* The share of the network's vote, from 0 to 1, and how many healthy states the node holds. */
float qp_node_vote(const qp_node *node);
uint32_t qp_node_states(const qp_node *node);

#ifdef __cplusplus
}
#endif

#endif
