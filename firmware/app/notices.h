/* Messages for the user, worked out from the board's state so that it is never stale. */
#ifndef QAPLA_APP_NOTICES_H
#define QAPLA_APP_NOTICES_H

#include "state.h"

static inline bool qp_selftest_passed(const qp_selftest *test) {
    return test->fused && test->known_answer != QP_ANSWER_FAILED;
}

const char *qp_state_name(const qp_run *run);

/* As lines of a reply: all that apply. */
void qp_notices_reply(qp_app *app);

/* As events: a change of state, and notices that are new. */
void qp_notices_announce(qp_app *app);

/* A few words on what matters most, or NULL in plain training. */
const char *qp_notice_for_screen(const qp_app *app);

#endif
