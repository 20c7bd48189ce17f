/* `start`, `pulled` and `erase`. Each names the run that it means, so a late repeat does no harm.
 */
#include "../run/memory.h"
#include "../run/training.h"
#include "commands.h"

typedef enum { BUILTIN, STORED, UPLOAD } text_choice;

typedef struct {
    qp_run_record record;
    uint32_t replaces;
    text_choice text;
    bool resume, overwrite;
} order;

static uint32_t erased_token;

static bool refuse_stale(void) {
    return qp_refuse("stale", "The board holds another run by now. Ask for its status again.", 0);
}

static bool read_order(order *wanted, qp_request *request) {
    static const char *const texts[] = {"builtin", "stored", "upload"};
    qp_run_record *record = &wanted->record;
    qp_settings *settings = &record->settings.values;
    qp_record_init(record);
    record->token = qp_take_hash(request, "run");
    wanted->replaces = qp_take_hash(request, "replaces");
    wanted->resume = qp_take_flag(request, "resume");
    wanted->overwrite = qp_take_flag(request, "overwrite");
    wanted->text = (text_choice)qp_take_choice(request, "text", texts, QP_COUNT_OF(texts));
    if (qp_take_flag(request, "continue"))
        record->flags |= QP_CONTINUED;
    record->checkpoint_every = qp_take_number(request, "checkpoint_every", 0, 0, UINT32_MAX);
    record->samples = qp_take_number(request, "samples", record->samples, 0, QP_MOST_SAMPLES);
    settings->seed = qp_take_number(request, "seed", settings->seed, 0, UINT32_MAX);
    settings->steps = qp_take_number(request, "steps", settings->steps, 1, QP_MOST_STEPS);
    settings->learning_rate = qp_take_float(request, "learning_rate", settings->learning_rate);
    settings->muon_rate = qp_take_float(request, "muon_rate", settings->muon_rate);
    qp_record_hash_settings(record);
    if (!qp_request_sound(request))
        return false;
    return record->token || qp_refuse("bad-request", "A run's token cannot be zero.", 0);
}

static bool choose_text(order *wanted) {
    qp_run_record *record = &wanted->record;
    record->text_slot = qp_run.record.text_slot;
    record->identity.text =
        wanted->text == STORED ? qp_run.record.identity.text : qp_image_builtin_hash();
    if (wanted->text == STORED && !qp_run_has_record())
        return qp_refuse("no-run", "The board holds no run whose text could be used.", 0);
    if (wanted->text == UPLOAD && !qp_upload_find(&record->identity.text, &record->text_slot))
        return qp_refuse("missing", "No whole text has been uploaded. Upload it again.", 0);
    return true;
}

static bool is_stored_run(const qp_run_record *record) {
    const qp_run_record *stored = &qp_run.record;
    return qp_run.is_loaded && stored->identity.text == record->identity.text &&
           stored->identity.settings == record->identity.settings &&
           !((stored->flags ^ record->flags) & QP_CONTINUED);
}

/* From now on the run is the host's, and is protected as such. */
static void adopt(const qp_run_record *record) {
    qp_run_record *stored = &qp_run.record;
    if (!(stored->flags & QP_SELF_STARTED) && stored->checkpoint_every == record->checkpoint_every)
        return;
    stored->flags &= ~(uint32_t)QP_SELF_STARTED;
    stored->checkpoint_every = record->checkpoint_every;
    if (qp_run.is_stored)
        qp_record_amend(stored);
}

static bool may_replace(const order *wanted) {
    if (wanted->replaces != qp_run.record.token || wanted->record.token == erased_token)
        return refuse_stale();
    if (!wanted->overwrite && !qp_run_is_replaceable())
        return qp_refuse("occupied",
                         "The board holds a run that has not been pulled. Pull it first, or use "
                         "--overwrite.",
                         0);
    return qp_memory_has_engine() || qp_accept_text(QP_CORPUS_NO_MEMORY);
}

static bool choose_parent(qp_run_record *record, const qp_source *image) {
    if (!(record->flags & QP_CONTINUED))
        return true;
    bool saved = qp_run.is_loaded && qp_run_has_model() && !qp_run.ledger.best_is_in_ram;
    const float *weights = saved ? qp_training_lend_model() : NULL;
    if (!weights)
        return qp_refuse("no-model", "The board has no saved model to continue from.", 0);
    record->identity.parent = qp_weights_hash(weights);
    return qp_image_extends(image, &qp_run.corpus.alphabet) ||
           qp_refuse("alphabet", "To continue, the new alphabet must begin with the old one.", 0);
}

static bool begin(qp_run_record *record) {
    qp_source image;
    qp_image_open(&image, record->identity.text, record->text_slot);
    bool ready = choose_parent(record, &image) &&
                 qp_accept_text(qp_corpus_load(&qp_run.corpus, &image, record->identity.text));
    qp_source_close(&image);
    if (ready) {
        qp_upload_forget();
        if (qp_run_replace(record))
            return true;
        qp_refuse("storage", "Flash could not take the new run. Erase the board first.", 0);
    }
    /* The old run goes on, with its own text back in memory. */
    if (qp_run.is_loaded && qp_run_load_text() != QP_CORPUS_SOUND)
        qp_run_load();
    return false;
}

void qp_command_start(qp_request *request) {
    order wanted;
    if (!read_order(&wanted, request))
        return;
    bool resumed = false;
    if (wanted.record.token != qp_run.record.token) {
        if (!choose_text(&wanted))
            return;
        resumed = wanted.resume && is_stored_run(&wanted.record);
        if (resumed)
            adopt(&wanted.record);
        else if (!may_replace(&wanted) || !begin(&wanted.record))
            return;
    }
    if (qp_run.state == QP_PAUSED)
        qp_run.state = QP_TRAINING;
    qp_begin_ok();
    qp_put_hash("run", qp_run.record.token);
    qp_put_number("resumed", resumed);
    qp_send();
}

void qp_command_pulled(qp_request *request) {
    uint32_t token = qp_take_hash(request, "run");
    if (!qp_request_sound(request))
        return;
    qp_run_record *record = &qp_run.record;
    if (token != record->token) {
        refuse_stale();
        return;
    }
    bool is_over = qp_run.ledger.stage != QP_STAGE_TRAINING || qp_run.state == QP_FOREIGN;
    if (qp_run_has_record() && is_over && !(record->flags & QP_PULLED)) {
        record->flags |= QP_PULLED;
        if (qp_run.is_stored)
            qp_record_amend(record);
    }
    qp_begin_ok();
    qp_put_number("pulled", !!(record->flags & QP_PULLED));
    qp_send();
}

void qp_command_erase(qp_request *request) {
    uint32_t token = qp_take_hash(request, "run");
    if (!qp_request_sound(request))
        return;
    if (qp_run.record.token && token != qp_run.record.token) {
        refuse_stale();
        return;
    }
    /* A repeat finds nothing to do, and must spare an upload begun since. */
    if (qp_run.record.token || !qp_store_mounted()) {
        erased_token = qp_run.record.token;
        qp_upload_forget();
        if (!qp_run_erase()) {
            qp_refuse("storage", "Flash could not be erased. Flash the firmware again.", 0);
            return;
        }
    }
    qp_begin_ok();
    qp_send();
}
