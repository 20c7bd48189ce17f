/* The three matrix products. Each entry of C is one chain of fused multiply-adds in order of k,
 * begun from zero or from C itself, so every kernel, tile and split gives the same bits.
 *
 * C is [m, n] with m even and n a multiple of 4; no size is 0. A stride is the distance between
 * rows, in floats. C overlaps neither A nor B. */
#ifndef QP_MATMUL_H
#define QP_MATMUL_H

#include "../cores.h"

#include <stdbool.h>

typedef enum { QP_SET, QP_ADD } qp_mode;

/* C = A B, or C += A B. A is [m, k] and B is [k, n]. */
void qp_matmul_nn(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k);

/* The same with B transposed: it is stored [n, k]. */
void qp_matmul_nt(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k);

/* The same with A transposed: it is stored [k, m]. */
void qp_matmul_tn(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                  int a_stride, const float *b, int b_stride, int m, int n, int k);

/* Chooses the naive kernel in plain C, the reference, over this processor's fast one (assembly on
 * Xtensa, vectors elsewhere). Not to be called while a product is under way. */
void qp_matmul_use_naive(bool naive);

#endif
