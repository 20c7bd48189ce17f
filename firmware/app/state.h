/* All that the application keeps in RAM, apart from what it allocates. */
#ifndef QAPLA_APP_STATE_H
#define QAPLA_APP_STATE_H

#include "readings/task.h"
#include "run/run.h"
#include "text/task.h"
#include "wire/receiver.h"

enum { QP_MOST_NOTICES = 20 };

typedef struct {
    bool begun, is_open;
    int32_t file; /* stays open, because LittleFS copies a block at every reopening */
    qp_input input;
    uint32_t size, have, put_at_ms;
} qp_upload;

typedef struct {
    qp_link link;
    qp_receiver receivers[QP_PORT_CHANNELS];
    qp_store store;
    uint32_t boots, typed_prompts;
    qp_run run;
    union {
        qp_text_state text;
        qp_readings_state *readings;
    } task_state;
    qp_upload uploads[QP_INPUT_COUNT];
    uint32_t erased_token; /* a late repeat of its `start` must not bring that run back */
    struct {
        uint32_t token;
        bool any;
    } accepted; /* the latest `accept`, and its answer */
    struct {
        uint32_t step, asked_at_ms;
        bool batch_done, diverged;
    } probe;
    struct {
        uint8_t frame[QP_SCREEN_BYTES];
        uint32_t drawn_at_ms;
        bool drawn;
    } display;
    struct {
        bool notices[QP_MOST_NOTICES];
        const char *state;
        uint32_t token;
    } announced;
} qp_app;

#endif
