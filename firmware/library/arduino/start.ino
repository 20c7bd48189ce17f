
SET_LOOP_TASK_STACK_SIZE(12 * 1024);

/* With USB CDC On Boot, Serial is the native USB socket and Serial0 the UART bridge. */
static void say(const char *format, ...) {
    char line[160];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    Serial.print(line);
#if ARDUINO_USB_CDC_ON_BOOT
    Serial0.print(line);
#endif
}

void setup() {
    Serial.begin(115200);
#if ARDUINO_USB_CDC_ON_BOOT
    Serial0.begin(115200);
#endif
    if (esp_reset_reason() != ESP_RST_DEEPSLEEP)
        delay(3000); /* time to open the monitor */
    run();
}

void loop() {
    delay(1000);
}
