/* The test at boot: does this board compute the same bits as the host? */
#ifndef QAPLA_APP_SELFTEST_H
#define QAPLA_APP_SELFTEST_H

#include <stdbool.h>

typedef enum {
    QP_KERNELS_PORTABLE, /* this build has no assembly kernels */
    QP_KERNELS_ASSEMBLY, /* they match the portable ones, and are in use */
    QP_KERNELS_FALLBACK  /* they differ, so the engine now uses the portable ones */
} qp_kernel_verdict;

typedef struct {
    bool fused; /* fmaf rounds once */
    qp_kernel_verdict kernels;
} qp_selftest;

/* Needs no engine memory, so it runs on a board that has too little; under 3 KiB of stack. The
 * application checks the host's known answer afterwards, once the engine has its memory. */
void qp_selftest_run(qp_selftest *result);

#endif
