/* Two checkpoint slots, and the model files. */
#ifndef QAPLA_APP_CHECKPOINT_H
#define QAPLA_APP_CHECKPOINT_H

#include "formats.h"
#include "store.h"

enum { QP_SLOTS = 2 };

typedef struct {
    bool any;            /* one of this run's is in flash */
    uint32_t slot, step; /* the newest such */
} qp_checkpoints;

/* Ours means intact and of this identity. */
qp_finding qp_checkpoint_inspect(qp_ledger *ledger, uint32_t slot, const qp_identity *identity);
qp_finding qp_model_inspect(qp_model_header *header, const qp_identity *identity);

bool qp_checkpoint_is_newer(const qp_ledger *ledger, const qp_ledger *other);

/* Replaces the older checkpoint. The newest is never touched. */
bool qp_checkpoint_save(qp_checkpoints *saved, qp_ledger *ledger, const qp_trainer *trainer);

/* Overwrites the ledger and the stored regions, even when it fails. */
bool qp_checkpoint_load(qp_ledger *ledger, const qp_trainer *trainer, uint32_t slot);

/* Gives up the older checkpoint to make room. False if there is none. */
bool qp_checkpoint_drop_older(const qp_checkpoints *saved);

uint32_t qp_checkpoint_bytes(const qp_trainer *trainer);

/* The whole file of a model, with `header` filled in from the ledger's best step. */
void qp_model_content(qp_source *content, qp_model_header *header, const qp_ledger *ledger,
                      const float *weights);

/* Overwrites the header and the weights, even when it fails. */
bool qp_model_load(qp_model_header *header, float *weights, const char *name);

/* The hash by which a continued run knows its parent. */
uint32_t qp_weights_hash(const float *weights);

#endif
