/* The engine's trainer with a fault: FAULT names its stage, and FAULT_AT the float that it hits. */
#include <stdlib.h>
#include <string.h>

#define qp_trainer_reset sound_reset
#define qp_train_advance sound_advance
#define qp_train_update sound_update
#include "engine/trainer.c"
#include "engine/update.c"
#undef qp_trainer_reset
#undef qp_train_advance
#undef qp_train_update

enum { FAULTY_STEP = 23 };

static bool planted(const char *stage) {
    return strcmp(getenv("FAULT"), stage) == 0;
}

static float *victim(qp_trainer *trainer, qp_region region) {
    return trainer->regions[region] + atoi(getenv("FAULT_AT"));
}

void qp_trainer_reset(qp_trainer *trainer) {
    sound_reset(trainer);
    if (planted("initialisation"))
        *victim(trainer, QP_WEIGHTS) += 0.01f;
}

bool qp_train_advance(qp_trainer *trainer) {
    static bool struck;
    bool done = sound_advance(trainer);
    if (!done || trainer->progress.step + 1 != FAULTY_STEP)
        return done;
    if (planted("forward") || (planted("unrepeatable") && !struck))
        trainer->loss += 0.001f;
    if (planted("backward"))
        *victim(trainer, QP_GRADIENTS) *= 1.000001f; /* too little for the next loss to show */
    struck = true;
    return done;
}

bool qp_train_update(qp_trainer *trainer) {
    bool updated = sound_update(trainer);
    if (planted("update") && trainer->progress.step == FAULTY_STEP - 1)
        *victim(trainer, QP_WEIGHTS) *= 1.000001f;
    return updated;
}
