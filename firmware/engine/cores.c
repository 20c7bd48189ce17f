#include "cores.h"

const char *const qp_cost_names[QP_COST_COUNT] = {
    [QP_COST_BATCHES] = "batches",
    [QP_COST_EMBEDDING] = "embedding",
    [QP_COST_NORM] = "norm",
    [QP_COST_CONVOLUTION] = "convolution",
    [QP_COST_LINEAR_FORWARD] = "linear_forward",
    [QP_COST_LINEAR_INPUTS] = "linear_dx",
    [QP_COST_LINEAR_WEIGHTS] = "linear_dw",
    [QP_COST_ROTARY] = "rotary",
    [QP_COST_ATTENTION] = "attention",
    [QP_COST_RELU] = "relu",
    [QP_COST_RESIDUAL] = "residual_dropout",
    [QP_COST_HEAD] = "head",
    [QP_COST_CROSS_ENTROPY] = "cross_entropy",
    [QP_COST_GRADIENT_NORM] = "zero_and_clip",
    [QP_COST_ELEMENTWISE_UPDATE] = "sgd_adamw_average",
    [QP_COST_MUON] = "muon",
};

void qp_cores_run(qp_cores *cores, qp_job job, void *context) {
    cores->sections++;
    if (cores->run) {
        cores->run(job, context);
    } else {
        job(context, 0);
        job(context, 1);
    }
}

void qp_core_switch(qp_core *core, qp_cost cost) {
    uint32_t now = core->clock();
    if (core->doing != QP_COST_NOTHING)
        core->spent[core->doing] += now - core->since;
    core->since = now;
    core->doing = cost;
}
