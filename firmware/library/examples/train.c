/* Trains a small transformer on the chip, from random weights, and prints what it then writes.
 * For another model, replace qapla_model.h with the one that `qapla export` writes. */
#include <esp_heap_caps.h>
#include <freertos/FreeRTOS.h>
#include <freertos/task.h>
#include <stdio.h>
#include <string.h>

#include <qapla.h>

#include "qapla_model.h"

#ifdef ARDUINO
#include <stdarg.h>
static void say(const char *format, ...);
#define printf say
#endif

static const char lines[] =
    "the cat sat on the mat\nthe dog sat on the log\nthe hen sat in the pen\n";
static char alphabet[QAPLA_SYMBOLS + 1] = "\n"; /* symbol 0 is always the newline */

static qp_engine engine;
static qp_text text;

/* Region by region, since the heap is in several pieces. Any PSRAM takes what does not fit. */
static bool open_engine(const qp_model *model) {
    float *regions[QP_REGION_COUNT];
    for (int region = 0; region < QP_REGION_COUNT; region++) {
        uint32_t bytes = qp_region_bytes(model, QP_FOR_TRAINING, (qp_region)region);
        regions[region] = (float *)heap_caps_aligned_alloc(16, bytes, MALLOC_CAP_8BIT);
    }
    return qp_open_regions(&engine, model, QP_FOR_TRAINING, regions) == QP_OK;
}

/* Each new letter becomes the next symbol. */
static bool read_text(const qp_model *model) {
    void *memory = heap_caps_aligned_alloc(16, qp_text_bytes(model, sizeof lines), MALLOC_CAP_8BIT);
    if (!memory)
        return false;
    qp_text_init(&text, model, memory, sizeof lines);
    for (const char *letter = lines; *letter; letter++) {
        const char *known = strchr(alphabet, *letter);
        qp_symbol symbol = (qp_symbol)(known ? (size_t)(known - alphabet) : strlen(alphabet));
        if (qp_text_append(&text, &symbol, 1) != QP_OK)
            return false;
        alphabet[symbol] = *letter;
    }
    return true;
}

static void run(void) {
    const qp_model *model = &qapla_descriptor.model;
    if (!open_engine(model) || !read_text(model)) {
        printf("Too little memory, or more than %d different letters.\n", QAPLA_SYMBOLS);
        return;
    }
    printf("self-test %s\n",
           qp_test(&engine).known_answer == QP_ANSWER_PASSED ? "passed" : "FAILED");

    engine.source = &text.source;
    engine.settings.steps = 100;
    qp_reset(&engine);
    while (engine.progress.step < engine.settings.steps && qp_step(&engine) == QP_OK) {
        if (engine.progress.step % 10 == 0)
            printf("step %u: %.4f nats\n", (unsigned)engine.progress.step, (double)engine.loss);
        vTaskDelay(1); /* or the task watchdog would complain */
    }

    qp_sampler sampler;
    qp_sample_begin(&sampler, &engine, qp_model_weights(&engine), 1, 0, 0.5f,
                    (int)strlen(alphabet));
    for (int i = 0; i < 100; i++)
        printf("%c", alphabet[qp_sample_next(&sampler, &engine)]);
    printf("\n");
}
