/* Borrowing the trainer for a probe or a benchmark. The run comes back from its checkpoint, just as
 * it would after a power cut. */
#ifndef QAPLA_APP_DETOUR_H
#define QAPLA_APP_DETOUR_H

#include "../base/basics.h"

/* Puts the trainer at step 0 of the run, or of the header's if none is loaded. False if the board
 * has no memory for that. */
bool qp_detour_begin(void);

/* Does nothing unless a detour is under way. */
void qp_detour_end(void);

#endif
