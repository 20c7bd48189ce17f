/* What a matrix kernel is given. matmul.h states the result; only kernels include this. */
#ifndef QP_PRODUCT_H
#define QP_PRODUCT_H

#include <stdint.h>

/* With strides in floats, A(i, p) = a[i * a_row + p * a_depth] and B(p, j) = b[p * b_depth +
 * j * b_column]. Either b_column is 1, or b_depth and a_depth both are.
 * matmul_xtensa.S reads these fields by offset. */
typedef struct {
    float *c;
    const float *a, *b;
    int32_t c_row, a_row, a_depth, b_depth, b_column;
    int32_t m, n, k;
    int32_t add;
} qp_product;

void qp_product_naive(const qp_product *product);

/* From matmul_xtensa.S on Xtensa, and from matmul_vector.c elsewhere. */
void qp_product_fast(const qp_product *product);

#endif
