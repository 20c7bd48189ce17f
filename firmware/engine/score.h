/* Bits per character of a newline followed by a text, each symbol scored once, in windows that
 * advance by half a context. */
#ifndef QP_SCORE_H
#define QP_SCORE_H

#include "trainer.h"

typedef struct {
    const qp_text *text;
    const float *weights;
    uint32_t scored;  /* symbols so far */
    float nats, lost; /* a compensated sum: texts may have millions of symbols */
} qp_score;

/* `text` is not empty. `weights` is any array in the model's layout. */
void qp_score_begin(qp_score *score, const qp_text *text, const float *weights);

/* Runs one pass. Returns true when the whole text is scored. */
bool qp_score_advance(qp_score *score, qp_trainer *trainer);

float qp_score_bits(const qp_score *score);

#endif
