/* The engine's trainer with a fault: FAULT names its stage, and FAULT_AT the float that it hits. */
#include <stdlib.h>
#include <string.h>

#define qp_reset real_reset
#define qp_advance real_advance
#define qp_update real_update
#include "engine/trainer.c"
#include "engine/update.c"
#undef qp_reset
#undef qp_advance
#undef qp_update

enum { FAULTY_STEP = 23 };

static bool planted(const char *stage) {
    return strcmp(getenv("FAULT"), stage) == 0;
}

static float *victim(qp_engine *engine, qp_region region) {
    return engine->regions[region] + atoi(getenv("FAULT_AT"));
}

void qp_reset(qp_engine *engine) {
    real_reset(engine);
    if (planted("initialisation"))
        *victim(engine, QP_WEIGHTS) += 0.01f;
}

bool qp_advance(qp_engine *engine) {
    static bool struck;
    bool done = real_advance(engine);
    if (!done || engine->progress.step + 1 != FAULTY_STEP)
        return done;
    if (planted("forward") || (planted("unrepeatable") && !struck))
        engine->loss += 0.001f;
    if (planted("backward"))
        *victim(engine, QP_GRADIENTS) *= 1.000001f; /* too little for the next loss to show */
    struck = true;
    return done;
}

qp_error qp_update(qp_engine *engine) {
    qp_error error = real_update(engine);
    if (planted("update") && engine->progress.step == FAULTY_STEP - 1)
        *victim(engine, QP_WEIGHTS) *= 1.000001f;
    return error;
}
