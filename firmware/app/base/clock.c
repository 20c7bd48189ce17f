#include "clock.h"

#include "../port.h"

uint32_t qp_now_ms(void) {
    static uint32_t counted_us, now_ms;
    static bool started;
    uint32_t now_us = qp_port_microseconds();
    if (!started)
        counted_us = now_us;
    started = true;
    uint32_t passed_ms = (now_us - counted_us) / 1000;
    counted_us += passed_ms * 1000;
    return now_ms += passed_ms;
}
