#include "record.h"

#include "../base/crc.h"
#include "../exported_corpus.h"
#include "../port.h"

enum { USUAL_SAMPLES = 16 };

static uint32_t first_digits(const char *sha256) {
    uint32_t hash;
    qp_read_hex(&hash, sha256, 8);
    return hash;
}

uint32_t qp_layout_hash(void) {
    return first_digits(qp_exported_model.layout_hash);
}

uint32_t qp_recipe_hash(void) {
    return first_digits(qp_exported_model.recipe_hash);
}

uint32_t qp_firmware_hash(void) {
    const char *digits = qp_port_board()->firmware;
    return qp_crc(0, digits, qp_string_length(digits));
}

void qp_record_init(qp_run_record *record) {
    *record = (qp_run_record){.magic = QP_MAGIC_RUN, .version = QP_FORMAT};
    record->identity.layout = qp_layout_hash();
    record->samples = USUAL_SAMPLES;
    record->firmware = qp_firmware_hash();
    record->settings.values = qp_exported_model.defaults;
    record->settings.recipe = qp_recipe_hash();
}

void qp_record_hash_settings(qp_run_record *record) {
    record->identity.settings = qp_crc(0, &record->settings, sizeof record->settings);
}

qp_finding qp_record_load(qp_run_record *record) {
    qp_finding finding = qp_store_inspect(QP_RUN_FILE, QP_MAGIC_RUN, record, sizeof *record);
    if (finding != QP_FOUND_OURS)
        return finding;
    uint32_t steps = record->settings.values.steps;
    bool sound = record->token && record->text_slot <= 1 && steps && steps <= QP_MOST_STEPS &&
                 record->samples <= QP_MOST_SAMPLES &&
                 record->identity.settings == qp_crc(0, &record->settings, sizeof record->settings);
    return sound ? QP_FOUND_OURS : QP_FOUND_DAMAGE;
}

bool qp_record_suits(const qp_run_record *record) {
    return record->identity.layout == qp_layout_hash() &&
           record->settings.recipe == qp_recipe_hash();
}

void qp_record_content(qp_source *content, qp_run_record *record) {
    const qp_board *board = qp_port_board();
    const char *about[] = {"{\"kind\": \"",
                           board->kind,
                           "\", \"profile\": \"",
                           board->profile,
                           "\", \"firmware\": \"",
                           board->firmware,
                           "\", \"recipe\": ",
                           qp_exported_recipe,
                           "}"};
    *content = (qp_source){0};
    qp_source_add(content, record, sizeof *record);
    for (uint32_t i = 0; i < QP_COUNT_OF(about); i++)
        qp_source_add(content, about[i], qp_string_length(about[i]));
    record->about_bytes = content->size - sizeof *record;
    qp_source_seal(content);
}

bool qp_record_save(qp_run_record *record) {
    qp_source content;
    qp_record_content(&content, record);
    return qp_store_save(QP_RUN_FILE, &content);
}

bool qp_record_amend(const qp_run_record *record) {
    return qp_store_amend(QP_RUN_FILE, record, sizeof *record);
}

static bool remove_results(void) {
    return qp_store_remove(QP_CHECKPOINT_FILE(0)) && qp_store_remove(QP_CHECKPOINT_FILE(1)) &&
           qp_store_remove(QP_HISTORY_FILE) && qp_store_remove(QP_BEST_FILE);
}

bool qp_record_clear_previous(qp_run_record *record) {
    if (!(record->flags & QP_UNCLEARED))
        return true;
    bool parent_ready = record->flags & QP_CONTINUED
                            ? !qp_store_has(QP_BEST_FILE) ||
                                  qp_store_check(qp_port_rename(QP_BEST_FILE, QP_PARENT_FILE))
                            : qp_store_remove(QP_PARENT_FILE);
    record->flags &= ~(uint32_t)QP_UNCLEARED;
    return parent_ready && remove_results() && qp_store_remove(QP_TEXT_FILE(!record->text_slot)) &&
           qp_record_amend(record);
}

bool qp_results_exist(void) {
    return qp_store_has(QP_CHECKPOINT_FILE(0)) || qp_store_has(QP_CHECKPOINT_FILE(1)) ||
           qp_store_has(QP_BEST_FILE);
}

/* In this order a power cut leaves either a run that can start again, or none. */
bool qp_record_erase(void) {
    return remove_results() && qp_store_remove(QP_RUN_FILE) && qp_store_remove(QP_PARENT_FILE) &&
           qp_store_remove(QP_TEXT_FILE(0)) && qp_store_remove(QP_TEXT_FILE(1));
}
