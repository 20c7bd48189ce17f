#include "pass.h"

typedef struct {
    const qp_pass *pass;
    qp_stage stage;
} section;

static void run_part(void *context, int part) {
    const section *both = context;
    qp_core *core = &both->pass->cores->core[part];
    both->stage(both->pass, core, part);
    qp_account(core, QP_COST_NOTHING);
}

void qp_run_stage(const qp_pass *pass, qp_stage stage) {
    qp_cores_run(pass->cores, run_part, &(section){pass, stage});
}
