/* The engine as a shared library, with no application or protocol: qapla/engine/host.py calls it.
 */
#include "../../engine/engine.h"
#include "cores.h"

#include <stdlib.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT
#endif

#define ALIGNMENT 64

typedef struct {
    qp_trainer trainer;
    qp_cores cores;
    qp_sampler sampler;
    qp_text train, extra;
    void *allocations[QP_REGION_COUNT];
} engine;

static bool pack(qp_text *text, const qp_symbol *symbols, uint32_t length) {
    void *memory = length ? malloc(qp_text_bytes(&qp_exported_model, length)) : NULL;
    if (length && !memory)
        return false;
    qp_text_init(text, &qp_exported_model, memory, length);
    for (uint32_t i = 0; i < length; i++)
        qp_text_append(text, symbols[i]);
    return true;
}

EXPORT void qapla_close(engine *self) {
    for (int region = 0; region < QP_REGION_COUNT; region++)
        free(self->allocations[region]);
    free(self->train.lines_before);
    free(self->extra.lines_before);
    free(self);
}

/* Returns NULL when memory is short. */
EXPORT engine *qapla_open(int threads, const qp_symbol *train, uint32_t train_length,
                          const qp_symbol *extra, uint32_t extra_length, int separator) {
    engine *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    const qp_model *model = &qp_exported_model;
    bool complete =
        pack(&self->train, train, train_length) && pack(&self->extra, extra, extra_length);
    for (int region = 0; region < QP_REGION_COUNT && complete; region++) {
        char *memory = calloc(1, model->regions[region].floats * sizeof(float) + ALIGNMENT);
        self->allocations[region] = memory;
        complete = memory;
        if (memory)
            self->trainer.regions[region] = (void *)(memory + -(uintptr_t)memory % ALIGNMENT);
    }
    if (!complete) {
        qapla_close(self);
        return NULL;
    }
    qp_host_cores_init(&self->cores, model, threads);
    self->trainer.model = model;
    self->trainer.cores = &self->cores;
    self->trainer.sources = (qp_sources){&self->train, &self->extra, (qp_symbol)separator};
    qp_trainer_attach(&self->trainer);
    return self;
}

EXPORT void qapla_reset(engine *self, uint32_t seed, uint32_t steps, float learning_rate,
                        float muon_rate) {
    self->trainer.settings = (qp_settings){seed, steps, learning_rate, muon_rate};
    qp_trainer_reset(&self->trainer);
}

EXPORT void qapla_restart(engine *self) {
    qp_trainer_restart(&self->trainer);
}

EXPORT float *qapla_region(engine *self, int region) {
    return self->trainer.regions[region];
}

EXPORT float qapla_find_gradients(engine *self) {
    while (!qp_train_advance(&self->trainer)) {
    }
    return self->trainer.loss;
}

EXPORT bool qapla_update(engine *self) {
    return qp_train_update(&self->trainer);
}

/* Returns a negative number when memory is short. */
EXPORT float qapla_score(engine *self, const float *weights, const qp_symbol *symbols,
                         uint32_t length) {
    qp_text text;
    qp_score score;
    if (!pack(&text, symbols, length))
        return -1.0f;
    qp_score_begin(&score, &text, weights);
    while (!qp_score_advance(&score, &self->trainer)) {
    }
    free(text.lines_before);
    return qp_score_bits(&score);
}

EXPORT void qapla_sample_begin(engine *self, const float *weights, uint32_t seed, float temperature,
                               int choices, const qp_symbol *prompt, uint32_t length) {
    qp_sample_begin(&self->sampler, &self->trainer, weights, seed, temperature, choices);
    for (uint32_t i = 0; i < length; i++)
        qp_sample_feed(&self->sampler, &self->trainer, prompt[i]);
}

EXPORT int qapla_sample_next(engine *self) {
    return qp_sample_next(&self->sampler, &self->trainer);
}

EXPORT uint32_t qapla_known_answer(engine *self) {
    return qp_known_answer(&self->trainer);
}

EXPORT uint32_t qapla_sections(engine *self) {
    return self->cores.sections;
}

static uint32_t profile_clock(void) {
    return (uint32_t)qp_host_nanoseconds();
}

EXPORT void qapla_start_profile(engine *self) {
    for (int part = 0; part < QP_CORE_COUNT; part++)
        self->cores.core[part].clock = profile_clock;
}

/* NULL past the last. */
EXPORT const char *qapla_cost_name(int cost) {
    return cost < QP_COST_COUNT ? qp_cost_names[cost] : NULL;
}

EXPORT uint64_t qapla_cost_nanoseconds(engine *self, int cost) {
    return self->cores.core[0].spent[cost] + self->cores.core[1].spent[cost];
}
