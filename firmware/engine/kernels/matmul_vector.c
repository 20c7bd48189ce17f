/* The host's kernel. Lanes hold neighbouring entries of a row of C, never parts of one sum, so the
 * vector's width changes no bit. */
#include "product.h"

#ifndef QP_XTENSA_FPU
#include "vector.h"

#define STRIP (2 * QP_LANES)
enum { PACKED_DEPTH = sizeof(void *) > 4 ? 160 : 32 }; /* a microcontroller's stack is small */

/* C's tile from row i: `rows` by `vectors` registers, the last holding `tail` columns. The counts
 * are constants wherever this is inlined, so the sums never leave the registers. */
QP_INLINE void tile(const qp_product *strip, int i, int rows, int vectors, int tail) {
    const long a_row = strip->a_row, a_depth = strip->a_depth, c_row = strip->c_row;
    const float *a = strip->a + i * a_row, *b = strip->b;
    float *c = strip->c + i * c_row;
    const int count[2] = {vectors == 1 ? tail : QP_LANES, tail};
    qp_vector sum[QP_TILE_ROWS][2], b_lanes[2];

#define EACH_REGISTER                                                                              \
    _Pragma("GCC unroll 8") for (int r = 0; r < rows; r++)                                         \
        _Pragma("GCC unroll 2") for (int v = 0; v < vectors; v++)

    EACH_REGISTER sum[r][v] =
        strip->add ? qp_load(c + r * c_row + v * QP_LANES, count[v]) : (qp_vector){0};
    for (int p = strip->k; p > 0; p--, a += a_depth, b += strip->b_depth) {
        for (int v = 0; v < vectors; v++)
            b_lanes[v] = qp_load(b + v * QP_LANES, count[v]);
        EACH_REGISTER sum[r][v] = qp_lanes_fma(a[r * a_row], b_lanes[v], sum[r][v]);
    }
    EACH_REGISTER qp_store(c + r * c_row + v * QP_LANES, sum[r][v], count[v]);
}

QP_INLINE void tiles(const qp_product *strip, int vectors, int tail) {
    int i = 0;
    for (; i + QP_TILE_ROWS <= strip->m; i += QP_TILE_ROWS)
        tile(strip, i, QP_TILE_ROWS, vectors, tail);
    for (; i + 2 <= strip->m; i += 2)
        tile(strip, i, 2, vectors, tail);
    if (i < strip->m)
        tile(strip, i, 1, vectors, tail);
}

/* At most STRIP columns, side by side in B. */
static void multiply_strip(const qp_product *strip) {
    if (strip->n == STRIP)
        tiles(strip, 2, QP_LANES);
    else if (strip->n > QP_LANES)
        tiles(strip, 2, strip->n - QP_LANES);
    else
        tiles(strip, 1, strip->n);
}

/* packed[p][j] = b[j][p] */
static void transpose(float (*packed)[STRIP], const float *b, long stride, int n, int k) {
    for (int j = 0; j < n; j += 4) {
        const float *from = b + j * stride;
        int p = 0;
        for (; p + 4 <= k; p += 4) {
            qp_quad row[4];
            for (int r = 0; r < 4; r++)
                row[r] = *(const qp_quad *)(from + r * stride + p);
            qp_quad low01 = QP_SHUFFLE(row[0], row[1], 0, 4, 1, 5);
            qp_quad high01 = QP_SHUFFLE(row[0], row[1], 2, 6, 3, 7);
            qp_quad low23 = QP_SHUFFLE(row[2], row[3], 0, 4, 1, 5);
            qp_quad high23 = QP_SHUFFLE(row[2], row[3], 2, 6, 3, 7);
            *(qp_quad *)&packed[p][j] = QP_SHUFFLE(low01, low23, 0, 1, 4, 5);
            *(qp_quad *)&packed[p + 1][j] = QP_SHUFFLE(low01, low23, 2, 3, 6, 7);
            *(qp_quad *)&packed[p + 2][j] = QP_SHUFFLE(high01, high23, 0, 1, 4, 5);
            *(qp_quad *)&packed[p + 3][j] = QP_SHUFFLE(high01, high23, 2, 3, 6, 7);
        }
        for (; p < k; p++)
            for (int r = 0; r < 4; r++)
                packed[p][j + r] = from[r * stride + p];
    }
}

static void multiply_transposed_strip(const qp_product *strip) {
    _Alignas(64) float packed[PACKED_DEPTH][STRIP];
    qp_product piece = *strip;
    piece.b = packed[0];
    piece.b_depth = STRIP;
    for (int p = 0; p < strip->k; p += PACKED_DEPTH, piece.add = 1) {
        piece.a = strip->a + p;
        piece.k = strip->k - p < PACKED_DEPTH ? strip->k - p : PACKED_DEPTH;
        transpose(packed, strip->b + p, strip->b_column, strip->n, piece.k);
        multiply_strip(&piece);
    }
}

void qp_product_fast(const qp_product *product) {
    qp_product strip = *product;
    for (int j = 0; j < product->n; j += STRIP) {
        strip.c = product->c + j;
        strip.b = product->b + j * product->b_column;
        strip.n = product->n - j < STRIP ? product->n - j : STRIP;
        if (product->b_column == 1)
            multiply_strip(&strip);
        else
            multiply_transposed_strip(&strip);
    }
}
#endif
