/* Muon: Nesterov momentum, made nearly orthogonal. w, m, g and x are [rows, columns], both
 * multiples of 4. scratch holds rows * columns + 2 * min(rows, columns)^2 floats. */
#ifndef QP_MUON_H
#define QP_MUON_H

#include "../cores.h"

/* Scales x to norm 1, then drives its singular values towards 1, in place. */
void qp_newton_schulz(const qp_core *core, float *x, float *scratch, int rows, int columns,
                      int steps);

/* Overwrites g with the direction taken. */
void qp_muon_update(const qp_core *core, float *w, float *m, float *g, float *scratch, float rate,
                    float momentum, float decay, int rows, int columns, int newton_schulz_steps);

#endif
