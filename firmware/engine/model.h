/* What `qapla export` tells the engine: shapes, training constants, layout and memory plan. */
#ifndef QP_MODEL_H
#define QP_MODEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The RAM that the memory plan leaves for the application, static data included. */
#define QP_APP_BYTES 6144

typedef uint16_t qp_symbol;
#define QP_NEWLINE 0

/* An offset in floats. A tensor that the recipe lacks has QP_ABSENT. */
typedef int32_t qp_offset;
#define QP_ABSENT (-1)

typedef enum { QP_SGD, QP_ADAMW, QP_MUON } qp_rule;
typedef enum { QP_COSINE, QP_LINEAR } qp_schedule;

typedef struct {
    const char *name;
    qp_offset offset, variance_offset;
    int rows, columns; /* a vector is one row */
    int ones;          /* see initialise.h */
    float deviation;
    qp_rule rule;
    bool decays;
} qp_tensor;

/* Where the weights of a sub-layer's entrance lie: a norm, then a convolution. */
typedef struct {
    qp_offset gain, bias, taps;
} qp_entrance_layout;

typedef struct {
    qp_entrance_layout attention, feed_forward;
    qp_offset wq, wk, wv, wo, w_up, b_up, w_down, b_down;
} qp_block_layout;

/* Where an entrance keeps its activations. Those that a recipe makes equal share their place. */
typedef struct {
    qp_offset xhat, rstd, normed, a;
} qp_entrance_saved;

typedef struct {
    qp_entrance_saved attention, feed_forward;
    qp_offset q, k, v, p, mixed, h;
} qp_block_saved;

/* Places in the activations region. qapla/export/activations.py gives sizes and overlaps. */
typedef struct {
    qp_offset cosines, sines, recent, dtable; /* kept between passes */
    qp_offset symbols, targets, losses;       /* one entry a row */
    qp_offset x;                              /* the residual stream, and later its gradient */
    qp_offset first, second, wide, dscores;   /* scratch */
    qp_offset muon[2];                        /* scratch for each core, over the others */
    qp_entrance_saved final;
    const qp_block_saved *blocks;
} qp_activation_layout;

/* In order of how much each gains from internal RAM. A checkpoint holds those marked stored. */
typedef enum {
    QP_STAGING, /* panels of matrices that live in PSRAM, half for each core */
    QP_ACTIVATIONS,
    QP_WEIGHTS, /* stored */
    QP_GRADIENTS,
    QP_MOMENTUM, /* stored */
    QP_VARIANCE, /* stored */
    QP_AVERAGE,  /* stored */
    QP_REGION_COUNT
} qp_region;

typedef struct {
    uint32_t floats; /* 0: the recipe needs none. Allocate 16-byte aligned. */
    bool internal;   /* planned for internal RAM, not PSRAM */
} qp_region_plan;

/* What may differ between two runs of one firmware image. */
typedef struct {
    uint32_t seed, steps;
    float learning_rate, muon_rate;
} qp_settings;

typedef struct {
    const char *name, *profile;
    const char *layout_hash; /* SHA-256 in hex of the tensor table */
    const char *recipe_hash; /* the same of the whole recipe, less its name and qp_settings */

    int blocks, width, heads, feed_forward, context, symbols, conv_taps, bigram_rows;
    float rotary_base; /* 0 with learned positions */

    qp_settings defaults;
    int batch, evaluations, newton_schulz_steps;
    float momentum, beta1, beta2, weight_decay, clip, cooldown, headwords, dropout, average;
    uint32_t warmup_millionths; /* whole numbers, so that every system rounds alike */
    qp_schedule schedule;
    bool shuffle_lines;

    int tensor_count;
    const qp_tensor *tensors;
    qp_offset embedding, position, bigram, head;
    qp_entrance_layout final;
    const qp_block_layout *block_layouts;

    int pass_windows; /* windows that go through the network together; it changes no bit */
    qp_activation_layout activations;
    qp_region_plan regions[QP_REGION_COUNT];
} qp_model;

/* The model that this firmware was built for. */
extern const qp_model qp_exported_model;

#endif
