#include "run.h"

#include "../base/crc.h"
#include "../port.h"
#include "../storage/history.h"
#include "memory.h"

qp_run_state qp_run;

static void begin_header_run(void) {
    qp_run_record record;
    qp_record_init(&record);
    qp_record_hash_settings(&record);
    record.identity.text = qp_image_builtin_hash();
    record.flags = QP_SELF_STARTED;
    /* Neither 0 nor QP_UNKNOWN_TOKEN. */
    record.token = qp_crc(0, &record, sizeof record) >> 1 | 1;

    qp_source image;
    qp_image_open_builtin(&image);
    if (qp_corpus_load(&qp_run.corpus, &image, record.identity.text) == QP_CORPUS_SOUND)
        qp_run_replace(&record);
    else
        qp_run_load();
}

void qp_run_boot(void) {
    qp_finding finding = qp_record_load(&qp_run.record);
    qp_run.is_stored = finding == QP_FOUND_OURS;
    if (!qp_run.is_stored) {
        bool occupied = finding != QP_FOUND_NOTHING || qp_results_exist();
        qp_run.record = (qp_run_record){.token = occupied ? QP_UNKNOWN_TOKEN : 0};
    }
    bool waits = qp_port_board()->waits_for_host;
    if (!qp_run.record.token && !waits && qp_memory_has_engine())
        begin_header_run();
    else
        qp_run_load();
    /* An upload that no run took up is forgotten by now, and only wastes flash. */
    if (qp_run.is_loaded && qp_run.is_stored)
        qp_store_remove(QP_TEXT_FILE(!qp_run.record.text_slot));
    if (waits && qp_run.state == QP_TRAINING)
        qp_run.state = QP_PAUSED;
}

/* The old run is forfeit, so on full flash its files make room: first those that the new run can
 * never need, then all. */
static bool store_record(qp_run_record *record, bool needs_flash) {
    if (qp_record_save(record))
        return true;
    if (qp_checkpoint_drop_older(&qp_run.saved) && qp_record_save(record))
        return true;
    return !needs_flash && qp_record_erase() && qp_record_save(record);
}

bool qp_run_replace(qp_run_record *record) {
    bool needs_flash =
        record->flags & QP_CONTINUED || record->identity.text != qp_image_builtin_hash();
    record->flags |= QP_UNCLEARED;
    record->memory_bytes = qp_memory_bytes();
    if (qp_run.record.token)
        qp_store_forget_trouble();
    bool stored = store_record(record, needs_flash);
    if (!stored && needs_flash)
        return false;
    qp_run.record = *record;
    qp_run.is_stored = stored;
    qp_run_load();
    return true;
}

bool qp_run_erase(void) {
    qp_store_forget_trouble();
    /* A run that could not be stored is forgotten all the same. */
    bool erased = !qp_store_reclaim() || qp_record_erase();
    if (erased) {
        qp_run.record = (qp_run_record){0};
        qp_run.is_stored = false;
    }
    qp_run_load();
    return erased && qp_store_mounted();
}

bool qp_run_is_replaceable(void) {
    const qp_run_record *record = &qp_run.record;
    bool own = record->flags & QP_SELF_STARTED && record->firmware == qp_firmware_hash() &&
               qp_run.state != QP_FOREIGN;
    return !record->token || record->flags & QP_PULLED || own;
}

bool qp_run_save(void) {
    qp_run.ledger.history = qp_history_flush();
    return qp_run.is_stored && qp_checkpoint_save(&qp_run.saved, &qp_run.ledger, &qp_run.trainer);
}
