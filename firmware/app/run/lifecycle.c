#include "lifecycle.h"

#include "loading.h"
#include "resume.h"

static void begin_image_run(qp_run *run) {
    qp_run_record record;
    qp_record_init(&record, run->model);
    qp_record_hash_settings(&record);
    record.identity.data = qp_input_builtin(QP_DATA).hash;
    record.model_hash = run->model_hash;
    record.flags = QP_SELF_STARTED;
    /* Neither 0 nor QP_UNKNOWN_TOKEN. */
    record.token = qp_crc(0, &record, sizeof record) >> 1 | 1;
    qp_run_replace(run, &record);
}

/* Its inputs went with the last image, before it had any result to keep them with. A parent counts
 * as a result, unless the host that gave it has it still. */
static bool was_flashed_over(const qp_run *run) {
    const qp_run_record *record = &run->record;
    bool has_own_parent = (record->flags & (QP_CONTINUED | QP_GIVEN)) == QP_CONTINUED;
    return record->flags & QP_FROM_IMAGE && !has_own_parent && !qp_results_exist(run->store) &&
           !(qp_store_has(run->store, qp_input_file(QP_DATA, record->data_slot)) &&
             qp_store_has(run->store, qp_input_file(QP_MODEL, record->model_slot)));
}

void qp_run_boot(qp_run *run) {
    qp_finding finding = qp_record_load(run->store, &run->record);
    run->is_stored = finding == QP_FOUND_OURS;
    if (!run->is_stored) {
        bool occupied = finding != QP_FOUND_NOTHING || qp_results_exist(run->store);
        run->record = (qp_run_record){.token = occupied ? QP_UNKNOWN_TOKEN : 0};
    }
    qp_run_load(run);
    if (run->state == QP_FOREIGN && was_flashed_over(run))
        qp_run_erase(run);
    /* An upload that no run used is forgotten by now, and only wastes flash. */
    if (run->is_loaded && run->is_stored)
        qp_record_clear_uploads(run->store, &run->record);

    bool waits = qp_port_board()->waits_for_host;
    if (!waits && run->state == QP_IDLE && run->model && qp_input_builtin(QP_DATA).hash)
        begin_image_run(run);
    if (waits && run->state == QP_TRAINING)
        run->state = QP_PAUSED;
}

/* The old run is forfeit, so on full flash its files make room: first those that the new run can
 * never need, then all. */
static bool store_record(qp_run *run, qp_run_record *record, bool needs_flash) {
    qp_store *store = run->store;
    if (qp_record_save(store, record, run->recipe))
        return true;
    if (qp_checkpoint_drop_older(store, &run->saved) && qp_record_save(store, record, run->recipe))
        return true;
    return !needs_flash && qp_record_erase(store) && qp_record_save(store, record, run->recipe);
}

static qp_problem adopt_record(qp_run *run, qp_run_record *record) {
    qp_input model = qp_input_of(record, QP_MODEL), data = qp_input_of(record, QP_DATA);
    qp_problem problem = qp_load_model(run, model);
    if (!problem.code)
        problem = qp_load_data(run, data);
    if (problem.code)
        return problem;

    int from_image = qp_input_is_builtin(model) + qp_input_is_builtin(data);
    bool needs_flash = record->flags & QP_CONTINUED || from_image < 2;
    record->flags |= QP_UNCLEARED | (from_image ? QP_FROM_IMAGE : 0);
    record->memory_bytes = qp_memory_used(&run->memory);
    if (run->record.token)
        qp_store_forget_trouble(run->store);
    bool stored = store_record(run, record, needs_flash);
    if (!stored && needs_flash)
        return qp_problem_of("storage", "Flash could not take the new run. Erase the board first.",
                             0);
    run->record = *record;
    run->is_stored = stored;
    return QP_NO_PROBLEM;
}

qp_problem qp_run_replace(qp_run *run, qp_run_record *record) {
    qp_problem problem = adopt_record(run, record);
    if (problem.code)
        qp_run_reload(run, run->state);
    else
        qp_run_load(run);
    return problem;
}

void qp_run_use_collected(qp_run *run, const qp_content *image) {
    qp_run_record record = run->record;
    record.data_slot = !record.data_slot;
    qp_content_read(image, offsetof(qp_image_start, hash), &record.identity.data,
                    sizeof record.identity.data);
    if (qp_store_save(run->store, qp_input_file(QP_DATA, record.data_slot), image))
        qp_run_replace(run, &record);
}

bool qp_run_supply_model(qp_run *run, qp_input model) {
    qp_load_model(run, model);
    bool suits = run->model && qp_record_suits(&run->record, run->model);
    if (suits) {
        if (!(run->record.flags & QP_GIVEN))
            run->record.version = QP_RUN_FORMAT_FOR(run->model);
        run->record.model_hash = model.hash;
        run->record.model_slot = model.slot;
        qp_record_amend(run->store, &run->record);
    }
    qp_run_reload(run, qp_port_board()->waits_for_host ? QP_PAUSED : QP_TRAINING);
    if (run->state == QP_TRAINING || run->state == QP_PAUSED)
        run->ledger.resumed_from_step = run->ledger.common.step;
    return suits;
}

bool qp_run_erase(qp_run *run) {
    qp_store_forget_trouble(run->store);
    /* A run that could not be stored is forgotten all the same. */
    bool erased = !qp_store_reclaim(run->store) || qp_record_erase(run->store);
    if (erased) {
        run->record = (qp_run_record){0};
        run->is_stored = false;
    }
    qp_run_load(run);
    return erased && qp_store_mounted(run->store);
}

bool qp_run_is_replaceable(const qp_run *run) {
    const qp_run_record *record = &run->record;
    bool own = record->flags & QP_SELF_STARTED && record->firmware == qp_firmware_hash() &&
               run->state != QP_FOREIGN && !run->is_live;
    return !record->token || record->flags & QP_PULLED || own;
}
