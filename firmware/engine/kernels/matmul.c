/* Chooses the kernel, and brings matrices that live in PSRAM to it in panels. */
#include "matmul.h"

#include "product.h"
#include "rows.h"

#include <stddef.h>

#ifdef __XTENSA__
_Static_assert(offsetof(qp_product, c_row) == 12 && offsetof(qp_product, add) == 44,
               "matmul_xtensa.S relies on these offsets");
#endif

/* Near the square root of a staging area: a deeper panel rereads A more often, a wider one C. */
#define PANEL_DEPTH 160

static void (*kernel)(const qp_product *) = qp_product_fast;

void qp_matmul_use_naive(bool naive) {
    kernel = naive ? qp_product_naive : qp_product_fast;
}

static int least(int a, int b) {
    return a < b ? a : b;
}

/* Copies the panel's part of B to `staging`, and points the panel there. */
static void stage(qp_product *panel, float *staging) {
    bool transposed = panel->b_column != 1;
    int32_t *stride = transposed ? &panel->b_column : &panel->b_depth;
    int lines = transposed ? panel->n : panel->k, length = transposed ? panel->k : panel->n;
    for (int line = 0; line < lines; line++)
        qp_copy(staging + line * length, panel->b + line * *stride, length);
    panel->b = staging;
    *stride = length;
}

/* Every row of A meets all of B, so B is what must not be fetched again and again. A panel of it
 * crosses the bus once, and A and C stream past through the cache. */
static void multiply_in_panels(const qp_core *core, const qp_product *whole) {
    int depth = least(whole->k, PANEL_DEPTH);
    int columns = core->staging_floats / depth;
    columns &= columns >= 32 ? ~31 : ~3;
    for (int j = 0; j < whole->n; j += columns) {
        for (int p = 0; p < whole->k; p += depth) {
            qp_product panel = *whole;
            panel.c += j;
            panel.a += p * whole->a_depth;
            panel.b += p * whole->b_depth + j * whole->b_column;
            panel.n = least(columns, whole->n - j);
            panel.k = least(depth, whole->k - p);
            panel.add |= p > 0;
            stage(&panel, core->staging);
            kernel(&panel);
        }
    }
}

static void multiply(const qp_core *core, const qp_product *product) {
    if (core->staging && core->staging_floats >= 4 * PANEL_DEPTH && product->k % 4 == 0)
        multiply_in_panels(core, product);
    else
        kernel(product);
}

void qp_matmul_nn(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k) {
    multiply(core,
             &(qp_product){c, a, b, c_stride, a_stride, 1, b_stride, 1, m, n, k, mode == QP_ADD});
}

void qp_matmul_nt(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k) {
    multiply(core,
             &(qp_product){c, a, b, c_stride, a_stride, 1, 1, b_stride, m, n, k, mode == QP_ADD});
}

void qp_matmul_tn(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k) {
    multiply(core,
             &(qp_product){c, a, b, c_stride, 1, a_stride, b_stride, 1, m, n, k, mode == QP_ADD});
}
