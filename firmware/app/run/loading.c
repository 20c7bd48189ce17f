#include "loading.h"

static qp_problem refuse_model(const char *why) {
    return (qp_problem){
        "bad-model",
        "The model is refused: $. Export it again with this firmware's version of qapla.", 0, why};
}

static qp_problem damaged(qp_input_kind kind) {
    if (kind == QP_INIT)
        return qp_problem_of("bad-weights", "The weights are damaged. Send them again.", 0);
    return kind == QP_MODEL
               ? refuse_model("it is damaged")
               : qp_problem_of("bad-text", "The data's image is damaged. Send it again.", 0);
}

/* `room` has the content's size. */
static qp_problem read_model(qp_model *room, const qp_content *content) {
    if (content->size < sizeof *room || !qp_content_read(content, 0, room, content->size))
        return damaged(QP_MODEL);
    const char *why;
    if (qp_model_check(room, qp_least(room->size, content->size), &why) != QP_OK)
        return refuse_model(why);
    return room->size < content->size ? QP_NO_PROBLEM : refuse_model("no recipe follows it");
}

static const qp_task *find_task(const qp_run *run, const qp_content *image, uint32_t hash) {
    qp_image_start start;
    if (!qp_content_read(image, 0, &start, sizeof start) || start.size != image->size ||
        start.hash != hash)
        return NULL;
    const qp_task *const *task = run->tasks;
    while (*task && (*task)->magic != start.magic)
        task++;
    return *task;
}

qp_problem qp_check_input(const qp_run *run, qp_input input) {
    qp_content content;
    qp_input_open(run->store, &content, input);
    qp_weights_header header;
    bool intact = qp_input_intact(&content, input);
    if (input.kind == QP_DATA)
        intact = intact && find_task(run, &content, input.hash);
    else if (input.kind == QP_MODEL)
        intact = intact && content.size >= sizeof(qp_model);
    else
        intact =
            intact && qp_store_inspect(run->store, QP_INIT_FILE, QP_MAGIC_WEIGHTS,
                                       QP_WEIGHTS_FORMAT, &header, sizeof header) == QP_FOUND_OURS;
    qp_problem problem = intact ? QP_NO_PROBLEM : damaged(input.kind);
    /* With no RAM to spare for a second descriptor, the verdict waits for qp_load_model. */
    qp_model *room =
        intact && input.kind == QP_MODEL ? qp_port_allocate(QP_RAM_INTERNAL, content.size) : NULL;
    if (room) {
        problem = read_model(room, &content);
        qp_port_release(room);
    }
    qp_content_close(&content);
    return problem;
}

static qp_problem open_engine(qp_run *run) {
    float *regions[QP_REGION_COUNT] = {0};
    for (qp_region region = 0; region < QP_REGION_COUNT; region++) {
        uint32_t bytes = qp_region_bytes(run->model, QP_FOR_TRAINING, region);
        bool slow = run->model->slow_regions >> region & 1;
        if (bytes)
            regions[region] =
                qp_memory_take(&run->memory, slow ? QP_RAM_EXTERNAL : QP_RAM_INTERNAL, bytes);
    }
    uint32_t missing_bytes = run->memory.missing_bytes;
    if (missing_bytes) {
        qp_memory_release(&run->memory, 1);
        run->memory.missing_bytes = missing_bytes;
        return qp_memory_shortage(&run->memory);
    }
    qp_open_regions(&run->engine, run->model, QP_FOR_TRAINING, regions);
    run->engine.cores.run = qp_port_runner(run->model);
    run->engine_blocks = run->memory.count;
    return QP_NO_PROBLEM;
}

static qp_problem take_model(qp_run *run, const qp_content *content, qp_input input) {
    if (!qp_input_intact(content, input))
        return damaged(QP_MODEL);
    qp_model *room = qp_memory_take(&run->memory, QP_RAM_INTERNAL, content->size);
    qp_problem problem = room ? read_model(room, content) : qp_memory_shortage(&run->memory);
    if (problem.code)
        return problem;
    run->model = room;
    run->model_hash = input.hash;
    run->recipe = (qp_piece){(const char *)room + room->size, content->size - room->size};
    return open_engine(run);
}

static void count_loading(qp_run *run, const qp_instructions *before) {
    qp_instructions now;
    qp_port_instructions(&now);
    run->loading.all += now.all - before->all;
    run->loading.busier_core += now.busier_core - before->busier_core;
}

qp_problem qp_load_model(qp_run *run, qp_input input) {
    if (run->engine_blocks && run->model_hash == input.hash)
        return QP_NO_PROBLEM;
    qp_instructions before;
    qp_port_instructions(&before);
    qp_memory_release(&run->memory, 0);
    run->model = NULL;
    run->task = NULL;
    run->model_hash = run->engine_blocks = 0;
    run->recipe = (qp_piece){0};
    run->engine = (qp_engine){0};
    run->loading = (qp_instructions){0};

    qp_content content;
    qp_input_open(run->store, &content, input);
    qp_problem problem = take_model(run, &content, input);
    qp_content_close(&content);
    run->selftest = qp_test(&run->engine);
    count_loading(run, &before);
    qp_keep_alive(run->link);
    return problem;
}

qp_problem qp_load_data(qp_run *run, qp_input input) {
    if (run->task && run->data_hash == input.hash)
        return QP_NO_PROBLEM;
    qp_instructions before;
    qp_port_instructions(&before);
    qp_memory_release(&run->memory, run->engine_blocks);
    run->is_live = false;

    qp_content image;
    qp_input_open(run->store, &image, input);
    const qp_task *task =
        qp_input_intact(&image, input) ? find_task(run, &image, input.hash) : NULL;
    qp_problem problem = task ? task->load(run, &image) : damaged(QP_DATA);
    qp_content_close(&image);
    run->task = problem.code ? NULL : task;
    run->data_hash = input.hash;
    run->engine.source = run->sources[QP_TRAIN];
    if (run->task)
        qp_memory_take_spare(&run->memory,
                             qp_region_bytes(run->model, QP_FOR_TRAINING, QP_WEIGHTS));
    count_loading(run, &before);
    return problem;
}
