#include "best.h"

static bool loaded;

static bool save(const qp_ledger *ledger) {
    qp_source content;
    qp_model_header header;
    qp_model_content(&content, &header, ledger, qp_model_weights(&qp_run.trainer));
    return qp_store_save(QP_BEST_FILE, &content) ||
           (qp_checkpoint_drop_older(&qp_run.saved) && qp_store_save(QP_BEST_FILE, &content));
}

void qp_best_keep(uint32_t step, float bpc, bool training_is_over) {
    qp_ledger improved = qp_run.ledger;
    improved.best_step = step;
    improved.best_bpc = bpc;
    improved.best_is_in_ram = !qp_run.is_stored || !save(&improved);
    if (!improved.best_is_in_ram || training_is_over)
        qp_run.ledger = improved;
    loaded = false;
}

static bool is_in_flash(void) {
    return qp_run_has_model() && !qp_run.ledger.best_is_in_ram;
}

bool qp_best_needs_loading(void) {
    return is_in_flash() && !loaded;
}

const float *qp_best_weights(void) {
    if (!is_in_flash())
        return qp_model_weights(&qp_run.trainer);
    float *room = qp_run.trainer.regions[QP_GRADIENTS];
    qp_model_header header;
    loaded = loaded || qp_model_load(&header, room, QP_BEST_FILE);
    return loaded ? room : NULL;
}

void qp_best_unload(void) {
    loaded = false;
}
