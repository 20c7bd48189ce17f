/* Writes lines with a model that was trained earlier. Its weights stay in flash.
 * For your own, replace qapla_trained.h with the one that `qapla library --from RUN` writes. */
#include <freertos/FreeRTOS.h>
#include <freertos/task.h>
#include <stdio.h>

#include <qapla.h>

#include "qapla_trained.h"

#ifdef ARDUINO
#include <stdarg.h>
static void say(const char *format, ...);
#define printf say
#endif

static char memory[QAPLA_INFERENCE_BYTES] __attribute__((aligned(16)));
static qp_engine engine;

static void run(void) {
    if (qp_open(&engine, &qapla_descriptor.model, QP_FOR_INFERENCE, memory, sizeof memory) !=
            QP_OK ||
        qp_test(&engine).known_answer == QP_ANSWER_FAILED) {
        printf("The model is for another release of the library, or the self-test failed.\n");
        return;
    }
    /* With this seed and temperature, these are the lines of `qapla generate RUN`. */
    for (uint32_t line = 0; line < 8; line++) {
        qp_sampler sampler;
        qp_sample_begin(&sampler, &engine, qapla_weights, 0, line, 0.8f, QAPLA_ALPHABET_SIZE);
        for (int i = 0; i < 120; i++) {
            qp_symbol symbol = qp_sample_next(&sampler, &engine);
            if (symbol == QP_NEWLINE)
                break;
            printf("%s", qapla_alphabet[symbol]);
            vTaskDelay(1); /* or the task watchdog would complain */
        }
        printf("\n");
    }
}
