#include "node_files.h"

static const char *const files[] = {[QP_KNOWLEDGE] = QP_NODE_FILE, [QP_PROGRESS] = QP_WATCH_FILE};

void qp_node_file_save(qp_node *node, qp_run *run, qp_node_part part) {
    qp_content content = {.link = run->link};
    uint32_t size;
    const void *bytes = qp_node_save(node, part, &size);
    qp_content_add(&content, bytes, size);
    if (run->is_stored)
        qp_store_save(run->store, files[part], &content);
}

/* The mark goes first, so that no power cut leaves it on a run that no host has all of. */
void qp_save_teaching(qp_learner *learner, qp_run *run) {
    if (run->record.flags & QP_PULLED) {
        run->record.flags &= ~(uint32_t)QP_PULLED;
        qp_record_amend(run->store, &run->record);
    }
    qp_node_file_save(&learner->node, run, QP_KNOWLEDGE);
    learner->has_lost_teaching = false;
}

bool qp_node_file_load(qp_node *node, qp_run *run, qp_node_part part) {
    qp_content file;
    uint32_t size;
    if (!run->is_stored || !qp_store_has(run->store, files[part]))
        return true;
    void *own = (void *)(uintptr_t)qp_node_save(node, part, &size);
    qp_store_open(run->store, &file, files[part], size);
    bool is_read = qp_content_read(&file, 0, own, size);
    qp_content_close(&file);
    return is_read && qp_node_load(node, own, size) == QP_OK;
}

uint32_t qp_node_file_crc(const qp_run *run) {
    qp_content file;
    qp_image_start start;
    qp_store_open(run->store, &file, QP_NODE_FILE, sizeof start);
    bool is_read = qp_content_read(&file, 0, &start, sizeof start);
    qp_content_close(&file);
    return is_read ? start.hash : 0;
}
