/* Everything the application needs from a board. A port implements these functions, and runs the
 * application as app.h says. */
#ifndef QAPLA_APP_PORT_H
#define QAPLA_APP_PORT_H

#include "qapla_readings.h"

/* ---- The board ---- */

enum { QP_PORT_PACKET_BYTES = 51 }; /* at most */
typedef void (*qp_packet_handler)(const uint8_t *bytes, uint32_t size);

/* The voltages that a soil probe reads as 0 and as 100. If both are zero, it reads millivolts. */
typedef struct {
    int32_t dry_mv, wet_mv;
} qp_soil_scale;

typedef struct {
    const char *kind;        /* "esp32s3", "virtual", "xtensa" or "browser" */
    const char *profile;     /* "N16R8"; "" on a stand-in */
    const char *firmware;    /* hash of this build, in hex digits; "" if unknown */
    const char *wiring;      /* pins and calibration, for a host to keep when it flashes; or NULL */
    const char *reset_cause; /* one word: "power-on", "brownout", "watchdog", ... */
    uint32_t channels;       /* serial channels: 1 or QP_PORT_CHANNELS */
    uint32_t block_write_us; /* rough cost of saving 4 KiB; spaces the first checkpoint */
    uint32_t cycles_per_us;  /* rate of qp_port_cycles; 0 where that is no clock */
    bool has_display;        /* a display answered: call qp_port_show */
    bool counts_instructions;
    bool waits_for_host; /* train nothing, stored or new, before a `start` command */
    /* The calibration that this firmware was flashed with; zeros on a stand-in. */
    qp_soil_scale soil_scale;
    /* Is handed each packet (docs/formats.md), to send by radio. May be NULL. The bytes are valid
     * only during the call. The chip's port moves the call to a task of its own, where it may take
     * as long as it needs; on any other port it should take under 0.1 s. */
    qp_packet_handler on_packet;
} qp_board;

const qp_board *qp_port_board(void);

/* What runs this model's stages on both cores; NULL to run the halves in turn. */
qp_runner qp_port_runner(const qp_model *model);

/* Called between pieces of work and all through long loops. */
void qp_port_feed_watchdog(void);

/* Sleeps until serial input arrives, or for about `milliseconds`. */
void qp_port_idle(uint32_t milliseconds);

/* Shows 1,024 bytes in the display's page order (screen/screen.h). The frame is valid only during
 * the call. */
void qp_port_show(const uint8_t *frame);

/* How many milliseconds the latest press of the BOOT button lasted. Each press is returned once,
 * after its release, however seldom this is called; otherwise 0. A stand-in has no button. */
uint32_t qp_port_button(void);

/* ---- Clocks. They wrap, so only differences are used ---- */

uint32_t qp_port_milliseconds(void); /* since reset */
uint32_t qp_port_microseconds(void);
uint32_t qp_port_cycles(void);

static inline uint32_t qp_ms_since(uint32_t then) {
    return qp_port_milliseconds() - then;
}

/* Running totals, or zeros where nothing counts. `busier_core` takes each two-core section as its
 * longer half. */
typedef struct {
    uint64_t all, busier_core;
} qp_instructions;

void qp_port_instructions(qp_instructions *executed);

/* ---- Memory ---- */

typedef enum { QP_RAM_INTERNAL, QP_RAM_EXTERNAL } qp_ram;

/* Returns 16-byte aligned memory of that kind, not cleared, or NULL. A stand-in has one pool. */
void *qp_port_allocate(qp_ram kind, uint32_t bytes);

/* Gives back the most recent allocation still held, so a port may allocate as from a stack. */
void qp_port_release(void *memory);

/* The largest allocation of that kind that would succeed now. */
uint32_t qp_port_free_bytes(qp_ram kind);

/* ---- Serial. Raw bytes, with no line-ending translation ---- */

enum { QP_PORT_CHANNELS = 2 };

/* Takes up to `capacity` waiting bytes and returns how many. Never waits. A port buffers at least
 * 2 KiB of input for each channel. */
uint32_t qp_port_serial_read(uint32_t channel, uint8_t *bytes, uint32_t capacity);

/* Queues a line of at most 512 bytes, or drops it and returns false. With `may_wait` (a reply) it
 * waits a bounded time for room, about 250 ms; without (an event) it never waits. */
bool qp_port_serial_write(uint32_t channel, const uint8_t *bytes, uint32_t size, bool may_wait);

/* ---- The sensor ---- */

typedef enum {
    QP_SENSOR_OK,
    QP_SENSOR_MISSING, /* the port keeps trying by itself */
    QP_SENSOR_CLIPPING,
    QP_SENSOR_OVERRUN, /* readings were lost, because nobody took them in time */
    QP_SENSOR_STATE    /* no fault: the last state of a sensor that reports only changes */
} qp_sensor_status;

/* Asks for readings of that job, channels and rate. A soil probe's are on that scale. Its first is
 * due at once, and it keeps its hours if this is called again. */
void qp_port_sensor_start(const qp_recording *wanted, qp_soil_scale scale);

/* Takes up to `capacity` waiting readings, a float for each channel, and never waits. After a fault
 * the readings are not used. A soil probe counts one for every hour, faulty or not. */
qp_sensor_status qp_port_sensor_read(float *values, uint32_t capacity, uint32_t *count);

/* ---- Files: one flat folder, short names, at most QP_PORT_FILES open at once ---- */

enum { QP_PORT_FILES = 3 };

typedef enum {
    QP_STORAGE_READY,
    QP_STORAGE_WAS_BLANK,  /* held nothing at all, so the port has just formatted it */
    QP_STORAGE_UNMOUNTABLE /* holds something else, or is absent; left untouched */
} qp_storage;

qp_storage qp_port_mount(void);

/* Formats and mounts unmountable storage. Called for the `erase` command alone. */
bool qp_port_format(void);

/* The file functions return one of these on failure. */
enum { QP_FILE_MISSING = -1, QP_FILE_FULL = -2, QP_FILE_FAILED = -3 };

typedef enum {
    QP_FILE_READ,
    QP_FILE_CREATE, /* write a file from empty */
    QP_FILE_UPDATE  /* write over or after a file's bytes, creating it if missing */
} qp_file_mode;

/* Returns a handle, 0 or more. No file is opened twice, nor renamed or removed while open. */
int32_t qp_port_open(const char *name, qp_file_mode mode);

int32_t qp_port_size(int32_t file);

/* Returns the bytes read, fewer than `size` only at the file's end. */
int32_t qp_port_read(int32_t file, uint32_t offset, void *bytes, uint32_t size);

/* Writes all the bytes and returns 0. `offset` is never past the end, and most often at it. */
int32_t qp_port_write(int32_t file, uint32_t offset, const void *bytes, uint32_t size);

/* Frees the handle whatever happens. What was written is safe once this returns 0. */
int32_t qp_port_close(int32_t file);

/* Atomic: after a power cut `to` is either what it was or what `from` was. */
int32_t qp_port_rename(const char *from, const char *to);

int32_t qp_port_remove(const char *name);

#endif
