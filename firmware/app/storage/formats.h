/* The stored formats of docs/formats.md, as structs. */
#ifndef QAPLA_APP_FORMATS_H
#define QAPLA_APP_FORMATS_H

#include "../base/basics.h"

#define QP_MAGIC(a, b, c, d) ((uint32_t)(a) | (b) << 8 | (c) << 16 | (d) << 24)
#define QP_MAGIC_RUN QP_MAGIC('Q', 'P', 'R', 'N')
#define QP_MAGIC_CHECKPOINT QP_MAGIC('Q', 'P', 'C', 'K')
#define QP_MAGIC_WEIGHTS QP_MAGIC('Q', 'P', 'M', 'D')
#define QP_MAGIC_HISTORY QP_MAGIC('Q', 'P', 'H', 'I')

/* The newest versions. Every earlier one is still read. */
enum { QP_RUN_FORMAT = 4, QP_CHECKPOINT_FORMAT = 2, QP_WEIGHTS_FORMAT = 1, QP_HISTORY_FORMAT = 1 };
/* A run record is written in the oldest version that can hold it. QP_GIVEN needs version 4. */
#define QP_RUN_FORMAT_FOR(model) (2u + (uint32_t)(model)->products)

enum { QP_MOST_STEPS = 10000000, QP_MOST_SAMPLES = 1000 };

#define QP_RUN_FILE "run"
#define QP_BEST_FILE "best"
#define QP_PARENT_FILE "parent"
#define QP_INIT_FILE "init"
#define QP_HISTORY_FILE "history"
#define QP_COLLECTED_FILE "collected"
#define QP_NODE_FILE "node"
#define QP_WATCH_FILE "watch"
#define QP_BOOTS_FILE "boots"
#define QP_DRAFT_FILE "new"
#define QP_CHECKPOINT_FILE(slot) ((slot) ? "checkpoint1" : "checkpoint0")

/* How the image of any kind of data begins. The hash is the CRC of all that follows. */
typedef struct {
    uint32_t magic, version, size, hash;
} qp_image_start;

/* Two runs with the same identity compute the same bits. */
typedef struct {
    uint32_t layout, data, settings, parent;
} qp_identity;

enum {
    QP_SELF_STARTED = 1,
    QP_PULLED = 2,
    QP_CONTINUED = 4,
    QP_UNCLEARED = 8,
    QP_FROM_IMAGE = 16, /* an input was the firmware image's own */
    QP_GIVEN = 32       /* the parent was uploaded, and is not the previous run's best */
};

typedef struct {
    qp_settings values;
    uint32_t recipe;
    uint32_t unused[19];
} qp_stored_settings;

typedef struct {
    uint32_t magic, version, token;
    qp_identity identity;
    uint32_t flags, data_slot, checkpoint_every, samples, firmware, memory_bytes, about_bytes;
    uint32_t model_hash, model_slot; /* zeros in version 1 */
    qp_stored_settings settings;
} qp_run_record;

/* How a checkpoint and a file of weights both begin. */
typedef struct {
    uint32_t magic, version, token;
    qp_identity identity;
    uint32_t floats, step;
} qp_tensors_header;

typedef struct {
    qp_tensors_header common;
    float val_bpc;
    uint32_t unused[2];
} qp_weights_header;

enum { QP_STAGE_TRAINING, QP_STAGE_FINISHED, QP_STAGE_DIVERGED };

typedef struct {
    uint32_t bytes, crc, lost_rows;
} qp_history_mark;

typedef struct {
    uint64_t training, evaluation, sampling, busier_core;
} qp_instruction_totals;

/* A checkpoint's header. The run works on this very struct, so what is saved is what it goes by. */
typedef struct {
    qp_tensors_header common;
    uint32_t stage, best_step;
    float best_bpc, test_bpc;
    uint32_t diverged_step;
    qp_history_mark history;
    uint32_t elapsed_ms, step_us;
    float smoothed_loss;
    uint32_t resumed_from_step, best_is_in_ram;
    qp_instruction_totals instructions;
    qp_cursor cursor;
    uint32_t unused[4];
} qp_ledger;

typedef enum {
    QP_ROW_LOSS,
    QP_ROW_VALIDATION,
    QP_ROW_TIME,
    QP_ROW_STAGE_SAMPLE,
    QP_ROW_FINAL_SAMPLE
} qp_row_kind;

enum { QP_ROW_STEP_BITS = 28 };

typedef struct {
    uint32_t tag, value;
} qp_row;

typedef struct {
    uint32_t magic, version, token, unused;
} qp_history_header;

_Static_assert(sizeof(qp_run_record) == 160 && offsetof(qp_run_record, settings) == 64,
               "run record format");
_Static_assert(sizeof(qp_weights_header) == 48, "weights format");
_Static_assert(sizeof(qp_ledger) == 160 && offsetof(qp_ledger, cursor) == 120, "checkpoint format");

#endif
