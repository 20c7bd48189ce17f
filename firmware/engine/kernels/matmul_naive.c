/* The definition of the product. Every other kernel must give its bits. */
#include "../maths.h"
#include "product.h"

void qp_product_naive(const qp_product *product) {
    for (int i = 0; i < product->m; i++) {
        for (int j = 0; j < product->n; j++) {
            const float *a = product->a + i * product->a_row;
            const float *b = product->b + j * product->b_column;
            float *c = product->c + i * product->c_row + j;
            float sum = product->add ? *c : 0.0f;
            for (int p = 0; p < product->k; p++)
                sum = qp_fma(a[p * product->a_depth], b[p * product->b_depth], sum);
            *c = sum;
        }
    }
}
