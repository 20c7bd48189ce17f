/* Rotary positions, in place. x and dx are [rows, heads * head_size], in windows of `length`.
 * In each head, entries i and i + head_size / 2 turn by the angle t * base^(-2 i / head_size). */
#ifndef QP_ROTARY_H
#define QP_ROTARY_H

/* cosines and sines are [context, head_size / 2]. */
void qp_rotary_tables(float *cosines, float *sines, float base, int context, int head_size);

/* Both turn `rows` rows from `first_row` on, so that two cores can share a window. */
void qp_rotary_forward(float *x, const float *cosines, const float *sines, int first_row, int rows,
                       int length, int heads, int head_size);
void qp_rotary_backward(float *dx, const float *cosines, const float *sines, int first_row,
                        int rows, int length, int heads, int head_size);

#endif
