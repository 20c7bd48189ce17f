/* What the user should be told, worked out from the board's state so that it is never stale. */
#ifndef QAPLA_APP_NOTICES_H
#define QAPLA_APP_NOTICES_H

#include "../base/basics.h"

const char *qp_state_name(void);

/* As lines of a reply: all that apply. */
void qp_notices_reply(void);

/* As events: a change of state, and notices that are new. */
void qp_notices_announce(void);

/* A few words on what matters most, or NULL in plain training. */
const char *qp_notice_for_screen(void);

#endif
