#include "resume.h"

#include "loading.h"

#define NOT_MEASURED __builtin_inff()

typedef struct {
    qp_ledger ledgers[QP_SLOTS];
    uint32_t slots[QP_SLOTS], count; /* those that hold this run's checkpoints, newest first */
    bool has_best, any_damage, any_foreign;
    uint32_t best_step;
} inventory;

static void plot_stored_loss(void *context, uint32_t step, float loss) {
    qp_run_plot_loss(context, step, loss);
}

static void inspect_files(qp_run *run, inventory *found) {
    const qp_identity *identity = &run->record.identity;
    for (uint32_t slot = 0; slot < QP_SLOTS; slot++) {
        qp_finding finding =
            qp_checkpoint_inspect(run->store, &found->ledgers[slot], slot, identity);
        if (finding == QP_FOUND_OURS)
            found->slots[found->count++] = slot;
        found->any_damage |= finding == QP_FOUND_DAMAGE;
        found->any_foreign |= finding == QP_FOUND_FOREIGN;
    }
    if (found->count == 2 && qp_checkpoint_is_newer(&found->ledgers[1], &found->ledgers[0]))
        found->slots[0] = 1, found->slots[1] = 0;

    qp_weights_header best;
    qp_finding finding = qp_weights_inspect(run->store, &best, identity);
    found->has_best = finding == QP_FOUND_OURS;
    found->best_step = found->has_best ? best.common.step : 0;
    found->any_foreign |= finding == QP_FOUND_FOREIGN;
}

static void reset_ledger(qp_run *run) {
    const qp_run_record *record = &run->record;
    run->ledger = (qp_ledger){.best_bpc = NOT_MEASURED, .test_bpc = NOT_MEASURED};
    run->ledger.common = (qp_tensors_header){
        QP_MAGIC_CHECKPOINT, QP_CHECKPOINT_FORMAT, record->token, record->identity, 0, 0};
    run->saved = (qp_checkpoints){0};
    qp_history_begin(&run->history, record->token, run->is_stored ? &run->saved : NULL);
    run->curve.points = 0;
}

/* A run that resumed from any other ledger would never end. */
static bool is_plausible(const qp_run *run, const qp_ledger *ledger) {
    uint32_t step = ledger->common.step, steps = run->record.settings.values.steps;
    if (ledger->stage == QP_STAGE_TRAINING)
        return step < steps && !ledger->diverged_step && !ledger->best_is_in_ram;
    if (ledger->stage == QP_STAGE_FINISHED)
        return step == steps;
    return ledger->stage == QP_STAGE_DIVERGED && step <= steps;
}

/* A best model from after the checkpoint will do: the run will come to it again. */
static bool has_its_best(const qp_ledger *ledger, const inventory *found) {
    return !qp_is_finite(ledger->best_bpc) || ledger->best_is_in_ram ||
           (found->has_best && found->best_step >= ledger->best_step);
}

static bool restore(qp_run *run, const inventory *found, uint32_t slot) {
    const qp_ledger *ledger = &found->ledgers[slot];
    reset_ledger(run);
    if (!is_plausible(run, ledger) || !has_its_best(ledger, found) ||
        !qp_history_restore(&run->history, &ledger->history, plot_stored_loss, run))
        return false;
    run->ledger = *ledger;
    if (!qp_checkpoint_load(run->store, &run->ledger, &run->engine, slot))
        return false;
    run->saved = (qp_checkpoints){true, slot, ledger->common.step};
    qp_resume(&run->engine, &(qp_progress){ledger->common.step, ledger->cursor});
    run->best.unsaved = ledger->best_is_in_ram;
    run->best.held = run->best.unsaved ? qp_model_weights(&run->engine) : NULL;
    if (ledger->stage == QP_STAGE_TRAINING)
        run->ledger.resumed_from_step = ledger->common.step;
    return true;
}

static bool restore_or_restart(qp_run *run, const inventory *found) {
    for (uint32_t age = 0; age < found->count; age++) {
        if (!restore(run, found, found->slots[age]))
            continue;
        if (age || found->any_damage)
            run->recovery = QP_RECOVERY_OLDER;
        return true;
    }
    reset_ledger(run);
    if (found->count || found->any_damage)
        run->recovery = QP_RECOVERY_RESTARTED;
    return qp_run_rewind(run);
}

/* A run of format 1 has no descriptor, and a later firmware may refuse one. The image's will do if
 * it is of the same recipe. */
static qp_problem load_model(qp_run *run) {
    qp_problem problem = qp_load_model(run, qp_input_of(&run->record, QP_MODEL));
    if (run->model ? !qp_record_suits(&run->record, run->model) : !run->memory.missing_bytes) {
        problem = qp_load_model(run, qp_input_builtin(QP_MODEL));
        run->lacks_model = !run->model || !qp_record_suits(&run->record, run->model);
    }
    return problem;
}

static qp_state load_state(qp_run *run) {
    if (!qp_run_has_record(run)) {
        qp_load_model(run, qp_input_builtin(QP_MODEL));
        if (run->record.token)
            return QP_FOREIGN;
        return run->memory.missing_bytes ? QP_NO_MEMORY : QP_IDLE;
    }

    inventory found = {0};
    if (run->is_stored)
        inspect_files(run, &found);
    /* A run that cannot resume here can still be described and pulled. */
    if (found.count) {
        run->ledger = found.ledgers[found.slots[0]];
        run->saved = (qp_checkpoints){true, found.slots[0], run->ledger.common.step};
    }
    qp_problem problem = load_model(run);
    if (found.any_foreign || run->lacks_model)
        return QP_FOREIGN;
    if (problem.code || qp_load_data(run, qp_input_of(&run->record, QP_DATA)).code)
        return run->memory.missing_bytes ? QP_NO_MEMORY : QP_FOREIGN;

    run->task->begin(run);
    if (!run->engine.source)
        return QP_COLLECTING;
    run->engine.settings = run->record.settings.values;
    if (!restore_or_restart(run, &found))
        return QP_FOREIGN;
    run->is_loaded = true;
    return run->ledger.stage == QP_STAGE_TRAINING   ? QP_TRAINING
           : run->ledger.stage == QP_STAGE_FINISHED ? QP_FINISHED
                                                    : QP_DIVERGED;
}

void qp_run_load(qp_run *run) {
    run->is_stored = run->is_stored && qp_record_clear_previous(run->store, &run->record);
    run->is_loaded = run->lacks_model = run->has_inputs_stored = run->best.unsaved = false;
    run->best.held = NULL;
    run->training = (qp_training){0};
    *run->caption = '\0';
    run->recovery = QP_RECOVERY_NONE;
    reset_ledger(run);
    run->state = load_state(run);
}

void qp_run_reload(qp_run *run, qp_state state_before) {
    uint32_t resumed_from_step = run->ledger.resumed_from_step;
    qp_recovery recovery = run->recovery;
    qp_run_load(run);
    run->ledger.resumed_from_step = resumed_from_step;
    if (run->recovery == QP_RECOVERY_NONE)
        run->recovery = recovery;
    if (state_before == QP_PAUSED && run->state == QP_TRAINING)
        run->state = QP_PAUSED;
}
