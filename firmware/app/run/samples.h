/* The samples that the board makes unasked, a character at a time between commands. */
#ifndef QAPLA_APP_SAMPLES_H
#define QAPLA_APP_SAMPLES_H

#include "../base/basics.h"

/* Whether the step just finished is one of the stages of training that get a sample. */
bool qp_samples_stage_due(void);

/* Each does one pass, and returns true when that completes a sample. */
bool qp_samples_advance_stage(void);
bool qp_samples_advance_final(uint32_t index);

/* For a run that is over. Returns false while it rests between samples. */
bool qp_samples_advance_idle(void);

/* The sampler is wanted elsewhere: the sample under way will be begun again. */
void qp_samples_interrupt(void);

#endif
