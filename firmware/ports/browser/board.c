/* The browser board: the firmware as WebAssembly. Its clocks, serial line, display and files are
 * in board.js, which calls the exports here in place of a main loop. */
#include "../../app/app.h"
#include "../../app/commands/dispatch.h"
#include "../../app/run/best.h"

#define EXPORT(name) __attribute__((export_name(#name))) name

enum { ALIGNMENT = 16, RAM_BYTES = 1 << 30, PAGE_BYTES = 1 << 16, LONGEST_LINE = 1024 };

extern unsigned char __heap_base[]; /* from the linker */
static unsigned char *next_free = __heap_base;
static qp_app app;

const qp_board *qp_port_board(void) {
    static const qp_board board = {.kind = "browser",
                                   .profile = "",
                                   .firmware = "",
                                   .reset_cause = "power-on",
                                   .channels = 1,
                                   .has_display = true,
                                   .waits_for_host = true};
    return &board;
}

qp_runner qp_port_runner(const qp_model *model) {
    (void)model; /* threads need shared memory, which a browser denies to a page from disk */
    return NULL;
}

void qp_port_feed_watchdog(void) {}

uint32_t qp_port_button(void) {
    return 0;
}

uint32_t qp_port_cycles(void) {
    return 0;
}

void qp_port_instructions(qp_instructions *executed) {
    *executed = (qp_instructions){0};
}

uint32_t qp_port_free_bytes(qp_ram kind) {
    return kind == QP_RAM_INTERNAL ? RAM_BYTES - (uintptr_t)next_free : 0;
}

void *qp_port_allocate(qp_ram kind, uint32_t bytes) {
    if (bytes > qp_port_free_bytes(kind))
        return NULL;
    size_t pages = ((uintptr_t)next_free + bytes) / PAGE_BYTES + 1;
    size_t held = __builtin_wasm_memory_size(0);
    if (pages > held && __builtin_wasm_memory_grow(0, pages - held) == SIZE_MAX)
        return NULL;
    void *memory = next_free;
    next_free += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memory;
}

void qp_port_release(void *memory) {
    if (memory)
        next_free = memory;
}

void EXPORT(boot)(void) {
    qp_app_start(&app);
}

void EXPORT(poll)(void) {
    qp_app_poll(&app);
}

/* Answers requests and does nothing else, so a run that is stopped stays at its step. */
void EXPORT(serve)(void) {
    qp_commands_serve(&app);
}

qp_symbol *EXPORT(line)(void) {
    static qp_symbol symbols[LONGEST_LINE];
    return symbols;
}

/* The probability of each symbol after the first `length` of line(), under the model that
 * `generate` would use. A run on text is loaded. */
const float *EXPORT(predict)(uint32_t length) {
    qp_engine *engine = &app.run.engine;
    qp_text_state *text = &app.task_state.text;
    qp_sampler sampler;
    text->writing = false;
    qp_sample_begin(&sampler, engine, qp_best_weights(&app.run), 0, 0, 1.0f,
                    (int)text->corpus.alphabet.size);
    for (uint32_t i = 0; i < length; i++)
        qp_sample_feed(&sampler, engine, line()[i]);
    return qp_sample_probabilities(&sampler, engine);
}
