/* The share of the peak learning rate that a step uses. Steps count from 1. */
#ifndef QP_SCHEDULE_H
#define QP_SCHEDULE_H

#include <stdint.h>

/* floor(steps * millionths / 1,000,000), for up to 10,000,000 steps. */
uint32_t qp_warmup_steps(uint32_t steps, uint32_t millionths);

float qp_cosine_schedule(uint32_t step, uint32_t steps, uint32_t warmup_steps);

/* Flat, then straight down over the last `cooldown` share of the steps. */
float qp_linear_schedule(uint32_t step, uint32_t steps, uint32_t warmup_steps, float cooldown);

#endif
