/* Mutates the descriptor on standard input, and runs each mutant that the engine accepts in exactly
 * the memory that it asks for. Prints how many that was. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine/random.h"
#include "qapla.h"

static void run(const qp_model *model, qp_purpose purpose, const float *weights) {
    qp_engine engine;
    float *regions[QP_REGION_COUNT];
    for (qp_region region = 0; region < QP_REGION_COUNT; region++) {
        uint32_t bytes = qp_region_bytes(model, purpose, region);
        regions[region] = bytes ? aligned_alloc(16, bytes) : NULL;
    }
    if (qp_open_regions(&engine, model, purpose, regions) != QP_OK)
        abort();
    if (purpose == QP_FOR_TRAINING) {
        qp_known_answer(&engine);
        qp_reset(&engine);
        run(model, QP_FOR_INFERENCE, qp_model_weights(&engine));
    } else if (model->head == QP_HEAD_SOFTMAX) {
        qp_sampler sampler;
        qp_sample_begin(&sampler, &engine, weights, 1, 0, 1.0f, model->symbols);
        for (int t = 0; t < model->context; t++)
            qp_sample_feed(&sampler, &engine, 1);
        qp_sample_next(&sampler, &engine);
    }
    for (qp_region region = 0; region < QP_REGION_COUNT; region++)
        free(regions[region]);
}

static uint32_t mutated(uint32_t word, uint32_t dice) {
    static const uint32_t edges[] = {0,    1,          2,          4,          256,
                                     1024, 0x7fffffff, 0x80000000, 0xffffffff, 0x7fc00000};
    uint32_t amount = dice >> 2;
    switch (dice % 4) {
    case 0:
        return edges[amount % (sizeof edges / sizeof *edges)];
    case 1:
        return word + amount % 17 - 8;
    case 2:
        return word ^ 1u << amount % 32;
    default:
        return word * (amount % 5);
    }
}

int main(int count, char **arguments) {
    static uint32_t valid[4096];
    uint32_t words = (uint32_t)fread(valid, 4, 4096, stdin), accepted = 0;
    for (uint32_t round = 0; count > 1 && round < (uint32_t)atoi(arguments[1]); round++) {
        uint32_t n = 0,
                 kept = qp_random(round, n++) % 16 ? words : 5 + qp_random(round, 99) % (words - 5);
        uint32_t *mutant = memcpy(malloc(4 * kept), valid, 4 * kept);
        for (uint32_t edits = 1 + qp_random(round, n++) % 3; edits--;) {
            /* Half of the edits go to the model's own fields, which decide the most. */
            uint32_t span = qp_random(round, n++) % 2 ? sizeof(qp_model) / 4 : kept;
            uint32_t *word = mutant + qp_random(round, n++) % span % kept;
            *word = mutated(*word, qp_random(round, n++));
        }
        mutant[2] = 4 * kept;
        mutant[3] = qp_crc(0, mutant + 4, 4 * kept - 16);
        if (qp_model_check(mutant, 4 * kept, NULL) == QP_OK) {
            accepted++;
            run((const qp_model *)mutant, QP_FOR_TRAINING, NULL);
        }
        free(mutant);
    }
    printf("%u", (unsigned)accepted);
    return 0;
}
