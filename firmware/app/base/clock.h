#ifndef QAPLA_APP_CLOCK_H
#define QAPLA_APP_CLOCK_H

#include "basics.h"

/* Milliseconds since the first call. It wraps after 49 days, so compare through qp_ms_since. */
uint32_t qp_now_ms(void);

static inline uint32_t qp_ms_since(uint32_t then) {
    return qp_now_ms() - then;
}

#endif
