/* The chip's hand-over between cores, on two threads. Prints how often the worker slept. A lost
 * wake-up hangs it; a half that ran twice, late or not at all fails it. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "ports/esp32s3/main/handover.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool notified;
static long sleeps, sections;

/* As FreeRTOS's task notifications behave. */
static void sleep_worker(void) {
    pthread_mutex_lock(&lock);
    while (!notified)
        pthread_cond_wait(&changed, &lock);
    notified = false;
    sleeps++;
    pthread_mutex_unlock(&lock);
}

static void wake_worker(void) {
    pthread_mutex_lock(&lock);
    notified = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static chip_handover handover = {.sleep = sleep_worker, .wake = wake_worker};

static void *serve(void *unused) {
    for (long i = 0; i < sections; i++)
        chip_handover_serve(&handover);
    return unused;
}

/* Each half reads what the other wrote in the section before. Yielding helps a one-core machine. */
static void add_one(void *context, int part) {
    long *counts = context;
    counts[2 + part] = counts[1 - part] + 1;
    if (part == 0)
        sched_yield();
}

int main(int count, char **words) {
    handover.patience = (uint32_t)atol(words[count - 2]);
    sections = atol(words[count - 1]);
    /* Start just short of the counters' wrapping round. */
    handover.posted = handover.finished = 0u - 100;
    pthread_t worker;
    pthread_create(&worker, NULL, serve, NULL);
    for (long i = 0; i < sections; i++) {
        long counts[4] = {i, i, -1, -1};
        chip_handover_run(&handover, add_one, counts);
        if (counts[2] != i + 1 || counts[3] != i + 1)
            return 1;
        for (volatile long pause = i % 200; pause > 0;)
            pause--;
    }
    pthread_join(worker, NULL);
    printf("%ld\n", sleeps);
    return 0;
}
