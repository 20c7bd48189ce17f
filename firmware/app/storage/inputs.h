/* What a run is given: its data, and its model, which is a descriptor and then the recipe as JSON.
 * Each has two slots in flash, the run's and one for an upload, and may also be in the image.
 * Starting weights have only the upload's slot, from which they become the run's parent. */
#ifndef QAPLA_APP_INPUTS_H
#define QAPLA_APP_INPUTS_H

#include "formats.h"
#include "store.h"

typedef enum { QP_DATA, QP_MODEL, QP_INIT, QP_INPUT_COUNT } qp_input_kind;

typedef struct {
    qp_input_kind kind;
    uint32_t hash, slot;
} qp_input;

qp_input qp_input_of(const qp_run_record *record, qp_input_kind kind);

const char *qp_input_file(qp_input_kind kind, uint32_t slot);

/* The firmware image's own, with a hash of 0 if it has none. */
qp_input qp_input_builtin(qp_input_kind kind);

bool qp_input_is_builtin(qp_input input);

/* From the image if that has the same, else from the slot. Empty if it is in neither. */
void qp_input_open(const qp_store *store, qp_content *content, qp_input input);

/* Whether the content has the input's hash. That of weights is qp_weights_hash. */
bool qp_input_intact(const qp_content *content, qp_input input);

/* Copies an input from the image, which the next flashing replaces, to its slot. True if the slot
 * then holds it, or it was never the image's. */
bool qp_input_store(qp_store *store, qp_input input);

#endif
