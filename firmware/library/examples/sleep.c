/* A node on a battery: it wakes, listens, reports and sleeps. Its first wake learns the machine.
 * Hold BOOT for two seconds to wake it and say that the latest event was normal. */
#include <qapla.h>

#include "report.h"
#include "sensor.h"
#include "sleeper.h"

enum { SLEEP_SECONDS = 590, LISTEN_SECONDS = 10, LONGEST_LESSON_SECONDS = 600, MOST_PACKETS = 4 };

RTC_DATA_ATTR static int64_t listened_until_us;

static qp_node node, outbox[MOST_PACKETS];
static int packets;
static qp_news all_news;

static void note(qp_news news) {
    all_news |= news;
    if (news & QP_PACKET && packets < MOST_PACKETS)
        outbox[packets++] = node;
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

static void wake(void) {
    if (!open_node(&node, &sensor, QP_FOR_INFERENCE))
        return;
    /* Only a wake that learns needs the larger memory. */
    bool learns = !load_knowledge(&node) && may_learn();
    if (learns && !open_node(&node, &sensor, QP_FOR_TRAINING))
        return;
    load_progress(&node);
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
        note(learn(&node));
    if (all_news & QP_TAUGHT)
        printf(save_knowledge(&node) ? "Learned and saved.\n" : "The flash cannot be written.\n");
    save_progress(&node);
    for (int i = 0; i < packets; i++)
        send_now(&outbox[i]);
}

static void run(void) {
    boot_was_held(); /* begins to time a press that woke it */
    wake();
    finish_printing();
    esp_sleep_enable_ext0_wakeup(GPIO_NUM_0, 0);
    esp_deep_sleep(SLEEP_SECONDS * 1000000ull);
}
