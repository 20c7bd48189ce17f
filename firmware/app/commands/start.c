/* `start`, `pulled` and `erase`. Each names the run that it means, so a late repeat does no harm.
 */
#include "../readings/node_files.h"
#include "../run/best.h"
#include "../run/lifecycle.h"
#include "commands.h"

typedef enum { BUILTIN, STORED, UPLOAD } text_choice;

typedef struct {
    qp_run_record record;
    uint32_t replaces, parameters;
    text_choice text;
    bool has_model, resume, overwrite;
} order;

static bool refuse_stale(qp_link *link) {
    return qp_refuse(link, "stale", "The board holds another run by now. Ask for its status again.",
                     0);
}

/* The model named, by default the one in use. Its settings are the order's defaults. */
static bool choose_model(qp_app *app, order *wanted, qp_request *request) {
    const qp_run *run = &app->run;
    qp_run_record *record = &wanted->record;
    const qp_input *upload = qp_upload_find(app, QP_MODEL);
    uint32_t hash =
        qp_has_field(request, "model") ? qp_take_hash(request, "model") : run->model_hash;
    qp_input input = {QP_MODEL, hash, run->record.model_slot};
    if (upload && upload->hash == hash && hash != run->model_hash)
        input = *upload;
    else if (!hash || (hash != run->model_hash && !qp_input_is_builtin(input)))
        return false;

    qp_content content;
    qp_model model;
    qp_input_open(&app->store, &content, input);
    bool found = qp_content_read(&content, 0, &model, sizeof model);
    qp_content_close(&content);
    if (!found)
        return false;
    qp_record_init(record, &model);
    record->model_hash = input.hash;
    record->model_slot = input.slot;
    wanted->parameters = model.parameters;
    return true;
}

static bool read_order(qp_app *app, order *wanted, qp_request *request) {
    static const char *const texts[] = {"builtin", "stored", "upload"};
    qp_run_record *record = &wanted->record;
    qp_settings *settings = &record->settings.values;
    *record = (qp_run_record){0};
    wanted->has_model = choose_model(app, wanted, request);
    record->token = qp_take_hash(request, "run");
    wanted->replaces = qp_take_hash(request, "replaces");
    wanted->resume = qp_take_flag(request, "resume");
    wanted->overwrite = qp_take_flag(request, "overwrite");
    wanted->text = (text_choice)qp_take_choice(request, "text", texts, QP_COUNT_OF(texts));
    if (qp_take_flag(request, "continue"))
        record->flags |= QP_CONTINUED;
    if (qp_has_field(request, "weights")) {
        record->flags |= QP_CONTINUED | QP_GIVEN;
        record->version = 4;
        record->identity.parent = qp_take_hash(request, "weights");
    }
    record->checkpoint_every = qp_take_number(request, "checkpoint_every", 0, 0, UINT32_MAX);
    record->samples = qp_take_number(request, "samples", record->samples, 0, QP_MOST_SAMPLES);
    settings->seed = qp_take_number(request, "seed", settings->seed, 0, UINT32_MAX);
    settings->steps = qp_take_number(request, "steps", settings->steps, 1, QP_MOST_STEPS);
    settings->learning_rate = qp_take_float(request, "learning_rate", settings->learning_rate);
    settings->muon_rate = qp_take_float(request, "muon_rate", settings->muon_rate);
    qp_record_hash_settings(record);
    if (!qp_request_valid(request))
        return false;
    return record->token ||
           qp_refuse(request->link, "bad-request", "A run's token cannot be zero.", 0);
}

static bool choose_inputs(qp_app *app, order *wanted) {
    qp_link *link = &app->link;
    const qp_input *upload = qp_upload_find(app, QP_DATA);
    qp_input data = qp_input_of(&app->run.record, QP_DATA);
    if (wanted->text == STORED && !qp_run_has_record(&app->run))
        return qp_refuse(link, "no-run", "The board holds no run whose text could be used.", 0);
    if (wanted->text == UPLOAD && !upload)
        return qp_refuse(link, "missing", "No whole text has been uploaded. Upload it again.", 0);
    if (wanted->text == UPLOAD)
        data = *upload;
    if (wanted->text == BUILTIN)
        data.hash = qp_input_builtin(QP_DATA).hash;
    wanted->record.identity.data = data.hash;
    wanted->record.data_slot = data.slot;
    if (!data.hash)
        return qp_refuse(link, "missing", "This firmware has no text of its own. Upload one.", 0);
    return wanted->has_model ||
           qp_refuse(link, "missing", "The board has no such model. Upload it.", 0);
}

static bool is_stored_run(const qp_run *run, const qp_run_record *record) {
    const qp_run_record *stored = &run->record;
    return run->is_loaded && stored->identity.layout == record->identity.layout &&
           stored->identity.data == record->identity.data &&
           stored->identity.settings == record->identity.settings &&
           !((stored->flags ^ record->flags) & QP_CONTINUED) &&
           (!(record->flags & QP_GIVEN) || stored->identity.parent == record->identity.parent);
}

/* From now on the run is the host's, and is protected as such. */
static void adopt(qp_run *run, const qp_run_record *record) {
    qp_run_record *stored = &run->record;
    if (!(stored->flags & QP_SELF_STARTED) && stored->checkpoint_every == record->checkpoint_every)
        return;
    stored->flags &= ~(uint32_t)QP_SELF_STARTED;
    stored->checkpoint_every = record->checkpoint_every;
    if (run->is_stored)
        qp_record_amend(run->store, stored);
}

static bool may_replace(qp_app *app, const order *wanted) {
    if (wanted->replaces != app->run.record.token || wanted->record.token == app->erased_token)
        return refuse_stale(&app->link);
    if (!wanted->overwrite && !qp_run_is_replaceable(&app->run))
        return qp_refuse(&app->link, "occupied",
                         "The board holds a run that has not been pulled. Pull it first, or use "
                         "--overwrite.",
                         0);
    return true;
}

static qp_problem choose_parent(qp_run *run, qp_run_record *record) {
    bool saved = run->is_loaded && qp_run_has_best(run) && qp_best_save(run);
    const float *weights = saved ? qp_best_weights(run) : NULL;
    if (!weights)
        return qp_problem_of("no-model", "The board has no saved model to continue from.", 0);
    if (record->identity.layout != run->record.identity.layout)
        return qp_problem_of("bad-model", "To continue, the model must keep its tensors' shapes.",
                             0);
    record->identity.parent = qp_weights_hash(run->link, run->model, weights);
    qp_content image;
    qp_input_open(run->store, &image, qp_input_of(record, QP_DATA));
    qp_problem problem = run->task->check_successor(run, &image);
    qp_content_close(&image);
    return problem;
}

static qp_problem check_given(const qp_app *app, const order *wanted) {
    const qp_input *upload = qp_upload_find(app, QP_INIT);
    if (!upload || upload->hash != wanted->record.identity.parent)
        return qp_problem_of("missing", "The board has no such weights. Upload them.", 0);
    uint32_t size = sizeof(qp_weights_header) + wanted->parameters * sizeof(float) + QP_CRC_BYTES;
    if (app->uploads[QP_INIT].size != size)
        return qp_problem_of("bad-weights", "The model needs # weights.", wanted->parameters);
    return QP_NO_PROBLEM;
}

static bool begin(qp_app *app, order *wanted) {
    qp_run_record *record = &wanted->record;
    if (record->flags & QP_CONTINUED &&
        !qp_accept(&app->link, record->flags & QP_GIVEN ? check_given(app, wanted)
                                                        : choose_parent(&app->run, record)))
        return false;
    qp_upload_forget(app);
    return qp_accept(&app->link, qp_run_replace(&app->run, record));
}

void qp_command_start(qp_app *app, qp_request *request) {
    qp_run *run = &app->run;
    qp_link *link = &app->link;
    order wanted;
    if (!read_order(app, &wanted, request))
        return;
    bool resumed = false;
    if (wanted.record.token != run->record.token) {
        if (!choose_inputs(app, &wanted))
            return;
        resumed = wanted.resume && is_stored_run(run, &wanted.record);
        if (resumed)
            adopt(run, &wanted.record);
        else if (!may_replace(app, &wanted) || !begin(app, &wanted))
            return;
    }
    if (run->state == QP_PAUSED)
        run->state = QP_TRAINING;
    qp_begin_ok(link);
    qp_put_hash(link, "run", run->record.token);
    qp_put_number(link, "resumed", resumed);
    qp_send(link);
}

void qp_command_pulled(qp_app *app, qp_request *request) {
    qp_run *run = &app->run;
    qp_link *link = &app->link;
    uint32_t token = qp_take_hash(request, "run");
    uint32_t taught = qp_has_field(request, "taught") ? qp_take_hash(request, "taught") : 0;
    if (!qp_request_valid(request))
        return;
    qp_run_record *record = &run->record;
    if (token != record->token) {
        refuse_stale(link);
        return;
    }
    bool is_over = run->ledger.stage != QP_STAGE_TRAINING || run->state == QP_FOREIGN;
    if (qp_run_has_record(run) && is_over && !(record->flags & QP_PULLED) &&
        taught == qp_node_file_crc(run)) {
        record->flags |= QP_PULLED;
        if (run->is_stored)
            qp_record_amend(&app->store, record);
    }
    qp_begin_ok(link);
    qp_put_number(link, "pulled", !!(record->flags & QP_PULLED));
    qp_send(link);
}

void qp_command_erase(qp_app *app, qp_request *request) {
    qp_run *run = &app->run;
    qp_link *link = &app->link;
    uint32_t token = qp_take_hash(request, "run");
    if (!qp_request_valid(request))
        return;
    if (run->record.token && token != run->record.token) {
        refuse_stale(link);
        return;
    }
    /* A repeat finds nothing to do, and must spare an upload begun since. */
    if (run->record.token || !qp_store_mounted(&app->store)) {
        app->erased_token = run->record.token;
        qp_upload_forget(app);
        if (!qp_run_erase(run)) {
            qp_refuse(link, "storage", "Flash could not be erased. Flash the firmware again.", 0);
            return;
        }
    }
    qp_begin_ok(link);
    qp_send(link);
}
