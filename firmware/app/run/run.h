/* The board's one run: how it is begun, taken up again and ended. */
#ifndef QAPLA_APP_RUN_H
#define QAPLA_APP_RUN_H

#include "../storage/checkpoint.h"
#include "../storage/record.h"
#include "corpus.h"

/* As docs/protocol.md describes them. */
typedef enum {
    QP_IDLE,
    QP_PAUSED,
    QP_TRAINING,
    QP_FINISHED,
    QP_DIVERGED,
    QP_PROBING,
    QP_FOREIGN,
    QP_NO_MEMORY
} qp_state;

typedef enum { QP_RECOVERY_NONE, QP_RECOVERY_OLDER, QP_RECOVERY_RESTARTED } qp_recovery;

/* Stands for files whose record cannot be read. */
#define QP_UNKNOWN_TOKEN UINT32_MAX

typedef struct {
    qp_state state;
    qp_run_record record; /* its token is 0 when there is no run */
    bool is_stored;       /* the record is in flash, so the run may write its other files */
    bool is_loaded;       /* the ledger, the history and the trainer are this run's */
    qp_ledger ledger;     /* as of the last whole step */
    qp_checkpoints saved;
    qp_recovery recovery;
    qp_corpus corpus;
    qp_trainer trainer;
} qp_run_state;

extern qp_run_state qp_run;

static inline bool qp_run_has_record(void) {
    return qp_run.record.magic == QP_MAGIC_RUN;
}

static inline bool qp_run_has_model(void) {
    return qp_is_number(qp_run.ledger.best_bpc);
}

/* Takes up what flash holds; if that is nothing, begins the header's run or waits. */
void qp_run_boot(void);

/* Sets everything from the record and the newest sound checkpoint. */
void qp_run_load(void);

/* Tokenises the record's text, unless it is in memory. */
qp_corpus_verdict qp_run_load_text(void);

/* Puts the trainer at step 0. False if a continued run's parent is lost. */
bool qp_run_rewind(void);

/* Replaces the run by `record`'s, whose text has been loaded. False, with the old run kept, if the
 * new one needs flash and cannot have it. */
bool qp_run_replace(qp_run_record *record);

bool qp_run_erase(void);

bool qp_run_is_replaceable(void);

/* Saves the history and a checkpoint, between steps. */
bool qp_run_save(void);

#endif
