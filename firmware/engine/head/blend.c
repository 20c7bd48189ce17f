/* A head for text: the softmax, mixed with what followed the same context in the training text.
 * A gate weighs the experts from the trunk's row and from how much each has seen. */
#include "../profile.h"
#include "../random.h"
#include "head.h"

/* The network's own loss counts this much too, or it would only learn where the counts fail. */
#define OWN_LOSS 0.25f

/* With longer contexts a sample would recite the training text. */
#define SAMPLED_ORDERS 5
/* A sample leaves out symbols below this share of the likeliest's probability. That tail is the
 * mixture's insurance against the unseen, and what is drawn from it is mostly misspelt. */
#define SAMPLED_FLOOR 0.025f

#define E QP_EXPERT_COUNT
#define F QP_GATE_FEATURES

/* A row's outputs are its logits, which become q and then dlogits, and then these. */
enum { U, DU = U, W = U + E, R = W + E, FEATURES = R + E, GATE_FLOATS = FEATURES + F };

static int stride(const qp_pass *pass) {
    return pass->model->symbols + GATE_FLOATS;
}

static qp_head_sizes sizes(const qp_model *model) {
    return (qp_head_sizes){sizeof(qp_evidence), model->symbols + GATE_FLOATS,
                           qp_softmax_head.sizes(model).sums};
}

static void make_up(const qp_model *model, void *targets) {
    for (uint32_t t = 0; t < (uint32_t)model->context; t++) {
        qp_evidence *row = (qp_evidence *)targets + t;
        *row = (qp_evidence){.symbol = qp_random(0, t + 1) % (uint32_t)model->symbols};
        for (uint32_t k = 0; k < QP_ORDER_COUNT; k++) {
            uint32_t total = qp_random(t, k) % 8;
            row->tallies[k] = (qp_tally){total / 3, total, (total + 1) / 2};
        }
    }
}

/* A tied table is handled as softmax.c does it. */
static const float *table(const qp_pass *pass) {
    return pass->model->tied_head ? pass->w.embedding : pass->w.head;
}

static float *dtable(const qp_pass *pass) {
    return pass->model->tied_head ? pass->at.head_sums : pass->dw.head;
}

static void join_tied_sums(const void *context, qp_core *core) {
    qp_softmax_head.finish_gradients(context, core);
}

static void outputs_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int D = pass->model->width, V = pass->model->symbols, S = stride(pass);
    const float *a = pass->at.final.a + rows.first * D;
    float *logits = pass->at.outputs + rows.first * S, *u = logits + V + U;
    QP_CHARGE(HEAD);
    qp_matmul_nt(core, QP_SET, logits, S, a, D, table(pass), D, rows.count, V, D);
    qp_matmul_nn(core, QP_SET, u, S, a, D, pass->w.gate, E, rows.count, E, D);
}

static void loss_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int V = pass->model->symbols, S = stride(pass);
    const qp_evidence *evidence = (const qp_evidence *)pass->at.targets + rows.first;
    float *logits = pass->at.outputs + rows.first * S, *gate = logits + V;
    float *losses = pass->at.losses + rows.first;

    QP_CHARGE(HEAD);
    for (int row = 0; row < rows.count; row++)
        qp_gate_features(gate + row * S + FEATURES, evidence[row].tallies);
    qp_matmul_nn(core, QP_ADD, gate + U, S, gate + FEATURES, S, pass->w.gate_counts, E, rows.count,
                 E, F);
    for (int row = 0; row < rows.count; row++, logits += S, gate += S) {
        qp_symbol target = (qp_symbol)evidence[row].symbol;
        float network_loss, *q = logits;
        qp_cross_entropy_forward(&network_loss, q, logits, &target, 1, V);
        losses[row] =
            qp_mixture_forward(gate + W, gate + R, gate + U, evidence[row].tallies, network_loss);
    }
}

static void blend_loss_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    qp_share rows = qp_output_rows(pass, core);
    int V = pass->model->symbols;
    for (int row = rows.first; row < rows.first + rows.count; row++) {
        qp_symbol target = (qp_symbol)((const qp_evidence *)pass->at.targets)[row].symbol;
        float *q = pass->at.outputs + row * stride(pass), *dlogits = q, *gate = q + V;
        float dnetwork_loss;
        qp_mixture_backward(gate + DU, &dnetwork_loss, gate + W, gate + R, pass->loss_scale);
        dnetwork_loss += OWN_LOSS * pass->loss_scale;
        qp_cross_entropy_backward(dlogits, q, &target, dnetwork_loss, 1, V);
    }
}

static void blend_outputs_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    int D = pass->model->width, V = pass->model->symbols, S = stride(pass), rows = pass->rows;
    const float *a = pass->at.final.a, *dlogits = pass->at.outputs;
    const float *du = dlogits + V + DU, *f = dlogits + V + FEATURES;
    QP_CHARGE(HEAD);
    if (core->part == QP_INPUT_GRADIENT) {
        /* da = dlogits table + du gate^T */
        qp_matmul_nn(core, QP_SET, pass->at.da, D, dlogits, S, table(pass), D, rows, D, V);
        qp_matmul_nt(core, QP_ADD, pass->at.da, D, du, S, pass->w.gate, E, rows, D, E);
    } else {
        /* dtable += dlogits^T a,  dgate += a^T du,  dgate_counts += f^T du */
        qp_matmul_tn(core, QP_ADD, dtable(pass), D, dlogits, S, a, D, V, D, rows);
        qp_matmul_tn(core, QP_ADD, pass->dw.gate, E, a, D, du, S, D, E, rows);
        qp_matmul_tn(core, QP_ADD, pass->dw.gate_counts, E, f, S, du, S, F, E, rows);
    }
}

static void blend_head_backward(const qp_pass *pass) {
    qp_run_stage(pass->cores, blend_loss_backward, pass);
    qp_run_stage(pass->cores, blend_outputs_backward, pass);
}

const qp_head qp_blend_head = {.input = &qp_symbols_input,
                               .sizes = sizes,
                               .make_up = make_up,
                               .forward = outputs_forward,
                               .loss = loss_forward,
                               .backward = blend_head_backward,
                               .finish_gradients = join_tied_sums};

void qp_blend_probabilities(float *outputs, const qp_model *model, const float *weights,
                            qp_counts *counts, int orders) {
    int V = model->symbols;
    const float *gate_counts = qp_tensors_of(model, (float *)weights).gate_counts;
    float *p = outputs, *u = p + V + U, *w = p + V + W, *f = p + V + FEATURES;
    qp_tally tallies[QP_ORDER_COUNT] = {0};
    for (int k = 0; k < orders; k++)
        tallies[k] = qp_counts_follow(counts, k, NULL, 0.0f);
    qp_gate_features(f, tallies);
    for (int i = 0; i < F * E; i++)
        u[i % E] = qp_fma(f[i / E], gate_counts[i], u[i % E]);
    qp_gate_forward(w, u, tallies);

    float largest = qp_max(outputs, V);
    for (int i = 0; i < V; i++)
        p[i] = qp_exp(outputs[i] - largest);
    qp_scale(p, p, w[QP_ORDER_COUNT] * qp_reciprocal(qp_sum(p, V)), V);
    for (int k = 0; k < orders; k++)
        if (tallies[k].total)
            qp_counts_follow(counts, k, p, w[k] * qp_reciprocal((float)(int32_t)tallies[k].total));
}

void qp_blend_logits(float *outputs, const qp_model *model, const float *weights,
                     qp_counts *counts) {
    qp_blend_probabilities(outputs, model, weights, counts, SAMPLED_ORDERS);
    float least = SAMPLED_FLOOR * qp_max(outputs, model->symbols);
    for (int i = 0; i < model->symbols; i++)
        outputs[i] = qp_log(outputs[i] < least ? QP_TINY : outputs[i]);
}
