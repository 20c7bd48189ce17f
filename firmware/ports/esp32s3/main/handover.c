#include "handover.h"

/* Each word has one writer, so loads and stores are enough. The worker sets `asleep` and then reads
 * `posted`; the other side does the reverse. One of them must see the other's write, so no wake-up
 * is lost. */

void chip_handover_run(chip_handover *handover, qp_job job, void *context) {
    unsigned section = atomic_load_explicit(&handover->posted, memory_order_relaxed) + 1;
    handover->job = job;
    handover->context = context;
    atomic_store(&handover->posted, section);
    if (atomic_load(&handover->asleep))
        handover->wake();
    job(context, 0);
    while (atomic_load_explicit(&handover->finished, memory_order_acquire) != section) {
    }
}

void chip_handover_serve(chip_handover *handover) {
    unsigned done = atomic_load_explicit(&handover->finished, memory_order_relaxed);
    uint32_t looks = 0;
    while (atomic_load_explicit(&handover->posted, memory_order_acquire) == done) {
        if (++looks < handover->patience)
            continue;
        atomic_store(&handover->asleep, 1);
        if (atomic_load(&handover->posted) == done)
            handover->sleep();
        atomic_store(&handover->asleep, 0);
        looks = 0;
    }
    handover->job(handover->context, 1);
    atomic_store_explicit(&handover->finished, done + 1, memory_order_release);
}
