#include "attention.h"

#include "../kernels/matmul.h"
#include "../kernels/rows.h"

void qp_attention_forward(const qp_core *core, float *y, float *p, const float *q, const float *k,
                          const float *v, int length, int head_size, int width) {
    float scale = qp_rsqrt((float)head_size);

    /* scores = q k^T, which turn into p where they stand */
    qp_matmul_nt(core, QP_SET, p, length, q, width, k, width, length, length, head_size);
    for (int t = 0; t < length; t++) {
        float *row = p + t * length;
        float largest = qp_max(row, t + 1);
        QP_EACH(s, length) {
            float shifted = (row[s] - largest) * scale;
            row[s] = s <= t ? shifted : 2 * QP_EXP_FLOOR; /* the mask: its exp is exactly 0 */
        }
    }
    qp_exponentiate(p, length * length);
    for (int t = 0; t < length; t++)
        qp_scale(p + t * length, qp_reciprocal(qp_sum(p + t * length, length)), length);

    /* y = p v */
    qp_matmul_nn(core, QP_SET, y, width, p, length, v, width, length, head_size, length);
}

void qp_attention_backward(const qp_core *core, float *dq, float *dk, float *dv, float *dscores,
                           const float *dy, const float *p, const float *q, const float *k,
                           const float *v, int length, int head_size, int width) {
    float scale = qp_rsqrt((float)head_size);

    /* dv = p^T dy,  dp = dy v^T */
    qp_matmul_tn(core, QP_SET, dv, width, p, length, dy, width, length, head_size, length);
    qp_matmul_nt(core, QP_SET, dscores, length, dy, width, v, width, length, length, head_size);

    /* Through the softmax. A masked p is 0, so the mask needs no second look. */
    for (int t = 0; t < length; t++) {
        const float *p_row = p + t * length;
        float *dp = dscores + t * length;
        float expected = qp_dot(p_row, dp, length);
        QP_EACH(s, length) dp[s] = p_row[s] * (dp[s] - expected) * scale;
    }

    /* dq = dscores k,  dk = dscores^T q */
    qp_matmul_nn(core, QP_SET, dq, width, dscores, length, k, width, length, head_size, length);
    qp_matmul_tn(core, QP_SET, dk, width, dscores, length, q, width, length, head_size, length);
}
