/* The application. A port implements port.h, owns one zeroed qp_app, calls qp_app_start once and
 * then qp_app_poll for ever, all from one thread with 8 KiB of stack. */
#ifndef QAPLA_APP_H
#define QAPLA_APP_H

#include "state.h"

/* Mounts the files, and loads the stored run or begins the image's. Tests the engine on its model.
 */
void qp_app_start(qp_app *app);

/* Answers waiting commands, then does one short piece of work or idles. */
void qp_app_poll(qp_app *app);

/* For a board that is warned before it stops: saves the steps that it has trained. */
void qp_app_stop(qp_app *app);

#endif
