#include "../../engine/kernels/matmul.h"
#include "../port.h"
#include "../run/detour.h"
#include "commands.h"

enum {
    MOST_STEPS = 100,
    SIDE = 16, /* the size for which esp-dsp publishes its cycle counts */
    PRODUCTS = 64,
    INTERNAL_BYTES = 16 << 10,
    EXTERNAL_BYTES = 1 << 20, /* far more than the cache holds */
    SWEPT_BYTES = 2 << 20
};

typedef void kernel(const qp_core *core, qp_mode mode, float *c, int c_stride, const float *a,
                    int a_stride, const float *b, int b_stride, int m, int n, int k);

static qp_trainer *const trainer = &qp_run.trainer;

/* Returns the microseconds spent in the engine. */
static uint32_t run_steps(uint32_t steps) {
    uint32_t spent_us = 0;
    while (steps) {
        uint32_t began_us = qp_port_microseconds();
        if (qp_train_advance(trainer)) {
            if (!qp_train_update(trainer))
                qp_trainer_reset(trainer);
            steps--;
        }
        spent_us += qp_port_microseconds() - began_us;
        qp_keep_alive();
    }
    return spent_us;
}

static void send_profile(uint32_t steps) {
    qp_core *cores = trainer->cores->core;
    for (int i = 0; i < QP_CORE_COUNT; i++) {
        __builtin_memset(cores[i].spent, 0, sizeof cores[i].spent);
        cores[i].doing = QP_COST_NOTHING;
        cores[i].clock = qp_port_cycles;
    }
    run_steps(steps);
    for (int i = 0; i < QP_CORE_COUNT; i++)
        cores[i].clock = NULL;
    for (int cost = 0; cost < QP_COST_COUNT; cost++) {
        qp_begin_reply("layer");
        qp_put_word("name", qp_cost_names[cost]);
        qp_put_number("cycles", cores[0].spent[cost] + cores[1].spent[cost]);
        qp_put_number("core0", cores[0].spent[cost]);
        qp_put_number("core1", cores[1].spent[cost]);
        qp_send();
    }
}

/* On the stack, which is internal RAM on every board, and with no staging. Not inlined, or the
 * matrices would still be there while the run is loaded again. */
__attribute__((noinline)) static void send_kernel(const char *name, kernel *multiply) {
    _Alignas(16) float a[SIDE * SIDE], c[SIDE * SIDE];
    qp_core core = {0};
    for (int i = 0; i < SIDE * SIDE; i++)
        a[i] = (float)(i & 7) * 0.25f;
    uint32_t began = qp_port_cycles();
    for (int i = 0; i < PRODUCTS; i++)
        multiply(&core, QP_SET, c, SIDE, a, SIDE, a, SIDE, SIDE, SIDE, SIDE);
    uint32_t cycles = qp_port_cycles() - began;
    qp_begin_reply("kernel");
    qp_put_word("name", name);
    qp_put_number("cycles", cycles);
    qp_put_number("multiply_adds", PRODUCTS * SIDE * SIDE * SIDE);
    qp_send();
}

static uint32_t sweep_us(volatile uint32_t *words, uint32_t bytes, bool writing) {
    uint32_t began_us = qp_port_microseconds();
    const volatile uint32_t *end = words + bytes / sizeof *words;
    for (uint32_t swept = 0; swept < SWEPT_BYTES; swept += bytes) {
        if (writing)
            for (volatile uint32_t *word = words; word < end; word += 4)
                word[0] = swept, word[1] = swept, word[2] = swept, word[3] = swept;
        else
            for (volatile uint32_t *word = words; word < end; word += 4)
                (void)word[0], (void)word[1], (void)word[2], (void)word[3];
    }
    return qp_port_microseconds() - began_us;
}

static void send_bandwidth(const char *name, qp_ram kind, uint32_t bytes, uint32_t least_bytes) {
    while (bytes >= least_bytes && bytes > qp_port_free_bytes(kind))
        bytes /= 2;
    uint32_t *words = bytes >= least_bytes ? qp_port_allocate(kind, bytes) : NULL;
    if (!words)
        return;
    uint32_t write_us = sweep_us(words, bytes, true), read_us = sweep_us(words, bytes, false);
    qp_port_release(words);
    qp_keep_alive();
    qp_begin_reply("bandwidth");
    qp_put_word("ram", name);
    qp_put_number("bytes", SWEPT_BYTES);
    qp_put_number("read_us", read_us);
    qp_put_number("write_us", write_us);
    qp_send();
}

void qp_command_bench(qp_request *request) {
    uint32_t steps = qp_take_number(request, "steps", 3, 1, MOST_STEPS);
    if (!qp_request_sound(request))
        return;
    if (!qp_detour_begin()) {
        qp_accept_text(QP_CORPUS_NO_MEMORY);
        return;
    }
    /* Timed first and profiled after, because reading the clock costs time. */
    if (trainer->settings.steps < 2 * steps)
        trainer->settings.steps = 2 * steps;
    uint32_t step_us = run_steps(steps) / steps;
    send_profile(steps);
    send_kernel("forward", qp_matmul_nn);
    send_kernel("input_gradient", qp_matmul_nt);
    send_kernel("weight_gradient", qp_matmul_tn);
    send_bandwidth("internal", QP_RAM_INTERNAL, INTERNAL_BYTES, 1024);
    send_bandwidth("external", QP_RAM_EXTERNAL, EXTERNAL_BYTES, EXTERNAL_BYTES / 4);
    qp_detour_end();
    qp_begin_ok();
    qp_put_number("steps", steps);
    qp_put_number("step_us", step_us);
    qp_put_number("cycles_per_us", qp_port_board()->cycles_per_us);
    qp_send();
}
