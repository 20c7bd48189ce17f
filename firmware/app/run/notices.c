#include "notices.h"

#include "../boot.h"
#include "../storage/history.h"
#include "../wire/line.h"
#include "memory.h"
#include "run.h"

/* The gravest first. */
typedef enum {
    WRONG_ARITHMETIC,
    NO_MEMORY,
    FOREIGN,
    DIVERGED,
    UNMOUNTABLE,
    FULL,
    FAILING,
    LOST_ROWS,
    OLDER_CHECKPOINT,
    RESTARTED,
    SLOW_KERNELS,
    DISPLACED,
    NOTICE_COUNT
} notice;

static const struct {
    const char *code, *for_screen, *message;
} notices[NOTICE_COUNT] = {
    [WRONG_ARITHMETIC] = {"selftest", "test failed",
                          "The self-test failed: this board computes other bits than the host. It "
                          "can train, but its curve will differ."},
    [NO_MEMORY] = {"no-memory", "no memory",
                   "The board found no room for # bytes. Flash the profile that matches its PSRAM, "
                   "or use a smaller recipe or text."},
    [FOREIGN] = {"foreign", "other run",
                 "Flash holds a run that this firmware cannot take up: it has another recipe or "
                 "text, or is damaged. It is kept. Pull it, then erase it or use --overwrite."},
    [DIVERGED] = {"diverged", "diverged",
                  "The loss or its gradient was not finite at step #, most likely because the "
                  "learning rate is too high. The last good model is kept. Lower the rate, or set "
                  "clip."},
    [UNMOUNTABLE] = {"storage", "no storage",
                     "The flash partition is neither blank nor readable, so nothing is saved. "
                     "qapla erase formats it."},
    [FULL] = {"storage", "flash full",
              "Flash is full. Training goes on, but checkpoints, models or history are not being "
              "saved. Use a smaller text or recipe, or a board with more flash."},
    [FAILING] = {"storage", "flash error",
                 "Flash failed to store or return a file. Training goes on, but may not survive a "
                 "reset. Check the power supply."},
    [LOST_ROWS] = {"storage", NULL, "The history lacks # rows, which flash could not take."},
    [OLDER_CHECKPOINT] = {"recovery", NULL,
                          "A checkpoint, or a file that it counts on, was damaged. The run fell "
                          "back to the other checkpoint; its results will be the same."},
    [RESTARTED] = {"recovery", NULL,
                   "No checkpoint was sound, so the run began again; its results will be the "
                   "same."},
    [SLOW_KERNELS] = {"selftest", NULL,
                      "The assembly kernels failed the self-test, so the slower portable ones are "
                      "in use."},
    [DISPLACED] = {"no-memory", NULL,
                   "Internal RAM is smaller than planned: # bytes went to PSRAM, which is slower."},
};

/* 0 if the notice does not apply; otherwise the number in its message. */
static uint32_t figure(notice which) {
    switch (which) {
    case WRONG_ARITHMETIC:
        return !qp_boot_passed();
    case NO_MEMORY:
        return qp_memory_missing_bytes();
    case FOREIGN:
        return qp_run.state == QP_FOREIGN;
    case DIVERGED:
        return qp_run.ledger.diverged_step;
    case UNMOUNTABLE:
        return !qp_store_mounted();
    case FULL:
        return qp_store_health() == QP_STORE_FULL;
    case FAILING:
        return qp_store_health() == QP_STORE_FAILING;
    case LOST_ROWS:
        return qp_history_lost_rows();
    case OLDER_CHECKPOINT:
        return qp_run.recovery == QP_RECOVERY_OLDER;
    case RESTARTED:
        return qp_run.recovery == QP_RECOVERY_RESTARTED;
    case SLOW_KERNELS:
        return qp_boot.selftest.kernels == QP_KERNELS_FALLBACK;
    case DISPLACED:
        return qp_memory_displaced_bytes();
    default:
        return 0;
    }
}

const char *qp_state_name(void) {
    static const char *const names[] = {"idle",     "paused",  "training", "finished",
                                        "diverged", "probing", "foreign",  "no-memory"};
    return names[qp_run.state];
}

static void send(notice which, void (*begin_line)(const char *word)) {
    begin_line("notice");
    qp_put_message(notices[which].code, notices[which].message, figure(which));
    qp_send();
}

void qp_notices_reply(void) {
    for (notice which = 0; which < NOTICE_COUNT; which++)
        if (figure(which))
            send(which, qp_begin_reply);
}

void qp_notices_announce(void) {
    static bool announced[NOTICE_COUNT];
    static const char *announced_state;
    static uint32_t announced_token;
    for (notice which = 0; which < NOTICE_COUNT; which++) {
        bool applies = figure(which) != 0;
        if (applies && !announced[which])
            send(which, qp_begin_event);
        announced[which] = applies;
    }
    if (announced_state == qp_state_name() && announced_token == qp_run.record.token)
        return;
    announced_state = qp_state_name();
    announced_token = qp_run.record.token;
    qp_begin_event("state");
    qp_put_word("state", announced_state);
    qp_put_hash("run", announced_token);
    qp_put_number("step", qp_run.ledger.common.step);
    qp_send();
}

const char *qp_notice_for_screen(void) {
    for (notice which = 0; which < NOTICE_COUNT; which++)
        if (notices[which].for_screen && figure(which))
            return notices[which].for_screen;
    return qp_run.state == QP_TRAINING ? NULL : qp_state_name();
}
