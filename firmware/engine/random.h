/* Random numbers with no state: each is a hash of a key and a counter. So any core can draw any
 * of them in any order, and the seed and the step are all that a checkpoint needs to hold. */
#ifndef QP_RANDOM_H
#define QP_RANDOM_H

#include <stdint.h>

/* A use's key is qp_random(seed, its stream). A number drawn may be the key to further ones. */
enum {
    QP_STREAM_WEIGHTS = 1,
    QP_STREAM_WINDOWS,
    QP_STREAM_LINES,
    QP_STREAM_SOURCE,
    QP_STREAM_EXTRA_LINES,
    QP_STREAM_DROPOUT,
    QP_STREAM_SAMPLES
};

/* The multipliers are those of Chris Wellons's lowbias32. */
static inline uint32_t qp_mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

static inline uint32_t qp_random(uint32_t key, uint32_t counter) {
    return qp_mix(qp_mix(counter + 0x9e3779b9u) ^ key);
}

/* In [0, 1), and exact. */
static inline float qp_uniform(uint32_t key, uint32_t counter) {
    return (float)(int32_t)(qp_random(key, counter) >> 8) * 0x1p-24f;
}

/* Nearly normal, with variance 1, and exact: the sum of twelve 16-bit uniforms, centred. */
static inline float qp_normal(uint32_t key, uint32_t counter) {
    int32_t sum = -6 * 65535;
    for (uint32_t i = 0; i < 6; i++) {
        uint32_t bits = qp_random(key, 6 * counter + i);
        sum += (int32_t)((bits >> 16) + (bits & 0xffff));
    }
    return (float)sum * 0x1p-16f;
}

#endif
