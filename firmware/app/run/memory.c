#include "memory.h"

#include "../port.h"

static struct {
    uint32_t engine_bytes, text_bytes, missing_bytes, displaced_bytes;
    void *text;
} memory;

static void *allocate_region(const qp_region_plan *plan) {
    uint32_t bytes = plan->floats * sizeof(float);
    void *region = qp_port_allocate(plan->internal ? QP_RAM_INTERNAL : QP_RAM_EXTERNAL, bytes);
    if (!region) {
        region = qp_port_allocate(plan->internal ? QP_RAM_EXTERNAL : QP_RAM_INTERNAL, bytes);
        if (region && plan->internal)
            memory.displaced_bytes += bytes;
    }
    if (region)
        memory.engine_bytes += bytes;
    else
        memory.missing_bytes += bytes;
    return region;
}

bool qp_memory_start(qp_trainer *trainer) {
    trainer->model = &qp_exported_model;
    trainer->cores = qp_port_cores();
    for (int region = 0; region < QP_REGION_COUNT; region++) {
        const qp_region_plan *plan = &trainer->model->regions[region];
        if (plan->floats)
            trainer->regions[region] = allocate_region(plan);
    }
    if (!memory.missing_bytes) {
        qp_trainer_attach(trainer);
        return true;
    }
    for (int region = QP_REGION_COUNT - 1; region >= 0; region--) {
        if (trainer->regions[region])
            qp_port_release(trainer->regions[region]);
        trainer->regions[region] = NULL;
    }
    memory.engine_bytes = memory.displaced_bytes = 0;
    return false;
}

bool qp_memory_has_engine(void) {
    return memory.engine_bytes != 0;
}

void *qp_memory_for_text(uint32_t bytes) {
    if (memory.text)
        qp_port_release(memory.text);
    /* A step reads only a few hundred symbols, so the text loses nothing in PSRAM. */
    memory.text = qp_port_allocate(QP_RAM_EXTERNAL, bytes);
    if (!memory.text)
        memory.text = qp_port_allocate(QP_RAM_INTERNAL, bytes);
    memory.text_bytes = memory.text ? bytes : 0;
    memory.missing_bytes = memory.text ? 0 : bytes;
    return memory.text;
}

uint32_t qp_memory_bytes(void) {
    return memory.engine_bytes + memory.text_bytes + QP_APP_BYTES;
}

uint32_t qp_memory_missing_bytes(void) {
    return memory.missing_bytes;
}

uint32_t qp_memory_displaced_bytes(void) {
    return memory.displaced_bytes;
}
