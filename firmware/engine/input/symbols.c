/* The input for text: each row is the sum of a symbol's look-ups. */
#include "../profile.h"
#include "../random.h"
#include "input.h"

static int row_bytes(const qp_model *model) {
    (void)model;
    return sizeof(qp_symbol);
}

static void make_up(const qp_model *model, void *inputs) {
    for (int t = 0; t < model->context; t++)
        ((qp_symbol *)inputs)[t] =
            (qp_symbol)(qp_random(0, (uint32_t)t) % (uint32_t)model->symbols);
}

static void symbols_forward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    const qp_model *model = pass->model;
    qp_share rows = qp_half_from(pass->first_row, pass->rows, core);
    int D = model->width, T = pass->length;
    const qp_symbol *symbols = pass->at.inputs;
    float *x = pass->at.x;

    qp_embedding_forward(x + rows.first * D, pass->w.embedding, symbols + rows.first, rows.count,
                         D);
    if (pass->w.position)
        qp_position_forward(x, pass->w.position, rows.first, rows.count, T, D);
    if (pass->w.bigram)
        qp_bigram_forward(x, pass->w.bigram, symbols, rows.first, rows.count, T, D, model->symbols,
                          model->bigram_rows);
}

/* One core takes the embedding, and the other the remaining tables. */
static void symbols_backward(const void *context, qp_core *core) {
    const qp_pass *pass = context;
    const qp_model *model = pass->model;
    const qp_symbol *symbols = pass->at.inputs;
    const float *dx = pass->at.dx;
    int D = model->width, T = pass->length;

    if (core->part == 0) {
        qp_embedding_backward(pass->dw.embedding, dx, symbols, pass->rows, D);
        return;
    }
    if (pass->dw.position)
        qp_position_backward(pass->dw.position, dx, pass->rows, T, D);
    if (pass->dw.bigram)
        qp_bigram_backward(pass->dw.bigram, dx, symbols, pass->rows, T, D, model->symbols,
                           model->bigram_rows);
}

const qp_input qp_symbols_input = {row_bytes, make_up, symbols_forward, symbols_backward};
