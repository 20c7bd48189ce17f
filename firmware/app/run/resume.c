/* Taking a run up from flash: what is there, what of it can be trusted, and where to go on from. */
#include "../storage/history.h"
#include "display.h"
#include "memory.h"
#include "run.h"
#include "training.h"

#define NOT_MEASURED __builtin_inff()

typedef struct {
    qp_ledger ledgers[QP_SLOTS];
    uint32_t slots[QP_SLOTS], count; /* those that hold this run's checkpoints, newest first */
    bool has_best, any_damage, any_foreign;
    uint32_t best_step;
} survey;

static void look_round(survey *found) {
    const qp_identity *identity = &qp_run.record.identity;
    for (uint32_t slot = 0; slot < QP_SLOTS; slot++) {
        qp_finding finding = qp_checkpoint_inspect(&found->ledgers[slot], slot, identity);
        if (finding == QP_FOUND_OURS)
            found->slots[found->count++] = slot;
        found->any_damage |= finding == QP_FOUND_DAMAGE;
        found->any_foreign |= finding == QP_FOUND_FOREIGN;
    }
    if (found->count == 2 && qp_checkpoint_is_newer(&found->ledgers[1], &found->ledgers[0]))
        found->slots[0] = 1, found->slots[1] = 0;

    qp_model_header best;
    qp_finding finding = qp_model_inspect(&best, identity);
    found->has_best = finding == QP_FOUND_OURS;
    found->best_step = found->has_best ? best.common.step : 0;
    found->any_foreign |= finding == QP_FOUND_FOREIGN;
}

static void open_books(void) {
    const qp_run_record *record = &qp_run.record;
    qp_run.ledger = (qp_ledger){.best_bpc = NOT_MEASURED, .test_bpc = NOT_MEASURED};
    qp_run.ledger.common =
        (qp_tensors_header){QP_MAGIC_CHECKPOINT, QP_FORMAT, record->token, record->identity, 0, 0};
    qp_run.saved = (qp_checkpoints){0};
    qp_history_begin(record->token, qp_run.is_stored ? &qp_run.saved : NULL);
    qp_display_forget();
}

qp_corpus_verdict qp_run_load_text(void) {
    qp_source image;
    qp_image_open(&image, qp_run.record.identity.text, qp_run.record.text_slot);
    qp_corpus_verdict verdict = qp_corpus_load(&qp_run.corpus, &image, qp_run.record.identity.text);
    qp_source_close(&image);
    return verdict;
}

/* The run gets its own copy of the built-in text, which the next flashing may replace. */
static void store_builtin_text(void) {
    if (!qp_run.is_stored || qp_run.record.identity.text != qp_image_builtin_hash())
        return;
    const char *name = QP_TEXT_FILE(qp_run.record.text_slot);
    qp_source image;
    qp_image_header header;
    bool stored = qp_source_open(&image, name, UINT32_MAX) && qp_image_header_of(&header, &image) &&
                  header.hash == qp_run.record.identity.text;
    qp_source_close(&image);
    if (stored || !qp_store_remove(name))
        return;
    qp_image_open_builtin(&image);
    qp_store_save(name, &image);
}

bool qp_run_rewind(void) {
    qp_trainer *trainer = &qp_run.trainer;
    if (!(qp_run.record.flags & QP_CONTINUED)) {
        qp_trainer_reset(trainer);
        return true;
    }
    qp_model_header header;
    float *weights = trainer->regions[QP_WEIGHTS];
    bool found = qp_model_load(&header, weights, QP_PARENT_FILE) &&
                 qp_weights_hash(weights) == qp_run.record.identity.parent;
    qp_trainer_restart(trainer);
    return found;
}

/* A run that went on from any other ledger would never end. */
static bool is_plausible(const qp_ledger *ledger) {
    uint32_t step = ledger->common.step, steps = qp_run.record.settings.values.steps;
    if (ledger->stage == QP_STAGE_TRAINING)
        return step < steps && !ledger->diverged_step;
    if (ledger->stage == QP_STAGE_FINISHED)
        return step == steps;
    return ledger->stage == QP_STAGE_DIVERGED && step <= steps;
}

/* A best model from after the checkpoint will do: the run will come to it again. */
static bool has_its_model(const qp_ledger *ledger, const survey *found) {
    return !qp_is_number(ledger->best_bpc) || ledger->best_is_in_ram ||
           (found->has_best && found->best_step >= ledger->best_step);
}

static bool restore(const survey *found, uint32_t slot) {
    const qp_ledger *ledger = &found->ledgers[slot];
    open_books();
    if (!is_plausible(ledger) || !has_its_model(ledger, found) ||
        !qp_history_restore(&ledger->history, qp_display_note_loss) ||
        !qp_checkpoint_load(&qp_run.ledger, &qp_run.trainer, slot))
        return false;
    qp_run.saved = (qp_checkpoints){true, slot, ledger->common.step};
    qp_trainer_resume(&qp_run.trainer, &(qp_progress){ledger->common.step, ledger->cursors});
    if (ledger->stage == QP_STAGE_TRAINING)
        qp_run.ledger.resumed_from_step = ledger->common.step;
    return true;
}

static bool restore_or_restart(const survey *found) {
    for (uint32_t age = 0; age < found->count; age++) {
        if (!restore(found, found->slots[age]))
            continue;
        if (age || found->any_damage)
            qp_run.recovery = QP_RECOVERY_OLDER;
        return true;
    }
    open_books();
    if (found->count || found->any_damage)
        qp_run.recovery = QP_RECOVERY_RESTARTED;
    return qp_run_rewind();
}

static qp_state take_up(void) {
    if (!qp_run.record.token)
        return qp_memory_missing_bytes() ? QP_NO_MEMORY : QP_IDLE;
    if (!qp_run_has_record())
        return QP_FOREIGN;

    survey found = {0};
    if (qp_run.is_stored)
        look_round(&found);
    /* A run that cannot go on here can still be described and pulled. */
    if (found.count) {
        qp_run.ledger = found.ledgers[found.slots[0]];
        qp_run.saved = (qp_checkpoints){true, found.slots[0], qp_run.ledger.common.step};
    }
    if (found.any_foreign || !qp_record_suits(&qp_run.record))
        return QP_FOREIGN;
    if (!qp_memory_has_engine())
        return QP_NO_MEMORY;
    qp_corpus_verdict verdict = qp_run_load_text();
    if (verdict != QP_CORPUS_SOUND)
        return verdict == QP_CORPUS_NO_MEMORY ? QP_NO_MEMORY : QP_FOREIGN;

    qp_run.trainer.sources = qp_corpus_sources(&qp_run.corpus);
    qp_run.trainer.settings = qp_run.record.settings.values;
    if (!restore_or_restart(&found))
        return QP_FOREIGN;
    store_builtin_text();
    qp_run.is_loaded = true;
    qp_training_begin();
    return qp_run.ledger.stage == QP_STAGE_TRAINING   ? QP_TRAINING
           : qp_run.ledger.stage == QP_STAGE_FINISHED ? QP_FINISHED
                                                      : QP_DIVERGED;
}

void qp_run_load(void) {
    qp_run.is_stored = qp_run.is_stored && qp_record_clear_previous(&qp_run.record);
    qp_run.is_loaded = false;
    qp_run.recovery = QP_RECOVERY_NONE;
    open_books();
    qp_run.state = take_up();
}
