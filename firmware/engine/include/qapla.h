/* Qapla's engine: trains and runs a small transformer, with the same bits on every processor.
 *
 * Freestanding C11, callable from C++. It allocates nothing, does no I/O and has no globals, so
 * engines are independent. One engine is for one thread at a time. Compile with -ffp-contract=off.
 *
 *   qp_open      a model from `qapla export`, on memory of yours
 *   qp_reset     draws the weights
 *   qp_step      trains on the next batch from engine.source
 *   qp_score_*, qp_sample_*
 *
 * firmware/examples/train.c is a whole program. */
#ifndef QAPLA_H
#define QAPLA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "qapla_descriptor.h" /* qp_model and qp_tensor, written from the recipe's fields */

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    QP_OK = 0,
    QP_ERR_DAMAGED = -1,  /* not a descriptor, cut short, or its CRC fails */
    QP_ERR_VERSION = -2,  /* a descriptor for another release of the engine */
    QP_ERR_INVALID = -3,  /* a value is out of range, or at odds with another */
    QP_ERR_MEMORY = -4,   /* too little memory, or not aligned */
    QP_ERR_DIVERGED = -5, /* the loss or the gradient is not finite */
} qp_error;

/* ---- Models and their memory ---- */

/* Checks `size` bytes, 4-byte aligned, from anywhere. After QP_OK they are a qp_model, and safe to
 * pass to any function here. Otherwise `*why`, unless `why` is NULL, is a static phrase that names
 * the fault. A model that needs more than 1 GiB is QP_ERR_MEMORY. */
qp_error qp_model_check(const void *bytes, size_t size, const char **why);

/* The model's tensor_count tensors, in the order in which they lie among the weights. */
const qp_tensor *qp_model_tensors(const qp_model *model);

/* Inference takes one window at a time, and holds no weights: they may stay in flash. */
typedef enum { QP_FOR_TRAINING, QP_FOR_INFERENCE } qp_purpose;

/* The parts of an engine's memory, in order of how much each gains from fast RAM. Between two
 * steps, engine.progress and the regions marked stored are the whole state of a run. */
typedef enum {
    QP_STAGING, /* panels of matrices that live in slow RAM */
    QP_ACTIVATIONS,
    QP_WEIGHTS, /* stored */
    QP_GRADIENTS,
    QP_MOMENTUM, /* stored */
    QP_VARIANCE, /* stored */
    QP_AVERAGE,  /* stored */
    QP_REGION_COUNT
} qp_region;

/* A multiple of 16, and 0 for a region that is not needed. */
uint32_t qp_region_bytes(const qp_model *model, qp_purpose purpose, qp_region region);

/* The sum over all regions. */
uint32_t qp_memory_bytes(const qp_model *model, qp_purpose purpose);

/* ---- Two cores ---- */

#define QP_CORE_COUNT 2

/* Half of a stage: `part` is 0 or 1. The halves touch no common output, so they may run at once,
 * or in either order on one core, and give the same bits. */
typedef void (*qp_job)(void *context, int part);

/* Calls job(context, 0) and job(context, 1), and returns when both have returned. */
typedef void (*qp_runner)(qp_job job, void *context);

/* Any counter that may wrap. It is only compared with itself on one core. */
typedef uint32_t (*qp_clock)(void);

/* The kinds of work that a profile tells apart. */
#define QP_COST_COUNT 16

/* What belongs to one half of every stage. Only `spent` is for the caller, to read. */
typedef struct {
    uint64_t spent[QP_COST_COUNT]; /* ticks since qp_profile */
    qp_clock clock;
    uint32_t since;
    int doing;
    int part;
    bool naive; /* multiply matrices in plain C, not with this processor's fast kernel */
    bool wide;  /* or with the ESP32-S3's 128-bit loads, where their addresses allow */
    const float *sparse, *mask; /* where the zeros are that a product may skip */
    float *staging;
    int staging_floats;
} qp_core;

typedef struct {
    qp_runner run;   /* yours to set after qp_open. NULL runs the halves in turn */
    uint32_t stages; /* how many have been run */
    qp_core core[QP_CORE_COUNT];
} qp_cores;

/* ---- Sources of windows ---- */

/* Room for model->context rows of inputs, as the model's input takes them, and as many rows of
 * targets, as its head takes them. */
typedef struct {
    void *inputs, *targets;
} qp_window;

/* How far training has read in a source, in the source's own terms. Zeros are the beginning. */
typedef struct {
    uint32_t words[6];
} qp_cursor;

struct qp_engine;

/* Where examples come from. Make it the first member of a struct of your own, or use a qp_text.
 * The engine trusts what it writes: a symbol must be below model->symbols. */
typedef struct qp_source {
    /* Writes window number `n` of a run, and moves the cursor on. n counts up from 0. */
    void (*draw)(const struct qp_source *source, const qp_model *model, qp_window window,
                 qp_cursor *cursor, uint32_t seed, uint32_t n);
    /* For scoring: writes the window whose first target is number `first`, padded past the end. */
    void (*read)(const struct qp_source *source, const qp_model *model, qp_window window,
                 uint32_t first);
    uint32_t length; /* how many targets there are to score */
    /* NULL, or the costly part of writing a window, which follows either of those as a qp_job.
     * Targets before `first_row` are not needed. */
    void (*complete)(const struct qp_source *source, const struct qp_engine *engine,
                     qp_window window, int first_row, int part);
} qp_source;

/* ---- Training ---- */

/* What may differ between two runs of one model. steps is from 1 to 10,000,000. */
typedef struct {
    uint32_t seed, steps;
    float learning_rate, muon_rate;
} qp_settings;

/* Those of the model's recipe. */
qp_settings qp_model_settings(const qp_model *model);

typedef struct {
    uint32_t step; /* steps finished */
    qp_cursor cursor;
} qp_progress;

typedef struct qp_counts qp_counts;

typedef struct qp_engine {
    /* Yours to set after qp_open. */
    const qp_source *source; /* must outlast training */
    qp_counts *counts;       /* for a blend, which without them is the network alone */
    qp_settings settings;    /* the model's own to begin with */
    qp_cores cores;

    /* Yours to read. Stored regions may also be written between steps: see qp_resume. */
    const qp_model *model;
    qp_purpose purpose;
    float *regions[QP_REGION_COUNT];
    qp_progress progress;
    int windows_done;    /* of the step under way; 0 between steps */
    float loss;          /* the last whole batch's mean, in nats */
    float gradient_norm; /* the last update's, before clipping */

    float loss_sum;
    int sampled_rows; /* of the sampler's window, whose activations are still in place */
} qp_engine;

/* Sets up `engine` in `size` bytes of `memory`: at least qp_memory_bytes, 16-byte aligned, and in
 * any state. The model and the memory must outlast the engine, which needs no closing. Returns
 * QP_OK, QP_ERR_MEMORY, or what qp_model_check does. */
qp_error qp_open(qp_engine *engine, const qp_model *model, qp_purpose purpose, void *memory,
                 size_t size);

/* The same where RAM is of several kinds: each region has qp_region_bytes of its own. One that
 * needs none may be NULL, and so may QP_STAGING, at a cost in speed. */
qp_error qp_open_regions(qp_engine *engine, const qp_model *model, qp_purpose purpose,
                         float *const regions[QP_REGION_COUNT]);

/* The rest of this section needs an engine that is open for training. */

/* Back to step 0, with weights drawn from settings.seed. */
void qp_reset(qp_engine *engine);

/* Back to step 0, keeping what QP_WEIGHTS holds. The optimiser starts afresh. */
void qp_restart(qp_engine *engine);

/* Resumes from `progress`, whose stored regions you have restored. Drops a half-done step. */
void qp_resume(qp_engine *engine, const qp_progress *progress);

/* Trains on the next batch. Returns what qp_update does. */
qp_error qp_step(qp_engine *engine);

/* qp_step in pieces, for a caller with other work. qp_advance takes a few windows forward and
 * backward; scoring and sampling may come between its calls. It returns true when the batch is
 * complete: `loss` and QP_GRADIENTS are then step progress.step + 1's, and qp_update is next. */
bool qp_advance(qp_engine *engine);

/* Changes the weights, spoils the gradients and counts the step; or does none of that, and returns
 * QP_ERR_DIVERGED. */
qp_error qp_update(qp_engine *engine);

/* Whether the recipe evaluates after the step just finished. */
bool qp_evaluation_due(const qp_engine *engine);

/* The model->parameters weights to evaluate and keep: the average, where the recipe has one. */
float *qp_model_weights(const qp_engine *engine);

/* ---- Scoring ---- */

/* The mean loss over a source, each target scored once, in windows that advance by half a
 * context. Only `scored` is for the caller, to read. */
typedef struct {
    const qp_source *source;
    const float *weights;
    uint32_t scored;  /* targets so far */
    float nats, lost; /* a compensated sum: there may be millions of terms */
} qp_score;

/* `source` is not empty. `weights` is any array in the model's layout, 16-byte aligned. */
void qp_score_begin(qp_score *score, const qp_source *source, const float *weights);

/* Scores a few windows. Returns true when the whole source is done. */
bool qp_score_advance(qp_score *score, qp_engine *engine);

/* Bits a target, over those scored so far. */
float qp_score_bits(const qp_score *score);

/* The head's outputs, row after row, for the window that source->read gives at `first`. They last
 * until the engine's next call. A Gaussian or Laplace row is locations, and then log-scales. */
const float *qp_predict(qp_engine *engine, const float *weights, const qp_source *source,
                        uint32_t first);

/* ---- Text ---- */

typedef uint16_t qp_symbol;
#define QP_NEWLINE 0

/* Symbols, packed into as few bits as the model's alphabet needs, and a source of windows. To be
 * trained on, it must be longer than the context. To be scored, it is taken to follow a newline. */
typedef struct qp_text {
    qp_source source; /* its length is the number of symbols */

    /* Yours to set: more lines, which give a share model->headwords of the training windows, and
     * the symbol that joins them. */
    const struct qp_text *extra;
    qp_symbol separator;
    /* Yours to set: its order matters, so its lines are never shuffled, whatever model->order. */
    bool is_stream;

    uint32_t capacity, lines;
    int symbols, bits;
    uint32_t *lines_before; /* for each stretch of 256 symbols, the lines that end before it */
    uint8_t *packed;
} qp_text;

/* The memory that `capacity` symbols need, up to 2^28 of them: a multiple of 16, and 0 for none. */
uint32_t qp_text_bytes(const qp_model *model, uint32_t capacity);

/* Begins an empty text in `memory`, which is 4-byte aligned and in any state. */
void qp_text_init(qp_text *text, const qp_model *model, void *memory, uint32_t capacity);

/* Adds `count` symbols, or none: QP_ERR_MEMORY if they do not fit, and QP_ERR_INVALID if one is
 * not below model->symbols. */
qp_error qp_text_append(qp_text *text, const qp_symbol *symbols, uint32_t count);

/* `index` is below the text's length. */
qp_symbol qp_text_at(const qp_text *text, uint32_t index);

/* ---- Counts ---- */

/* A model whose head is a blend also consults what followed the last 1, 2, 3, 4, 5, 7 and 10
 * symbols in its training text, and earlier in the line at hand. A row of the training text itself
 * never sees its answer: the rest of its line is left out. One engine may use one qp_counts. */

/* The memory for a text of `length` symbols, its extra lines included if the model uses headwords:
 * a multiple of 16, and 0 for a model that is no blend. */
uint32_t qp_counts_bytes(const qp_model *model, uint32_t length);

/* Begins the counts of `text`, which is complete and outlasts them. `memory` is 16-byte aligned and
 * in any state. NULL for a model that is no blend, or from 2^24 symbols up. */
qp_counts *qp_counts_init(const qp_model *model, const qp_text *text, void *memory);

/* Does about a million instructions of indexing. The counts may be used once it returns true. */
bool qp_counts_advance(qp_counts *counts);

/* The rest of this section is the engine's own, unless you write a source or a sampler. */

#define QP_ORDER_COUNT 7

/* How often the target followed a context, how often anything did, and how many symbols did. */
typedef struct {
    uint32_t hits, total, kinds;
} qp_tally;

/* A row of a blend's targets. */
typedef struct {
    uint32_t symbol;
    uint32_t position; /* in its text, or QP_NOWHERE, for which nothing is looked up */
    qp_tally tallies[QP_ORDER_COUNT];
} qp_evidence;
#define QP_NOWHERE 0xffffffffu

/* Adds a symbol to the sample under way, or begins one with it. */
void qp_counts_feed(qp_counts *counts, qp_symbol symbol, bool is_first);

/* What followed that sample's context of an order, from 0. Unless `sums` is NULL, each symbol's
 * count, times `weight`, is added to its entry. */
qp_tally qp_counts_follow(qp_counts *counts, int order, float *sums, float weight);

/* ---- Sampling ---- */

/* Writes text a symbol at a time. An engine has room for one sampler's context, and keeps what it
 * has computed of it until it does other work. If you yourself write to the weights in the middle
 * of a sample, call qp_resume. */
typedef struct {
    const float *weights;
    uint32_t key, drawn;
    float temperature;
    int choices, known;
} qp_sampler;

/* Begins sample number `index` of a seed, after a newline. Only the first `choices` symbols, the
 * alphabet in use, are drawn. A temperature below 0.001 always takes the likeliest. */
void qp_sample_begin(qp_sampler *sampler, qp_engine *engine, const float *weights, uint32_t seed,
                     uint32_t index, float temperature, int choices);

/* Adds a symbol of a prompt, which is below model->symbols, to the context. */
void qp_sample_feed(qp_sampler *sampler, qp_engine *engine, qp_symbol symbol);

/* Draws a symbol from the last model->context ones, and feeds it. */
qp_symbol qp_sample_next(qp_sampler *sampler, qp_engine *engine);

/* ---- Readings ----
 *
 *   raw readings -> qp_framer -> qp_frames -> qp_readings -> training
 *                                          -> qp_detect or qp_forecast
 *
 * The model's head names the job. Gaussian is vibration: a frame is the log energy in QP_BANDS
 * bands. Laplace is soil: a frame is one hour's reading. A reading that is not finite is missing,
 * and so is a frame that holds one or that does not vibrate at all. Nothing missing is learned. */

enum { QP_JOB_VIBRATION = 1, QP_JOB_SOIL };
enum { QP_MOST_CHANNELS = 3, QP_SPECTRUM_READINGS = 64, QP_BANDS = 32 };
enum { QP_SOIL_FEATURES = 24, QP_HORIZONS = 4 };

/* Raw readings as bytes are this, little-endian, and then `count` readings of `channels` floats. */
#define QP_RECORDING_MAGIC 0x44525051u /* "QPRD" */
typedef struct {
    uint32_t magic, version; /* version is 1 */
    uint32_t job;            /* a QP_JOB_ */
    uint32_t channels;       /* 1 for soil */
    uint32_t spectra; /* in a frame, one every 32 readings: rate / 100, at least 2. 0 for soil */
    float rate;       /* readings a second */
    uint32_t count;
    uint32_t crc; /* of the readings */
} qp_recording;

typedef union {
    int16_t bands[QP_BANDS]; /* 256 ln(energy), from the lowest frequency up */
    float water;             /* NaN if it is missing */
} qp_frame;

/* How much of a qp_frame this model uses, and so how much to store: 64 bytes or 4. It is 0 for a
 * model that does not suit either job, which no other function here may be given. */
uint32_t qp_frame_bytes(const qp_model *model);

bool qp_frame_is_missing(const qp_model *model, const qp_frame *frame);

/* Turns readings into frames. Only `frame` is for the caller, to read. */
typedef struct {
    qp_frame frame;
    uint32_t channels, spectra, held, summed;
    bool is_missing;
    float readings[QP_MOST_CHANNELS][QP_SPECTRUM_READINGS], energy[QP_BANDS];
    float cosines[QP_SPECTRUM_READINGS];
} qp_framer;

/* QP_ERR_INVALID if the recording does not suit the model. `count` and `crc` are not looked at. */
qp_error qp_framer_init(qp_framer *framer, const qp_model *model, const qp_recording *recording);

/* Takes one float for each channel. Returns true when that completes framer->frame. */
bool qp_framer_add(qp_framer *framer, const float *reading);

/* The latest `capacity` frames. Only `count` is for the caller, to read. */
typedef struct {
    const qp_model *model;
    uint8_t *memory;
    uint32_t frame_bytes, capacity, count, oldest;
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

/* How many of the latest frames qp_detect or qp_forecast looks at. */
uint32_t qp_frames_recalled(const qp_model *model);

/* The fewest frames that are not missing from which a model can learn. */
uint32_t qp_frames_fewest(const qp_model *model);

/* What is measured on the training frames to scale all others. It holds no pointer. */
typedef union {
    struct {
        float mean[QP_BANDS], precision[QP_BANDS];      /* precision is 1 / deviation */
        float whitening[QP_BANDS * (QP_BANDS + 1) / 2]; /* a lower triangle, row by row */
        float loudness;                                 /* ln RMS, but for a constant */
    } vibration;
    struct {
        float unit;  /* the mean change in a day */
        float sign;  /* 1 if wetter soil reads higher, and -1 if it reads lower */
        float trust; /* the share of the learned correction that a forecast takes */
        float slopes[QP_HORIZONS][QP_SOIL_FEATURES]; /* of a median regression */
    } soil;
} qp_scaling;

typedef struct {
    qp_source source;
    const qp_frames *frames;
    const qp_scaling *scaling;
    uint32_t first, end;
} qp_readings_part;

/* Frames to learn from: the earlier ones train, and the later ones validate. All is to be read. */
typedef struct {
    qp_readings_part train, validation;
    qp_scaling scaling;
    uint32_t most_steps; /* more would learn so few frames by heart */
} qp_readings;

/* Splits the frames and measures their scaling. Neither they nor `readings` may change or move
 * while its sources are in use. After QP_ERR_INVALID, `*why` is a static phrase: there are too few,
 * or they never change. */
qp_error qp_readings_init(qp_readings *readings, const qp_frames *frames, const char **why);

/* A window is unusual in four ways: its frames are not what the network expected next, they lie
 * far from the healthy ones, their mean does, or they are louder or quieter. */
enum { QP_SURPRISE, QP_DISTANCE, QP_SHIFT, QP_LOUDNESS, QP_MEASURES };
enum { QP_VERDICT_FRAMES = 4 }; /* between one window and the next */

/* What healthy running measures, and the threshold that follows. It holds no pointer. */
typedef struct {
    float usual[QP_MEASURES], spread[QP_MEASURES];
    float threshold;
} qp_limits;

/* Finds the limits of trained weights. Only `limits` is for the caller, once it is done. */
typedef struct {
    qp_limits limits;
    const qp_readings *readings;
    const float *weights;
    uint32_t end; /* of the next window */
    float highest[QP_MEASURES];
    struct {
        float count, mean[QP_MEASURES], squares[QP_MEASURES];
    } parts[2];
} qp_calibration;

void qp_calibration_begin(qp_calibration *calibration, const qp_readings *readings,
                          const float *weights);

/* Measures one window. Returns true when all are done. */
bool qp_calibration_advance(qp_calibration *calibration, qp_engine *engine);

typedef struct {
    float scores[QP_MEASURES]; /* each in spreads above the usual */
    float score;               /* the highest of them */
    bool alarm;                /* it is above the threshold */
} qp_verdict;

/* Scores the latest window of `frames`, or returns false if any of it is missing. */
bool qp_detect(qp_verdict *verdict, qp_engine *engine, const float *weights,
               const qp_scaling *scaling, const qp_limits *limits, const qp_frames *frames);

/* In the readings' own units. */
typedef struct {
    uint32_t hours[QP_HORIZONS]; /* 12, 24, 48 and 72 */
    float value[QP_HORIZONS];    /* the median expected so much later */
    float spread[QP_HORIZONS];   /* the mean absolute error expected of it */
} qp_outlook;

/* Forecasts from the latest of `frames`, or returns false if that one is missing. */
bool qp_forecast(qp_outlook *outlook, qp_engine *engine, const float *weights,
                 const qp_scaling *scaling, const qp_frames *frames);

/* ---- Self-test and profile ---- */

typedef enum { QP_KERNELS_PORTABLE, QP_KERNELS_ASSEMBLY, QP_KERNELS_FALLBACK } qp_kernels;
typedef enum { QP_ANSWER_SKIPPED, QP_ANSWER_PASSED, QP_ANSWER_FAILED } qp_answer;

typedef struct {
    bool fused;             /* a multiply-add rounds once */
    bool contracted;        /* built without -ffp-contract=off: the known answer then fails */
    qp_kernels kernels;     /* those in use from now on: the fallback if the fast ones were wrong */
    bool wide_loads;        /* the assembly uses the ESP32-S3's 128-bit loads, which proved right */
    qp_answer known_answer; /* whether qp_known_answer gives the model's own */
} qp_selftest;

/* Tests this build on this processor. The known answer needs an engine that is open for training;
 * for the rest, a zeroed one will do. Spoils every region, so call it before qp_reset. */
qp_selftest qp_test(qp_engine *engine);

/* Trains fixed weights on one made-up window, and hashes the outcome: a number on which every
 * correct build agrees. It needs no source, and spoils every region. */
uint32_t qp_known_answer(qp_engine *engine);

/* Clears each core's `spent` and adds the clock's ticks to it from now on. NULL stops that. */
void qp_profile(qp_engine *engine, qp_clock clock);

/* `cost` is below QP_COST_COUNT. */
const char *qp_cost_name(int cost);

/* The ticks that QP_TIMED_MULTIPLY_ADDS take in 16 x 16 x 16 products on the stack. `kind` is 0 for
 * a layer's forward product, 1 for its input gradient's and 2 for its weight gradient's. */
#define QP_TIMED_MULTIPLY_ADDS 262144
uint32_t qp_time_kernel(const qp_engine *engine, int kind, qp_clock clock);

/* ---- Bits ---- */

/* zlib's CRC-32. Pass 0 to begin, or an earlier result to continue. */
uint32_t qp_crc(uint32_t crc, const void *bytes, uint32_t size);

static inline uint32_t qp_bits_of(float x) {
    union {
        float value;
        uint32_t bits;
    } view = {x};
    return view.bits;
}

static inline float qp_float_of(uint32_t bits) {
    union {
        uint32_t bits;
        float value;
    } view = {bits};
    return view.value;
}

static inline bool qp_is_finite(float x) {
    return (qp_bits_of(x) & 0x7f800000u) != 0x7f800000u;
}

#ifdef __cplusplus
}
#endif

#endif
