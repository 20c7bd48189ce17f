/* Running work on both cores, and counting where their time goes. */
#ifndef QP_CORES_H
#define QP_CORES_H

#include <stdint.h>

#define QP_CORE_COUNT 2

/* Half of a section: `part` is 0 or 1. The halves touch no common output, so they may run at once,
 * or in either order on one core, and give the same bits. */
typedef void (*qp_job)(void *context, int part);

typedef enum {
    QP_COST_BATCHES,
    QP_COST_EMBEDDING,
    QP_COST_NORM,
    QP_COST_CONVOLUTION,
    QP_COST_LINEAR_FORWARD,
    QP_COST_LINEAR_INPUTS,
    QP_COST_LINEAR_WEIGHTS,
    QP_COST_ROTARY,
    QP_COST_ATTENTION,
    QP_COST_RELU,
    QP_COST_RESIDUAL,
    QP_COST_HEAD,
    QP_COST_CROSS_ENTROPY,
    QP_COST_GRADIENT_NORM,
    QP_COST_ELEMENTWISE_UPDATE,
    QP_COST_MUON,
    QP_COST_COUNT,
    QP_COST_NOTHING = QP_COST_COUNT
} qp_cost;

extern const char *const qp_cost_names[QP_COST_COUNT];

/* What belongs to one half of every section. */
typedef struct {
    float *staging; /* fast memory for matrix panels, or NULL */
    int staging_floats;

    /* Set `clock` to profile: its ticks are added to `spent`. It may wrap, and is only compared
     * with itself on one core. */
    uint32_t (*clock)(void);
    uint64_t spent[QP_COST_COUNT];
    uint32_t since;
    qp_cost doing;
} qp_core;

/* Zero this, then set `run`. */
typedef struct {
    /* Calls job(context, 0) and job(context, 1), and returns when both have. NULL: in turn. */
    void (*run)(qp_job job, void *context);
    qp_core core[QP_CORE_COUNT];
    uint32_t sections; /* how many have been run */
} qp_cores;

void qp_cores_run(qp_cores *cores, qp_job job, void *context);

/* Ends the core's current entry in the profile and begins one for `cost`. */
void qp_core_switch(qp_core *core, qp_cost cost);

static inline void qp_account(qp_core *core, qp_cost cost) {
    if (core->clock)
        qp_core_switch(core, cost);
}

/* One part's share of `total` things: an even number of them when `total` is a multiple of 4. */
typedef struct {
    int first, count;
} qp_share;

static inline qp_share qp_half(int total, int part) {
    int half = (total + 1) >> 1;
    return (qp_share){part ? half : 0, part ? total - half : half};
}

#endif
