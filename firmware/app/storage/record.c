#include "record.h"

#include "../port.h"

enum { USUAL_SAMPLES = 16 };

uint32_t qp_firmware_hash(void) {
    const char *digits = qp_port_board()->firmware;
    return qp_crc(0, digits, qp_string_length(digits));
}

void qp_record_init(qp_run_record *record, const qp_model *model) {
    *record = (qp_run_record){.magic = QP_MAGIC_RUN, .version = QP_RUN_FORMAT_FOR(model)};
    record->identity.layout = model->layout_hash;
    record->samples = USUAL_SAMPLES;
    record->firmware = qp_firmware_hash();
    record->settings.values = qp_model_settings(model);
    record->settings.recipe = model->recipe_hash;
}

void qp_record_hash_settings(qp_run_record *record) {
    record->identity.settings = qp_crc(0, &record->settings, sizeof record->settings);
}

qp_finding qp_record_load(qp_store *store, qp_run_record *record) {
    qp_finding finding =
        qp_store_inspect(store, QP_RUN_FILE, QP_MAGIC_RUN, QP_RUN_FORMAT, record, sizeof *record);
    if (finding != QP_FOUND_OURS)
        return finding;
    uint32_t steps = record->settings.values.steps;
    bool valid = record->token && record->data_slot <= 1 && record->model_slot <= 1 && steps &&
                 steps <= QP_MOST_STEPS && record->samples <= QP_MOST_SAMPLES &&
                 record->identity.settings == qp_crc(0, &record->settings, sizeof record->settings);
    return valid ? QP_FOUND_OURS : QP_FOUND_DAMAGE;
}

bool qp_record_suits(const qp_run_record *record, const qp_model *model) {
    return record->identity.layout == model->layout_hash &&
           record->settings.recipe == model->recipe_hash;
}

void qp_record_content(qp_link *link, qp_content *content, qp_run_record *record, qp_piece recipe) {
    const qp_board *board = qp_port_board();
    const char *about[] = {
        "{\"kind\": \"",        board->kind,     "\", \"profile\": \"", board->profile,
        "\", \"firmware\": \"", board->firmware, "\", \"recipe\": "};
    *content = (qp_content){.link = link};
    qp_content_add(content, record, sizeof *record);
    for (uint32_t i = 0; i < QP_COUNT_OF(about); i++)
        qp_content_add(content, about[i], qp_string_length(about[i]));
    qp_content_add(content, recipe.bytes, recipe.size);
    qp_content_add(content, "}", 1);
    record->about_bytes = content->size - sizeof *record;
    qp_content_seal(content);
}

bool qp_record_save(qp_store *store, qp_run_record *record, qp_piece recipe) {
    qp_content content;
    qp_record_content(store->link, &content, record, recipe);
    return qp_store_save(store, QP_RUN_FILE, &content);
}

bool qp_record_amend(qp_store *store, const qp_run_record *record) {
    return qp_store_amend(store, QP_RUN_FILE, record, sizeof *record);
}

static bool remove_results(qp_store *store) {
    return qp_store_remove(store, QP_CHECKPOINT_FILE(0)) &&
           qp_store_remove(store, QP_CHECKPOINT_FILE(1)) &&
           qp_store_remove(store, QP_HISTORY_FILE) && qp_store_remove(store, QP_BEST_FILE) &&
           qp_store_remove(store, QP_COLLECTED_FILE) && qp_store_remove(store, QP_WATCH_FILE) &&
           qp_store_remove(store, QP_NODE_FILE);
}

static bool remove_inputs(qp_store *store, uint32_t data_slot, uint32_t model_slot) {
    return qp_store_remove(store, qp_input_file(QP_DATA, data_slot)) &&
           qp_store_remove(store, qp_input_file(QP_MODEL, model_slot)) &&
           qp_store_remove(store, QP_INIT_FILE);
}

bool qp_record_clear_uploads(qp_store *store, const qp_run_record *record) {
    return remove_inputs(store, !record->data_slot, !record->model_slot);
}

bool qp_record_clear_previous(qp_store *store, qp_run_record *record) {
    if (!(record->flags & QP_UNCLEARED))
        return true;
    const char *parent = record->flags & QP_GIVEN ? QP_INIT_FILE : QP_BEST_FILE;
    bool parent_ready = record->flags & QP_CONTINUED
                            ? !qp_store_has(store, parent) ||
                                  qp_store_check(store, qp_port_rename(parent, QP_PARENT_FILE))
                            : qp_store_remove(store, QP_PARENT_FILE);
    record->flags &= ~(uint32_t)QP_UNCLEARED;
    return parent_ready && remove_results(store) && qp_record_clear_uploads(store, record) &&
           qp_record_amend(store, record);
}

bool qp_results_exist(const qp_store *store) {
    return qp_store_has(store, QP_CHECKPOINT_FILE(0)) ||
           qp_store_has(store, QP_CHECKPOINT_FILE(1)) || qp_store_has(store, QP_BEST_FILE);
}

/* In this order a power cut leaves either a run that can start again, or none. */
bool qp_record_erase(qp_store *store) {
    return remove_results(store) && qp_store_remove(store, QP_RUN_FILE) &&
           qp_store_remove(store, QP_PARENT_FILE) && remove_inputs(store, 0, 0) &&
           remove_inputs(store, 1, 1);
}
