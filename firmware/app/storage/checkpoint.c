#include "checkpoint.h"

static const qp_region stored_regions[] = {QP_WEIGHTS, QP_MOMENTUM, QP_VARIANCE, QP_AVERAGE};

static uint32_t region_bytes(qp_region region) {
    return qp_exported_model.regions[region].floats * sizeof(float);
}

static qp_finding inspect(const char *name, uint32_t magic, void *header, uint32_t size,
                          const qp_identity *identity) {
    qp_finding finding = qp_store_inspect(name, magic, header, size);
    const qp_tensors_header *common = header;
    if (finding == QP_FOUND_OURS && !qp_same_bytes(&common->identity, identity, sizeof *identity))
        return QP_FOUND_FOREIGN;
    return finding;
}

qp_finding qp_checkpoint_inspect(qp_ledger *ledger, uint32_t slot, const qp_identity *identity) {
    return inspect(QP_CHECKPOINT_FILE(slot), QP_MAGIC_CHECKPOINT, ledger, sizeof *ledger, identity);
}

qp_finding qp_model_inspect(qp_model_header *header, const qp_identity *identity) {
    return inspect(QP_BEST_FILE, QP_MAGIC_MODEL, header, sizeof *header, identity);
}

bool qp_checkpoint_is_newer(const qp_ledger *ledger, const qp_ledger *other) {
    if (ledger->common.step == other->common.step)
        return ledger->stage > other->stage;
    return ledger->common.step > other->common.step;
}

static void list_state(qp_source *content, const qp_ledger *ledger, const qp_trainer *trainer) {
    *content = (qp_source){0};
    qp_source_add(content, ledger, sizeof *ledger);
    for (uint32_t i = 0; i < QP_COUNT_OF(stored_regions); i++)
        qp_source_add(content, trainer->regions[stored_regions[i]],
                      region_bytes(stored_regions[i]));
}

uint32_t qp_checkpoint_bytes(const qp_trainer *trainer) {
    qp_source content;
    list_state(&content, NULL, trainer);
    return content.size + QP_CRC_BYTES;
}

bool qp_checkpoint_save(qp_checkpoints *saved, qp_ledger *ledger, const qp_trainer *trainer) {
    qp_source content;
    list_state(&content, ledger, trainer);
    ledger->common.floats = (content.size - sizeof *ledger) / sizeof(float);
    qp_source_seal(&content);

    /* The older one goes first, so that flash needs room for two and not three. */
    uint32_t slot = saved->any && !saved->slot;
    const char *name = QP_CHECKPOINT_FILE(slot);
    if (!qp_store_remove(name) || !qp_store_save(name, &content))
        return false;
    *saved = (qp_checkpoints){true, slot, ledger->common.step};
    return true;
}

bool qp_checkpoint_load(qp_ledger *ledger, const qp_trainer *trainer, uint32_t slot) {
    qp_source content;
    list_state(&content, ledger, trainer);
    return qp_store_load(QP_CHECKPOINT_FILE(slot), &content);
}

bool qp_checkpoint_drop_older(const qp_checkpoints *saved) {
    const char *name = QP_CHECKPOINT_FILE(!saved->slot);
    return saved->any && qp_store_has(name) && qp_store_remove(name);
}

static void list_model(qp_source *content, const qp_model_header *header, const float *weights) {
    *content = (qp_source){0};
    qp_source_add(content, header, sizeof *header);
    qp_source_add(content, weights, region_bytes(QP_WEIGHTS));
}

void qp_model_content(qp_source *content, qp_model_header *header, const qp_ledger *ledger,
                      const float *weights) {
    *header = (qp_model_header){.common = ledger->common, .val_bpc = ledger->best_bpc};
    header->common.magic = QP_MAGIC_MODEL;
    header->common.floats = qp_exported_model.regions[QP_WEIGHTS].floats;
    header->common.step = ledger->best_step;
    list_model(content, header, weights);
    qp_source_seal(content);
}

bool qp_model_load(qp_model_header *header, float *weights, const char *name) {
    qp_source content;
    list_model(&content, header, weights);
    return qp_store_load(name, &content);
}

uint32_t qp_weights_hash(const float *weights) {
    qp_source content = {0};
    uint32_t hash = 0;
    qp_source_add(&content, weights, region_bytes(QP_WEIGHTS));
    qp_source_crc(&content, &hash, 0, content.size);
    return hash;
}
