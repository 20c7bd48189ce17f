/* Hands each request, framed or typed, to its command. */
#ifndef QAPLA_APP_DISPATCH_H
#define QAPLA_APP_DISPATCH_H

#include "../state.h"

/* Answers a few waiting requests on each channel. Returns whether there were any. */
bool qp_commands_serve(qp_app *app);

#endif
