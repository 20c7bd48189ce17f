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
 * firmware/examples/train.c is a whole program. To watch a machine, use qp_node_* alone. */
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
    QP_BUSY = 1, /* not done yet: call again */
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
    bool naive;  /* multiply matrices in plain C, not with this processor's fast kernel */
    bool wide;   /* or with the ESP32-S3's 128-bit loads, where their addresses allow */
    bool pie;    /* multiply bytes on its vector unit, not in plain C */
    bool rounds; /* the model's products are of 8 bits */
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
    int sampled_rows;     /* of the sampler's window, whose activations are still in place */
    const float *rounded; /* the weights whose bytes are still in place, or NULL */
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

/* The probability of each of the model's symbols to come next, as a score has it: with no
 * temperature, and for a blend with every order. They last until the engine's next call. */
const float *qp_sample_probabilities(const qp_sampler *sampler, qp_engine *engine);

/* ---- A node that watches a machine or a field ----
 *
 * It learns how a healthy machine runs, and then reports events; or how a field dries, and then
 * says when to water it:
 *
 *   qp_node_open     on memory of yours. It needs no export
 *   qp_node_add      each reading. The first ones are its lesson
 *   qp_node_learn    once the lesson is complete
 *   qp_node_accept   "that alarm was normal", or "learn for another minute"
 *   qp_node_save, qp_node_load, and qp_node_skip for the time that it slept
 *
 * firmware/library/examples/watch.c, sleep.c and field.c are whole programs. */

typedef enum {
    QP_VIBRATION = 1, /* 1 to 3 axes, read fast enough to have a spectrum */
    QP_SOIL = 2,      /* one probe, read once an hour */
    QP_SIGNALS = 3    /* 1 to 16 slow channels, such as current or temperature */
} qp_sensor_kind;

enum { QP_MOST_CHANNELS = 16, QP_MOST_LESSON_FRAMES = 1536, QP_MOST_LESSON_HOURS = 3 * 8766 };
#define QP_HOURLY (1.0f / 3600)

/* Only the first three fields are needed. Zeros choose the usual for the others. */
typedef struct {
    qp_sensor_kind kind;
    uint32_t channels;
    float rate; /* readings a second */

    /* From 128 to QP_MOST_LESSON_FRAMES, usually 768. A frame is one reading of signals, or about
     * 0.32 s of vibration. For soil, from 264 to QP_MOST_LESSON_HOURS, usually 1,008: six weeks. */
    uint32_t lesson_frames;
    uint32_t spectra;      /* in a frame of vibration, one every 32 readings */
    const qp_model *model; /* an export of your own recipe, in place of the preset */
    qp_engine *engine;     /* one that you have opened for training, in place of the node's own */
} qp_node_config;

/* Enough for any sensor, with the usual lesson and the preset. */
enum { QP_NODE_LEARNING_BYTES = 163 << 10, QP_NODE_WATCHING_BYTES = 59 << 10 };

/* What a call has to tell: any of these, or 0. */
typedef uint32_t qp_news;
enum {
    QP_LESSON_COMPLETE = 1, /* call qp_node_learn. Readings are ignored until that is done */
    QP_VERDICT = 2,         /* `verdict` is new, or a field's `forecast` */
    QP_PACKET = 4,          /* of an event, a day or a forecast: send `packet` */
    QP_TAUGHT = 8           /* QP_KNOWLEDGE has changed, and is worth saving */
};

typedef enum { QP_HIGHER, QP_LOWER, QP_RHYTHM } qp_change;

/* The band or channel that is most to blame. */
typedef struct {
    uint32_t index;
    float hz; /* a band's centre; 0 for a channel */
    qp_change change;
} qp_cause;

/* On the latest window of frames. A score above 1 is an alarm. */
typedef struct {
    float distance; /* from the nearest healthy state, as a share of that state's limit */
    float surprise; /* of the network, weighted by its vote */
    float score;    /* the higher of the two */
    qp_cause cause;
} qp_verdict;

/* Alarms that belong together. */
typedef struct {
    uint32_t number;     /* from 1 */
    uint32_t start, end; /* of its first and latest alarm, in seconds since the node began */
    float peak;
    qp_cause cause; /* at the peak */
    uint32_t is_under_way;
} qp_event;

typedef enum {
    QP_NETWORK_LEARNS, /* a little each day, if the node has the memory to learn */
    QP_NETWORK_FIXED,
    QP_NETWORK_UNUSED
} qp_network_use;

/* What you may state of a field, in the units of its readings. */
typedef struct {
    float dry_at;   /* the level at which to water, or NaN. QP_KNOWLEDGE keeps it */
    int32_t wetter; /* 1 if wetter soil reads higher, -1 if lower, or 0 for the lesson to tell */
    bool reports_changes; /* only, so a reading that holds for days is not stuck */
    qp_network_use network;
} qp_soil;

enum { QP_HORIZONS = 4, QP_DRY_HORIZONS = 8 };
enum { QP_NO_LEVEL = 254, QP_OVER_A_WEEK = 255 }; /* in place of hours */

/* From the latest reading of a field. For a day after the first one, or after a gap of unknown
 * length, there is a forecast only if it is time to water, and its arrays then hold NaN. */
typedef struct {
    float now;
    float value[QP_HORIZONS];      /* the median expected in 12, 24, 48 and 72 hours, rain or not */
    float spread[QP_HORIZONS];     /* the mean absolute error expected of it */
    float if_dry[QP_DRY_HORIZONS]; /* the same in 12 hours and in 1 to 7 days, with no wetting */
    uint8_t hours_left;            /* until soil.dry_at, with no wetting */
    uint8_t soonest, latest;       /* a range that holds about four outcomes in five */
    char advice[45];               /* such as "water in about 40 hours (30 to 60)" */
} qp_forecast;

enum { QP_PACKET_BYTES = 11 };
enum { QP_EVENT_BEGAN = 4, QP_EVENT_ENDED, QP_HEARTBEAT, QP_FORECAST }; /* a packet's first byte */

/* All of it is yours to read, and `soil` to set after qp_node_open. It needs no closing. */
typedef struct {
    bool has_learned;
    bool is_being_taught; /* after qp_node_accept, and then it gives no verdicts */
    bool is_stuck;        /* the latest frame did not vibrate at all, or the soil probe is stuck */
    const char *why;      /* a static phrase, after a call has failed */
    qp_verdict verdict;
    qp_event event; /* the latest */
    qp_soil soil;
    qp_forecast forecast;
    uint8_t packet[QP_PACKET_BYTES]; /* as docs/formats.md describes it */
    struct qp_node_inside *inside;
} qp_node;

/* The memory that a node needs: QP_FOR_TRAINING to learn, or QP_FOR_INFERENCE to load what was
 * learned, watch and be taught. 0 if the configuration is invalid. */
uint32_t qp_node_bytes(const qp_node_config *config, qp_purpose purpose);

/* `memory` may be in any state and at any address. If it is enough only for watching, qp_node_load
 * must come next. Returns QP_OK, QP_ERR_INVALID or QP_ERR_MEMORY. */
qp_error qp_node_open(qp_node *node, const qp_node_config *config, void *memory, size_t size);

/* Takes a float for each channel. A reading that is not finite is missing, and leaves a gap. */
qp_news qp_node_add(qp_node *node, const float *reading);

/* Readings were lost for so long, as during sleep. No window spans the gap. A field loses whole
 * hours, and none by sleeping from one reading to the next. After a power cut, pass
 * QP_UNKNOWN_TIME. */
#define QP_UNKNOWN_TIME (-1.0f)
qp_news qp_node_skip(qp_node *node, float seconds);

/* Learns from the lesson so far, a training step or so at each call. Returns QP_BUSY, and in the
 * end QP_OK or an error with `why`. After an error the next reading begins a new lesson. */
qp_error qp_node_learn(qp_node *node);

/* With 0 seconds, the latest event was normal. Otherwise the readings of so many seconds to come
 * are, and of at least 45 frames of vibration or 17 of signals. Either ends an event that is under
 * way. Nothing else changes what a node has learned of a machine. A field needs no teaching. */
qp_news qp_node_accept(qp_node *node, float seconds);

/* A node's whole state is these two parts. Each has a version and a CRC. */
typedef enum {
    QP_KNOWLEDGE, /* what it has learned, or until then its lesson: for flash */
    QP_PROGRESS   /* its clock, latest frames and event: for memory that outlasts sleep */
} qp_node_part;

enum { QP_NODE_PROGRESS_BYTES = 7 << 10 }; /* at most, with the presets */

/* Returns the part's bytes, which are valid until the node's next call. */
const void *qp_node_save(qp_node *node, qp_node_part part, uint32_t *size);

/* Takes either part: QP_KNOWLEDGE first, since that clears the other. Any bytes after it are
 * ignored. Returns QP_OK; or else changes nothing but `why`, and returns QP_ERR_DAMAGED,
 * QP_ERR_VERSION, QP_ERR_MEMORY, or QP_ERR_INVALID if it belongs to another sensor, model or
 * lesson. */
qp_error qp_node_load(qp_node *node, const void *bytes, size_t size);

/* ---- Self-test and profile ---- */

typedef enum { QP_KERNELS_PORTABLE, QP_KERNELS_ASSEMBLY, QP_KERNELS_FALLBACK } qp_kernels;
typedef enum { QP_ANSWER_SKIPPED, QP_ANSWER_PASSED, QP_ANSWER_FAILED } qp_answer;

typedef struct {
    bool fused;         /* a multiply-add rounds once */
    bool contracted;    /* built without -ffp-contract=off: the known answer then fails */
    qp_kernels kernels; /* those in use from now on: the fallback if the fast ones were wrong */
    bool wide_loads;    /* the assembly uses the ESP32-S3's 128-bit loads, which proved right */
    qp_kernels int8_kernels; /* the same choice for 8-bit products, whose assembly is PIE's */
    qp_answer known_answer;  /* whether qp_known_answer gives the model's own */
} qp_selftest;

/* Tests this build on this processor, and only then lets the engine use PIE, the ESP32-S3's vector
 * unit, without which 8-bit products are slower than floats. The known answer needs an engine that
 * is open for training; for the rest, a zeroed one will do. Spoils every region, so call it before
 * qp_reset. */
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

/* The same for 8-bit products of 16 x 16 x 64: with PIE, if the processor has it, or in plain
 * C. */
uint32_t qp_time_int8_kernel(bool pie, qp_clock clock);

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
