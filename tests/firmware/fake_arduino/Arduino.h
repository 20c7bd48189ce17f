/* Stands in for Arduino, FreeRTOS, ESP-IDF, an MPU-6050 and a soil probe, in simulated time. A
 * process is one wake: only the files `flash` and `rtc` outlast it. It ends by writing
 * `outcome.json`.
 *
 * The file `machine` holds what the sensor feels, in counts. These variables set the rest:
 *   NOW_MS, END_MS      the time at which it boots, and at which it is switched off
 *   PRINT_MS            how long each print takes
 *   PRESS_MS, HOLD_MS   when BOOT goes down, and for how long
 *   PROBE_64THS         the probe's output, in 64ths of a millivolt. With 0 its pin is open
 *   CUT_AFTER           the power fails after so many bytes of flash are erased or written
 */
#include <assert.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include <deque>
#include <string>

namespace fake {
inline long setting(const char *name, long usual = 0) {
    return getenv(name) ? atol(getenv(name)) : usual;
}
static const long boot_ms = setting("NOW_MS"), end_ms = setting("END_MS", 1L << 60);
static long now_ms = boot_ms, heap, most_heap, flash_bytes, lost_at_ms, read_at_ms, sleep_ms;
static bool is_sensor_on;

inline void stop() {
    FILE *file = fopen("outcome.json", "w");
    fprintf(file,
            "{\"now_ms\": %ld, \"sleep_ms\": %ld, \"most_heap\": %ld, \"flash_bytes\": %ld, "
            "\"lost_at_ms\": %ld, \"read_at_ms\": %ld, \"is_sensor_on\": %d}",
            now_ms, sleep_ms, most_heap, flash_bytes, lost_at_ms, read_at_ms, is_sensor_on);
    exit(fclose(file));
}

inline void *map(const char *name, int flags) {
    void *bytes = mmap(NULL, 1 << 24, PROT_READ | PROT_WRITE, flags, open(name, O_RDWR), 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}
} // namespace fake

/* ---- FreeRTOS: the sketch's task and one more ---- */

#define pdMS_TO_TICKS(ms) (ms)
enum { portTICK_PERIOD_MS = 1, portMAX_DELAY = -1, tskIDLE_PRIORITY = 0 };
static struct {
    ucontext_t context;
    long due_ms;
} fake_tasks[2];
static int fake_running, fake_task_count = 1;

inline uint32_t xTaskGetTickCount() {
    return (uint32_t)(fake::now_ms - fake::boot_ms);
}
inline void vTaskDelay(long ms) {
    int from = fake_running;
    fake_tasks[from].due_ms = fake::now_ms + ms;
    fake_running = fake_task_count == 2 && fake_tasks[1].due_ms < fake_tasks[0].due_ms;
    if ((fake::now_ms = fake_tasks[fake_running].due_ms) >= fake::end_ms)
        fake::stop();
    if (fake_running != from)
        swapcontext(&fake_tasks[from].context, &fake_tasks[fake_running].context);
}
inline void xTaskCreate(void (*task)(void *), const char *, int, void *argument, int, void *) {
    static char stack[1 << 16];
    assert(fake_task_count++ == 1);
    getcontext(&fake_tasks[1].context);
    fake_tasks[1].context.uc_stack.ss_sp = stack;
    fake_tasks[1].context.uc_stack.ss_size = sizeof stack;
    makecontext(&fake_tasks[1].context, (void (*)())task, 1, argument);
    fake_tasks[1].due_ms = fake::now_ms;
}

typedef struct Queue {
    size_t length, item_bytes;
    std::deque<std::string> items;
} *QueueHandle_t;
inline QueueHandle_t xQueueCreate(size_t length, size_t item_bytes) {
    return new Queue{length, item_bytes, {}};
}
inline void xQueueSend(QueueHandle_t queue, const void *item, long ticks) {
    while (ticks-- && queue->items.size() == queue->length)
        vTaskDelay(1);
    if (queue->items.size() < queue->length)
        queue->items.emplace_back((const char *)item, queue->item_bytes);
}
inline bool xQueueReceive(QueueHandle_t queue, void *item, long) {
    while (queue->items.empty())
        vTaskDelay(100);
    memcpy(item, queue->items.front().data(), queue->item_bytes);
    queue->items.pop_front();
    return true;
}

/* ---- Arduino ---- */

#define SET_LOOP_TASK_STACK_SIZE(size) static_assert((size) > 0, "")
#define delay vTaskDelay
struct Socket {
    FILE *file;
    int baud;
    void begin(int rate) {
        baud = rate;
    }
    void print(const char *text) {
        vTaskDelay(fake::setting("PRINT_MS"));
        if (baud)
            fputs(text, file);
    }
};
#if ARDUINO_USB_CDC_ON_BOOT
static Socket Serial = {stderr, 0}, Serial0 = {stdout, 0};
#else
static Socket Serial = {stdout, 0};
#endif

/* The bus, and the registers of the MPU-6050 that pace its FIFO. With no `machine` it is absent. */
struct TwoWire {
    const int16_t *machine = (const int16_t *)fake::map("machine", MAP_PRIVATE);
    size_t buffer_bytes = 128;
    uint8_t address, reg, registers[128];
    long next_ms; /* when the oldest sample in the FIFO was taken */

    long waiting() {
        bool is_filling = fake::is_sensor_on && registers[0x23] && fake::now_ms >= next_ms;
        return is_filling ? (fake::now_ms - next_ms) / (registers[0x19] + 1) * 6 : 0;
    }
    void setBufferSize(size_t bytes) {
        buffer_bytes = bytes;
    }
    bool begin(int, int, uint32_t) {
        return true;
    }
    void beginTransmission(uint8_t to) {
        address = to;
    }
    void write(const uint8_t *bytes, size_t size) {
        reg = bytes[0];
        if (size == 2 && machine) {
            registers[reg] = bytes[1];
            fake::is_sensor_on = !(registers[0x6B] & 0xC0);
            next_ms = reg == 0x23 ? fake::now_ms : next_ms;
        }
    }
    int endTransmission(bool) {
        return machine && address == 0x68 ? 0 : 2;
    }
    size_t requestFrom(uint8_t, size_t size, bool) {
        return size <= buffer_bytes ? size : 0;
    }
    size_t readBytes(uint8_t *bytes, size_t size) {
        static const long samples = fake::setting("SAMPLES");
        long held = waiting() < 1024 ? waiting() : 1024, period = registers[0x19] + 1;
        bytes[0] = reg == 0x75 ? 0x68 : reg == 0x72 ? (uint8_t)(held >> 8) : 0;
        if (reg == 0x72)
            bytes[1] = (uint8_t)held;
        if (reg == 0x72 && held == 1024)
            fake::lost_at_ms = fake::now_ms;
        for (size_t i = 0; reg == 0x74 && i < size; i += 6, next_ms += period) {
            memcpy(bytes + i, machine + next_ms / period % samples * 3, 6);
            fake::read_at_ms = fake::now_ms;
        }
        return size;
    }
};
TwoWire Wire;

/* ---- ESP-IDF ---- */

#define ESP_IDF_VERSION_MAJOR 5
enum { ESP_OK, MALLOC_CAP_8BIT, ESP_RST_POWERON, ESP_RST_DEEPSLEEP };
enum gpio_num_t { GPIO_NUM_0, GPIO_NUM_MAX = 49 };
enum { GPIO_MODE_INPUT, GPIO_MODE_OUTPUT, GPIO_PULLUP_ENABLE };
struct gpio_config_t {
    uint64_t pin_bit_mask;
    int mode, pull_up_en;
};
static uint64_t fake_outputs;
inline void gpio_config(const gpio_config_t *pins) {
    fake_outputs |= pins->mode == GPIO_MODE_OUTPUT ? pins->pin_bit_mask : 0;
}
inline int gpio_get_level(int) {
    static const long down = fake::setting("PRESS_MS"), up = down + fake::setting("HOLD_MS");
    return fake::now_ms < down || fake::now_ms >= up;
}

/* The probe is on GPIO 4, and is supplied by GPIO 5. It takes 0.3 s to settle. */
static long fake_powered_ms;
static int fake_pull_downs; /* a bit for the digital one, and a bit for the RTC's */
inline void gpio_set_level(gpio_num_t pin, uint32_t level) {
    assert(pin == 5 && fake_outputs >> pin & 1);
    fake::is_sensor_on = level;
    fake_powered_ms = fake::now_ms;
}
#define gpio_pulldown_en(pin) (fake_pull_downs |= (pin) == 4)
#define gpio_pulldown_dis(pin) (fake_pull_downs &= ~1)
#define rtc_gpio_pulldown_en(pin) (fake_pull_downs |= 2 * ((pin) == 4))
#define rtc_gpio_pulldown_dis(pin) (fake_pull_downs &= ~2)
inline void esp_rom_delay_us(uint32_t) {}
/* Its noise is such that the mean of 64 conversions is exact. */
inline uint32_t analogReadMilliVolts(uint8_t pin) {
    static long conversions, level = fake::setting("PROBE_64THS");
    fake::read_at_ms = fake::now_ms;
    if (pin != 4 || !level)
        return fake_pull_downs == 3 ? 0 : 1234;
    bool is_settled = fake::is_sensor_on && fake::now_ms >= fake_powered_ms + 300;
    return is_settled ? (uint32_t)(level + conversions++ % 64) / 64 : 0;
}

/* As much as a chip with no PSRAM can be counted on to have, and not zeroed. */
inline void *heap_caps_aligned_alloc(size_t, size_t size, int) {
    if (!size || fake::heap + size > 256 * 1024)
        return NULL;
    fake::heap += (long)size;
    fake::most_heap = fake::heap > fake::most_heap ? fake::heap : fake::most_heap;
    long *block = (long *)memset(malloc(size + 16), 0xA5, size + 16);
    block[0] = (long)size;
    return block + 2;
}
inline void heap_caps_free(void *memory) {
    fake::heap -= memory ? ((long *)memory)[-2] : 0;
}
#define malloc(size) heap_caps_aligned_alloc(4, size, MALLOC_CAP_8BIT)
#define free heap_caps_free

enum { ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY, ESP_PARTITION_MMAP_DATA };
typedef int esp_partition_mmap_handle_t;
struct esp_partition_t {
    uint32_t size;
    uint8_t *bytes;
};
inline const esp_partition_t *esp_partition_find_first(int, int, const char *) {
    static esp_partition_t found = {(uint32_t)fake::setting("PARTITION_BYTES"),
                                    (uint8_t *)fake::map("flash", MAP_SHARED)};
    return found.bytes ? &found : NULL;
}
inline void esp_partition_mmap(const esp_partition_t *partition, size_t at, size_t, int,
                               const void **mapped, int *) {
    *mapped = partition->bytes + at;
}
/* With no `bytes` it erases. A write can only clear bits. */
inline int esp_partition_write(const esp_partition_t *partition, size_t at, const void *bytes,
                               size_t size) {
    static const long cut = fake::setting("CUT_AFTER", -1);
    assert(at + size <= partition->size);
    for (size_t i = 0; i < size; i++, fake::flash_bytes++) {
        if (fake::flash_bytes == cut)
            remove("rtc"), fake::stop();
        uint8_t *byte = partition->bytes + at + i;
        *byte = bytes ? *byte & ((const uint8_t *)bytes)[i] : 0xFF;
    }
    return ESP_OK;
}
inline int esp_partition_erase_range(const esp_partition_t *partition, size_t at, size_t size) {
    assert(at % 4096 == 0 && size % 4096 == 0);
    return esp_partition_write(partition, at, NULL, size);
}

#define RTC_DATA_ATTR __attribute__((section("rtc")))
#define gettimeofday(time, zone) (*(time) = {fake::now_ms / 1000, fake::now_ms % 1000 * 1000})
extern char __start_rtc[] __attribute__((weak)), __stop_rtc[] __attribute__((weak));
static const void *const fake_rtc = fake::map("rtc", MAP_PRIVATE);
inline int esp_reset_reason() {
    return fake_rtc ? ESP_RST_DEEPSLEEP : ESP_RST_POWERON;
}
inline void esp_sleep_enable_ext0_wakeup(int, int) {}
inline void esp_deep_sleep(uint64_t us) {
    FILE *file = fopen("rtc", "wb");
    fwrite(__start_rtc, 1, __stop_rtc - __start_rtc, file);
    fclose(file);
    fake::sleep_ms = (long)(us / 1000);
    fake::stop();
}

void setup();
int main() {
    if (fake_rtc)
        memcpy(__start_rtc, fake_rtc, __stop_rtc - __start_rtc);
    setup();
    if (fake_task_count == 2)
        vTaskDelay(fake::end_ms - fake::now_ms);
    fake::stop();
}
