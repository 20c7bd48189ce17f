/* A node on a battery: it wakes, listens, reports and sleeps. Its first wake learns the machine.
 * Hold BOOT for two seconds to wake it and say that the latest event was normal. */
#include <esp_attr.h>
#include <esp_sleep.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include <qapla.h>

#include "flash.h"
#include "report.h"
#include "sensor.h"

enum { SLEEP_SECONDS = 590, LISTEN_SECONDS = 10, LONGEST_LESSON_SECONDS = 600, MOST_PACKETS = 4 };

/* Deep sleep keeps these. After a power cut or a reset they are zeros. */
RTC_DATA_ATTR static char progress[QP_NODE_PROGRESS_BYTES];
RTC_DATA_ATTR static uint32_t progress_size;
RTC_DATA_ATTR static int64_t listened_until_us;

static qp_node node, outbox[MOST_PACKETS];
static int packets;
static qp_news all_news;

/* This clock runs on during deep sleep. */
static int64_t now_us(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return (int64_t)now.tv_sec * 1000000 + now.tv_usec;
}

static void note(qp_news news) {
    all_news |= news;
    if (news & QP_PACKET && packets < MOST_PACKETS)
        outbox[packets++] = node;
}

/* Only a wake that learns needs the larger memory. */
static bool open_node(qp_purpose purpose) {
    static void *memory;
    uint32_t size = qp_node_bytes(&sensor, purpose);
    free(memory);
    return qp_node_open(&node, &sensor, memory = malloc(size), size) == QP_OK;
}

/* Knowledge that is refused is replaced only when BOOT is held: the machine may be faulty by now,
 * and the node would learn the fault. Until then its heartbeats say that it has not learned. */
static bool may_learn(void) {
    if (flash_is_blank())
        return true;
    printf("The knowledge in flash is refused: %s. Hold BOOT to learn again.\n", node.why);
    while (!gpio_get_level(GPIO_NUM_0) && milliseconds() < 10000)
        vTaskDelay(pdMS_TO_TICKS(20));
    return boot_was_held();
}

static void listen_for(float seconds) {
    float reading[QP_MOST_CHANNELS];
    for (int32_t left = (int32_t)(seconds * sensor.rate); left > 0; left--) {
        read_sensor(reading);
        note(qp_node_add(&node, reading));
        if (boot_was_held())
            note(qp_node_accept(&node, 0));
        if (all_news & QP_LESSON_COMPLETE || packets == MOST_PACKETS)
            break;
    }
}

static void learn(void) {
    while (qp_node_learn(&node) == QP_BUSY)
        vTaskDelay(1); /* or the task watchdog would complain */
    if (node.has_learned)
        note(QP_TAUGHT);
    else
        printf("The next wake will listen again, since %s.\n", node.why);
}

static void wake(void) {
    if (!open_flash()) {
        printf("There is no partition `qapla`. Build with this example's partitions.csv.\n");
        return;
    }
    bool is_open = open_node(QP_FOR_INFERENCE);
    bool learns = is_open && !load_knowledge(&node) && may_learn();
    if (!is_open || (learns && !open_node(QP_FOR_TRAINING))) {
        printf("The node cannot open: %s.\n", node.why);
        return;
    }
    if (progress_size && qp_node_load(&node, progress, progress_size) != QP_OK)
        printf("The clock and the events begin again. Their state is refused: %s.\n", node.why);
    if (learns)
        printf("Listening to the healthy machine.\n");

    bool listens = (learns || node.has_learned) && start_sensor(&sensor);
    if (progress_size)
        note(qp_node_skip(&node, (float)(now_us() - listened_until_us) * 1e-6f));
    if (listens)
        listen_for(learns ? LONGEST_LESSON_SECONDS : LISTEN_SECONDS);
    listened_until_us = now_us();
    stop_sensor();

    /* What is slow comes after the last reading. */
    if (learns && listens)
        learn();
    if (all_news & QP_TAUGHT)
        printf(save_knowledge(&node) ? "Learned and saved.\n" : "The flash cannot be written.\n");
    const void *bytes = qp_node_save(&node, QP_PROGRESS, &progress_size);
    if (progress_size > sizeof progress) {
        printf("This model needs %u bytes in `progress`.\n", (unsigned)progress_size);
        progress_size = 0;
    }
    memcpy(progress, bytes, progress_size);
    for (int i = 0; i < packets; i++)
        send_now(&outbox[i]);
}

static void run(void) {
    boot_was_held(); /* begins to time a press that woke it */
    wake();
    vTaskDelay(pdMS_TO_TICKS(50)); /* for the last line to leave */
    esp_sleep_enable_ext0_wakeup(GPIO_NUM_0, 0);
    esp_deep_sleep(SLEEP_SECONDS * 1000000ull);
}
