#include "inputs.h"

#include "../exported.h"

/* More than any board's flash, and small enough that no size computed from it overflows. */
enum { LARGEST_INPUT = 1 << 26, HASHED_FROM = sizeof(qp_image_start) };

qp_input qp_input_of(const qp_run_record *record, qp_input_kind kind) {
    return kind == QP_DATA ? (qp_input){kind, record->identity.data, record->data_slot}
                           : (qp_input){kind, record->model_hash, record->model_slot};
}

const char *qp_input_file(qp_input_kind kind, uint32_t slot) {
    static const char names[][2][7] = {{"text0", "text1"}, {"model0", "model1"}};
    return kind == QP_INIT ? QP_INIT_FILE : names[kind][slot];
}

qp_input qp_input_builtin(qp_input_kind kind) {
    qp_input input = {kind, 0, 0};
    const uint8_t *first = kind == QP_DATA ? qp_exported_data.bytes : qp_exported_descriptor.bytes;
    if (kind == QP_DATA && qp_exported_data.size) {
        __builtin_memcpy(&input.hash, first + offsetof(qp_image_start, hash), sizeof input.hash);
    } else if (kind == QP_MODEL && first) {
        input.hash = qp_crc(0, first + HASHED_FROM, qp_exported_descriptor.size - HASHED_FROM);
        input.hash = qp_crc(input.hash, qp_exported_recipe.bytes, qp_exported_recipe.size);
    }
    return input;
}

bool qp_input_is_builtin(qp_input input) {
    return input.hash && input.hash == qp_input_builtin(input.kind).hash;
}

void qp_input_open(const qp_store *store, qp_content *content, qp_input input) {
    *content = (qp_content){.link = store->link};
    if (!qp_input_is_builtin(input)) {
        qp_store_open(store, content, qp_input_file(input.kind, input.slot), UINT32_MAX);
    } else if (input.kind == QP_DATA) {
        qp_content_add(content, qp_exported_data.bytes, qp_exported_data.size);
    } else {
        qp_content_add(content, qp_exported_descriptor.bytes, qp_exported_descriptor.size);
        qp_content_add(content, qp_exported_recipe.bytes, qp_exported_recipe.size);
    }
}

bool qp_input_intact(const qp_content *content, qp_input input) {
    uint32_t crc = 0, from = HASHED_FROM, unhashed = 0;
    if (input.kind == QP_INIT)
        from = sizeof(qp_weights_header), unhashed = QP_CRC_BYTES;
    return content->size > from + unhashed && content->size <= LARGEST_INPUT &&
           qp_content_crc(content, &crc, from, content->size - unhashed) && crc == input.hash;
}

bool qp_input_store(qp_store *store, qp_input input) {
    if (!qp_input_is_builtin(input))
        return true;
    const char *name = qp_input_file(input.kind, input.slot);
    qp_content content;
    bool stored =
        qp_store_open(store, &content, name, UINT32_MAX) && qp_input_intact(&content, input);
    qp_content_close(&content);
    qp_input_open(store, &content, input);
    return stored || (qp_store_remove(store, name) && qp_store_save(store, name, &content));
}
