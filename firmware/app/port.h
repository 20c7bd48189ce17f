/* Everything the application needs from a board. A port implements the qp_port_ functions, calls
 * qp_app_start once and then qp_app_poll for ever, all from one thread with 8 KiB of stack. */
#ifndef QAPLA_APP_PORT_H
#define QAPLA_APP_PORT_H

#include "../engine/cores.h"

#include <stdbool.h>
#include <stdint.h>

/* ---- What the application gives the port ---- */

/* Tests the engine, mounts the files and takes up the stored run, or begins the header's. */
void qp_app_start(void);

/* Answers waiting commands, then does one short piece of work or idles. */
void qp_app_poll(void);

/* ---- The board ---- */

typedef struct {
    const char *kind;        /* "esp32s3", "virtual" or "xtensa" */
    const char *profile;     /* "N16R8"; "" on a stand-in */
    const char *firmware;    /* hash of this build, in hex digits; "" if unknown */
    const char *reset_cause; /* one word: "power-on", "brownout", "watchdog", ... */
    uint32_t channels;       /* serial channels: 1 or QP_PORT_CHANNELS */
    uint32_t block_write_us; /* rough cost of saving 4 KiB; spaces the first checkpoint */
    uint32_t cycles_per_us;  /* rate of qp_port_cycles; 0 where that is no clock */
    bool has_display;        /* a display answered: call qp_port_show */
    bool counts_instructions;
    bool waits_for_host; /* train nothing, stored or new, before a `start` command */
} qp_board;

const qp_board *qp_port_board(void);

/* Runs the engine's work on both cores. The same one at every call. */
qp_cores *qp_port_cores(void);

/* Called between pieces of work and all through long loops: feed the watchdog here. */
void qp_port_breathe(void);

/* Sleeps until serial input arrives, or for about `milliseconds`. */
void qp_port_idle(uint32_t milliseconds);

/* Shows 1,024 bytes in the display's page order (screen/screen.h). The frame is valid only during
 * the call. */
void qp_port_show(const uint8_t *frame);

/* ---- Clocks. The 32-bit ones wrap; only differences are used ---- */

uint32_t qp_port_microseconds(void);
uint32_t qp_port_cycles(void);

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
