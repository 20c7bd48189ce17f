/* Counts a node's Xtensa instructions, and the stack that its calls reach. The file `readings` is a
 * qp_recording and its floats. It writes `costs`, in the order of test_node_costs.py. */
#include "counter.h"
#include "data/node/inside.h"
#include "semihosting.h"

enum { PAINTED = 32 << 10, PAINT = 0x5A, WATCHED_FRAMES = 100, FIELD_DAYS = 10 };
static struct {
    uint64_t learning, longest_call, with_vote, without_vote, load, save, states;
    uint64_t learning_stack, watching_stack, hour, longest_hour, daily;
    uint64_t learning_bytes, watching_bytes, knowledge_bytes, progress_bytes;
} costs;

static struct {
    qp_recording sensor;
    float values[400000];
} file;
static char memory[256 << 10], knowledge[64 << 10], progress[QP_NODE_PROGRESS_BYTES];
static qp_node node;
static uint32_t next, since;

static void start(void) {
    since = counter_ticks();
}

static uint32_t counted(void) {
    return counter_instructions(since, counter_ticks());
}

/* How far below `top` the stack has been written since the last call. */
static uint32_t stack_reached(volatile uint8_t *top) {
    uint32_t depth = PAINTED;
    while (depth > 256 && *(top - depth) == PAINT)
        depth--;
    for (uint32_t i = PAINTED; i > 256; i--)
        *(top - i) = PAINT;
    return depth;
}

static qp_news add(void) {
    next = next + 1 < file.sensor.count ? next + 1 : 0;
    return qp_node_add(&node, file.values + next * file.sensor.channels);
}

/* From one verdict to the 25th after it. */
static uint32_t watch(float vote) {
    node.inside->knowledge->vote = vote;
    while (!(add() & QP_VERDICT)) {
    }
    start();
    for (int left = WATCHED_FRAMES / QP_VERDICT_FRAMES; left;)
        left -= (add() & QP_VERDICT) != 0;
    return counted();
}

static uint32_t save(char *bytes, qp_node_part part) {
    uint32_t size;
    const void *saved = qp_node_save(&node, part, &size);
    __builtin_memcpy(bytes, saved, size);
    return size;
}

static void watch_machine(void) {
    costs.states = qp_node_states(&node);
    qp_node_skip(&node, 600.0f);
    costs.with_vote = watch(1.0f);
    costs.without_vote = watch(0.0f);
    qp_node_accept(&node, 60.0f);
    while (!(add() & QP_TAUGHT)) {
    }
}

/* Sums over the days: of the hour in which the network learns, with its save, and of the others. */
static void watch_field(void) {
    for (int hour = 0; hour < 24 * FIELD_DAYS; hour++) {
        start();
        if (add() & QP_TAUGHT) {
            save(knowledge, QP_KNOWLEDGE);
            costs.daily += counted();
        } else {
            uint32_t count = counted();
            costs.hour += count;
            costs.longest_hour = count > costs.longest_hour ? count : costs.longest_hour;
        }
    }
}

int main(void) {
    volatile uint8_t *top;
    __asm__ volatile("mov %0, a1" : "=r"(top));
    semihosting_read(semihosting_open("readings", SEMIHOSTING_READ), &file, sizeof file);
    bool is_soil = file.sensor.job == QP_SOIL;
    const qp_node_config config = {.kind = (qp_sensor_kind)file.sensor.job,
                                   .channels = file.sensor.channels,
                                   .rate = file.sensor.rate,
                                   .lesson_frames = is_soil ? 0 : QP_MOST_LESSON_FRAMES};
    stack_reached(top);
    if (qp_node_open(&node, &config, memory, sizeof memory) != QP_OK)
        return 1;
    node.soil.dry_at = 0.1f; /* never reached, which is the longest search for the hours left */
    while (!(add() & QP_LESSON_COMPLETE)) {
    }
    for (qp_error result = QP_BUSY; result == QP_BUSY;) {
        start();
        result = qp_node_learn(&node);
        uint32_t count = counted();
        costs.learning += count;
        costs.longest_call = count > costs.longest_call ? count : costs.longest_call;
    }
    if (!node.has_learned)
        return 2;
    costs.learning_stack = stack_reached(top);

    uint32_t knowledge_size = save(knowledge, QP_KNOWLEDGE);
    start();
    uint32_t progress_size = save(progress, QP_PROGRESS);
    costs.save = counted();
    costs.knowledge_bytes = knowledge_size, costs.progress_bytes = progress_size;
    costs.learning_bytes = qp_node_bytes(&config, QP_FOR_TRAINING);
    costs.watching_bytes = qp_node_bytes(&config, QP_FOR_INFERENCE);
    size_t size = is_soil ? costs.learning_bytes : costs.watching_bytes;
    start();
    if (qp_node_open(&node, &config, memory, size) != QP_OK ||
        qp_node_load(&node, knowledge, knowledge_size) != QP_OK ||
        qp_node_load(&node, progress, progress_size) != QP_OK)
        return 3;
    costs.load = counted();
    if (is_soil)
        watch_field();
    else
        watch_machine();
    costs.watching_stack = stack_reached(top);
    return !semihosting_write(semihosting_open("costs", SEMIHOSTING_REPLACE), &costs, sizeof costs);
}
