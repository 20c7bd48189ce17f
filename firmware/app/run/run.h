/* The board's one run: its state, and what is done to that from several sides. */
#ifndef QAPLA_APP_RUN_H
#define QAPLA_APP_RUN_H

#include "../screen/screen.h"
#include "../storage/history.h"
#include "../storage/record.h"
#include "memory.h"

/* As docs/protocol.md describes them. */
typedef enum {
    QP_IDLE,
    QP_PAUSED,
    QP_TRAINING,
    QP_FINISHED,
    QP_DIVERGED,
    QP_PROBING,
    QP_FOREIGN,
    QP_NO_MEMORY,
    QP_COLLECTING
} qp_state;

typedef enum { QP_RECOVERY_NONE, QP_RECOVERY_OLDER, QP_RECOVERY_RESTARTED } qp_recovery;

/* Stands for files whose record cannot be read. */
#define QP_UNKNOWN_TOKEN UINT32_MAX

/* A step is followed by whichever of the next three are due. Checkpoints come last, so a resumed
 * run always continues with a step. */
typedef enum {
    QP_PHASE_BEGIN,
    QP_PHASE_STEP,
    QP_PHASE_VALIDATE,
    QP_PHASE_REPORT,
    QP_PHASE_CHECKPOINT,
    QP_PHASE_VALIDATE_FALLBACK,
    QP_PHASE_TEST,
    QP_PHASE_CONCLUDE
} qp_phase;

/* Where training has got to within a step. Loading the run zeroes it. */
typedef struct {
    qp_phase doing;
    qp_score score;
    uint32_t step_us, uncounted_us;
    uint32_t saved_at_ms, save_cost_ms, reported_at_ms;
} qp_training;

typedef enum { QP_TRAIN, QP_VALIDATION, QP_TEST, QP_SPLIT_COUNT } qp_split;

typedef struct qp_run qp_run;

/* All that is particular to one kind of data. Its state is at run->task_state. A function that
 * returns bool does one short piece of work, and is called until it returns true. */
typedef struct {
    uint32_t magic; /* of its data's image */

    /* Checks an intact image against run->model, takes RAM from run->memory, sets run->sources.
     * An image may only say what to collect: it then leaves the training source NULL. */
    qp_problem (*load)(qp_run *run, const qp_content *image);
    /* Whether training on this image may continue from the loaded run's weights. */
    qp_problem (*check_successor)(const qp_run *run, const qp_content *image);
    /* The run is at a checkpoint or at its start: drop whatever was under way. */
    void (*begin)(qp_run *run);

    /* For such an image. Takes what has come, and returns true when it has nothing to do. */
    bool (*collect)(qp_run *run);
    /* False until there is enough. Then it lists an image of that, valid until the next load. */
    bool (*list_collected)(qp_run *run, qp_content *image);

    /* Before the first step and after each but the last. May add to the history. Both may be NULL.
     */
    bool (*report_due)(const qp_run *run);
    bool (*report)(qp_run *run);
    /* After the test score, before the run is saved as finished. May add to the history. */
    bool (*conclude)(qp_run *run);
    /* From then on, for ever. Returns true when it has nothing to do for the moment. */
    bool (*serve)(qp_run *run);
} qp_task;

struct qp_run {
    /* The owner's to set. */
    qp_link *link;
    qp_store *store;
    const qp_task *const *tasks; /* ends in NULL */
    void *task_state;

    /* The inputs in RAM: the run's, or where it cannot be loaded the image's. */
    qp_memory memory;
    const qp_model *model; /* or NULL */
    qp_piece recipe;
    uint32_t model_hash, data_hash;
    uint32_t engine_blocks; /* of memory, up to the data; 0 unless the engine is open */
    qp_engine engine;
    qp_selftest selftest;
    const qp_task *task; /* NULL unless data is loaded */
    const qp_source *sources[QP_SPLIT_COUNT];
    bool is_live;            /* the data is the board's own, and exists nowhere else */
    uint32_t timed_run;      /* the token of the run whose probe has been read since the boot */
    qp_instructions loading; /* what those two took to load and test */

    qp_state state, state_before_replay;
    qp_run_record record; /* its token is 0 when there is no run */
    bool is_stored;       /* the record is in flash, so the run may write its other files */
    bool has_inputs_stored;
    bool lacks_model; /* it is foreign for that reason alone, as far as is known */
    bool is_loaded;   /* the ledger, the history and the engine are this run's */
    qp_ledger ledger; /* as of the last whole step */
    qp_checkpoints saved;
    qp_recovery recovery;
    qp_history history;
    qp_training training;
    struct {
        const float *held; /* where in RAM they are, or NULL */
        bool unsaved;
    } best;

    /* For the screen. */
    char caption[QP_SCREEN_TEXT_BYTES];
    struct {
        float losses[QP_SCREEN_CURVE_POINTS];
        uint32_t points;
    } curve;
};

static inline bool qp_run_has_record(const qp_run *run) {
    return run->record.magic == QP_MAGIC_RUN;
}

static inline bool qp_run_has_best(const qp_run *run) {
    return qp_is_finite(run->ledger.best_bpc);
}

/* Copies inputs from the image to flash, which waits until there is a result to keep with them. */
void qp_run_store_inputs(qp_run *run);

/* Puts the engine at step 0. False if a continued run's parent is lost. */
bool qp_run_rewind(qp_run *run);

/* Adds a step's loss to the screen's curve. */
void qp_run_plot_loss(qp_run *run, uint32_t step, float loss);

/* Puts UTF-8 on the screen, as much as fits. */
void qp_run_set_caption(qp_run *run, const char *text);

/* Adds the instructions since qp_port_instructions gave `before` to one of the ledger's totals. */
void qp_run_count_instructions(qp_run *run, const qp_instructions *before, uint64_t *total);

#endif
