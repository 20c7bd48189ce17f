/* Clipping the gradient by its norm. */
#ifndef QP_CLIP_H
#define QP_CLIP_H

/* count is a multiple of 4. */
float qp_sum_of_squares(const float *g, int count);

/* Scales g by limit / norm if the norm, that of the whole gradient, exceeds the limit. */
void qp_clip(float *g, float norm, float limit, int count);

#endif
