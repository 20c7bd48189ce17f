/* What the board found out about itself when it started. */
#ifndef QAPLA_APP_BOOT_H
#define QAPLA_APP_BOOT_H

#include "selftest.h"

#include <stdint.h>

typedef enum { QP_ANSWER_SKIPPED, QP_ANSWER_PASSED, QP_ANSWER_FAILED } qp_answer_verdict;

typedef struct {
    qp_selftest selftest;
    qp_answer_verdict known_answer;
    uint32_t count;
} qp_boot_report;

extern qp_boot_report qp_boot;

static inline bool qp_boot_passed(void) {
    return qp_boot.selftest.fused && qp_boot.known_answer != QP_ANSWER_FAILED;
}

#endif
