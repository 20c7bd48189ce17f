#include "detour.h"

#include "memory.h"
#include "run.h"
#include "training.h"

static qp_state state_before;

static bool load_header_run(void) {
    qp_source image;
    qp_image_open_builtin(&image);
    if (qp_corpus_load(&qp_run.corpus, &image, qp_image_builtin_hash()) != QP_CORPUS_SOUND)
        return false;
    qp_run.trainer.sources = qp_corpus_sources(&qp_run.corpus);
    qp_run.trainer.settings = qp_exported_model.defaults;
    qp_trainer_reset(&qp_run.trainer);
    return true;
}

bool qp_detour_begin(void) {
    if (!qp_memory_has_engine())
        return false;
    if (qp_run.state != QP_PROBING)
        state_before = qp_run.state;
    if (qp_run.state == QP_TRAINING)
        qp_training_save_early();
    qp_run.state = QP_PROBING;
    if (qp_run.is_loaded ? qp_run_rewind() : load_header_run())
        return true;
    qp_detour_end();
    return false;
}

void qp_detour_end(void) {
    if (qp_run.state != QP_PROBING)
        return;
    uint32_t resumed_from_step = qp_run.ledger.resumed_from_step;
    qp_recovery recovery = qp_run.recovery;
    qp_run_load();
    qp_run.ledger.resumed_from_step = resumed_from_step;
    if (qp_run.recovery == QP_RECOVERY_NONE)
        qp_run.recovery = recovery;
    if (state_before == QP_PAUSED && qp_run.state == QP_TRAINING)
        qp_run.state = QP_PAUSED;
}
