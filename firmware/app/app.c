/* The application's main loop: commands first, then one short piece of whatever there is to do. */
#include "../engine/kernels/matmul.h"
#include "boot.h"
#include "commands/commands.h"
#include "exported_corpus.h"
#include "port.h"
#include "run/display.h"
#include "run/memory.h"
#include "run/notices.h"
#include "run/run.h"
#include "run/samples.h"
#include "run/training.h"
#include "wire/line.h"

enum { IDLE_MS = 100 };

qp_boot_report qp_boot;

static bool knows_the_answer(void) {
    return qp_known_answer(&qp_run.trainer) == qp_exported_answer;
}

static qp_answer_verdict check_known_answer(void) {
    if (knows_the_answer())
        return QP_ANSWER_PASSED;
    if (qp_boot.selftest.kernels != QP_KERNELS_ASSEMBLY)
        return QP_ANSWER_FAILED;
    /* The model's own shapes may show a fault in the kernels that the self-test's did not. */
    qp_matmul_use_naive(true);
    if (knows_the_answer()) {
        qp_boot.selftest.kernels = QP_KERNELS_FALLBACK;
        return QP_ANSWER_PASSED;
    }
    qp_matmul_use_naive(false);
    return QP_ANSWER_FAILED;
}

void qp_app_start(void) {
    qp_note_listening();
    qp_selftest_run(&qp_boot.selftest);
    if (qp_memory_start(&qp_run.trainer))
        qp_boot.known_answer = check_known_answer();
    qp_keep_alive();
    qp_boot.count = qp_store_start();

    qp_begin_event("boot");
    qp_put_number("protocol", QP_PROTOCOL);
    qp_put_word("kind", qp_port_board()->kind);
    qp_put_number("boots", qp_boot.count);
    qp_put_word("reset", qp_port_board()->reset_cause);
    qp_send();
    qp_run_boot();
}

/* Returns false if there is nothing to do. */
static bool work(void) {
    if (qp_upload_is_flowing())
        return false;
    switch (qp_run.state) {
    case QP_TRAINING:
        qp_training_advance();
        return true;
    case QP_PROBING:
        return qp_probe_advance();
    case QP_FINISHED:
    case QP_DIVERGED:
        return qp_samples_advance_idle();
    default:
        return false;
    }
}

void qp_app_poll(void) {
    qp_port_breathe();
    qp_note_listening();
    bool served = qp_commands_serve();
    qp_notices_announce();
    qp_display_refresh();
    if (!work() && !served)
        qp_port_idle(IDLE_MS);
}
