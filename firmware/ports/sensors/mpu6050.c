#include "mpu6050.h"

/* Registers, as InvenSense's register map names them. */
enum {
    SMPLRT_DIV = 0x19,
    CONFIG = 0x1A,
    ACCEL_CONFIG = 0x1C,
    ACCEL_CONFIG_2 =
        0x1D, /* the relatives' own filter; on an MPU-6050, a threshold that is unused */
    FIFO_EN = 0x23,
    INT_ENABLE = 0x38,
    INT_STATUS = 0x3A,
    USER_CTRL = 0x6A,
    PWR_MGMT_1 = 0x6B,
    FIFO_COUNT = 0x72,
    FIFO_R_W = 0x74,
    WHO_AM_I = 0x75
};
enum { DEVICE_RESET = 0x80, GYRO_CLOCK = 0x01, ACCEL_TO_FIFO = 0x08, FIFO_OVERFLOW = 0x10 };
enum { FIFO_ON = 0x40, FIFO_RESET = 0x04 };

/* The widest range loses nothing: a count, 0.5 mg, is still well below the part's noise. The part
 * clips before it filters, so a reading near the end of the range counts as clipped. */
enum { RANGE_16_G = 0x18, COUNTS_PER_G = 2048, CLIPPED = 31 * COUNTS_PER_G / 2 };

enum { FIRST_ADDRESS = 0x68, LAST_ADDRESS = 0x69, SAMPLE_BYTES = 6, MOST_SAMPLES = 32 };
enum { START_MS = 100, RETRY_MS = 1000 };

/* The narrowest filter, 5 Hz, suits a period of up to 100 ms. For a longer one the part runs at
 * 50 Hz, where even the smaller FIFO lasts 1.7 s. The longest period's sums still fit 32 bits. */
enum { LONGEST_FILTERED_MS = 100, AVERAGED_DIVIDER = 20, LONGEST_PERIOD_MS = 60000 };

static bool get(const qp_mpu6050 *mpu, uint8_t reg, uint8_t *bytes, uint32_t size) {
    return mpu->transfer(mpu->address, &reg, 1, bytes, size);
}

static bool set(const qp_mpu6050 *mpu, uint8_t reg, uint8_t value) {
    return mpu->transfer(mpu->address, (const uint8_t[]){reg, value}, 2, NULL, 0);
}

/* Nothing is written to a stranger: common real-time clocks have this address too. */
static bool find(qp_mpu6050 *mpu) {
    for (mpu->address = FIRST_ADDRESS; mpu->address <= LAST_ADDRESS; mpu->address++) {
        uint8_t who = 0;
        /* 0x70 to 0x74 are the MPU-6500 and 9250 families, and 0x98 is the ICM-20689. */
        if (get(mpu, WHO_AM_I, &who, 1) &&
            (who == 0x68 || who == 0x98 || (who >= 0x70 && who <= 0x74))) {
            mpu->fifo_bytes = who == 0x68 ? 1024 : 512;
            return set(mpu, PWR_MGMT_1, DEVICE_RESET);
        }
    }
    return false;
}

/* The widest filter below half the rate. Setting 0 is not among them: its clock is 8,000 Hz. */
static uint8_t filter_for(uint32_t period_ms) {
    static const uint8_t bandwidth_hz[] = {184, 94, 44, 21, 10};
    uint8_t setting = 1;
    while (setting <= sizeof bandwidth_hz && 2 * bandwidth_hz[setting - 1] * period_ms > 1000)
        setting++;
    return setting;
}

static bool configure(const qp_mpu6050 *mpu) {
    uint8_t filter = filter_for(mpu->period_ms);
    return set(mpu, PWR_MGMT_1, GYRO_CLOCK) && set(mpu, CONFIG, filter) &&
           set(mpu, ACCEL_CONFIG_2, filter) && set(mpu, SMPLRT_DIV, (uint8_t)(mpu->divider - 1)) &&
           set(mpu, ACCEL_CONFIG, RANGE_16_G) && set(mpu, INT_ENABLE, FIFO_OVERFLOW);
}

/* The FIFO is only reset while it is off. Reading the status clears it. No mean spans a gap. */
static bool restart_fifo(qp_mpu6050 *mpu) {
    uint8_t status;
    __builtin_memset(&mpu->next, 0, sizeof mpu->next);
    return set(mpu, FIFO_EN, 0) && set(mpu, USER_CTRL, 0) && set(mpu, USER_CTRL, FIFO_RESET) &&
           get(mpu, INT_STATUS, &status, 1) && set(mpu, USER_CTRL, FIFO_ON) &&
           set(mpu, FIFO_EN, ACCEL_TO_FIFO);
}

static qp_sensor_status lose(qp_mpu6050 *mpu, uint32_t now_ms) {
    mpu->stage = QP_MPU_UNSEEN;
    mpu->since_ms = now_ms;
    mpu->missing = true;
    return QP_SENSOR_MISSING;
}

/* The next stage of setting up, once the last has had its time. */
static qp_sensor_status set_up(qp_mpu6050 *mpu, uint32_t now_ms) {
    bool unseen = mpu->stage == QP_MPU_UNSEEN;
    if (now_ms - mpu->since_ms >= (!unseen ? START_MS : mpu->missing ? RETRY_MS : 0u)) {
        if (!(unseen                           ? find(mpu)
              : mpu->stage == QP_MPU_RESETTING ? configure(mpu)
                                               : restart_fifo(mpu)))
            return lose(mpu, now_ms);
        mpu->stage++;
        mpu->since_ms = now_ms;
    }
    return mpu->missing ? QP_SENSOR_MISSING : QP_SENSOR_OK;
}

void qp_mpu6050_start(qp_mpu6050 *mpu, qp_i2c_transfer transfer, const qp_recording *wanted) {
    *mpu = (qp_mpu6050){.transfer = transfer};
    if (wanted->job != QP_VIBRATION || wanted->channels != 3)
        return;
    uint32_t ms = 1; /* becomes the nearest to 1,000 / rate */
    while (ms < LONGEST_PERIOD_MS && wanted->rate * ((float)ms + 0.5f) < 1000.0f)
        ms++;
    if (wanted->rate * (float)ms > 998.0f && wanted->rate * (float)ms < 1002.0f)
        mpu->period_ms = ms;
    mpu->divider = ms <= LONGEST_FILTERED_MS ? ms : AVERAGED_DIVIDER;
}

/* Adds a sample to the next reading, as having lasted `ms`. */
static void add(qp_mpu6050 *mpu, const uint8_t *sample, uint32_t ms) {
    for (int axis = 0; axis < 3 && ms; axis++) {
        int16_t counts = (int16_t)(sample[2 * axis] << 8 | sample[2 * axis + 1]);
        mpu->next.clipped |= counts >= CLIPPED || counts <= -CLIPPED;
        mpu->next.sums[axis] += counts * (int32_t)ms;
    }
    mpu->next.ms += ms;
}

/* Writes the reading and begins the next. Returns whether it clipped. */
static bool finish(qp_mpu6050 *mpu, float *reading) {
    enum { PARTS = 256 }; /* of a count: a mean is finer than its samples */
    int32_t ms = (int32_t)mpu->period_ms;
    for (int axis = 0; axis < 3; axis++) {
        int32_t sum = mpu->next.sums[axis], parts = sum / ms * PARTS + sum % ms * PARTS / ms;
        reading[axis] = (float)parts * (1.0f / (PARTS * COUNTS_PER_G));
    }
    bool clipped = mpu->next.clipped;
    __builtin_memset(&mpu->next, 0, sizeof mpu->next);
    return clipped;
}

static uint32_t least(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

/* Takes samples from the FIFO until it has none or `capacity` readings are complete. */
static qp_sensor_status drain(qp_mpu6050 *mpu, uint32_t samples, float *values, uint32_t capacity,
                              uint32_t *count) {
    bool clipped = false;
    while (samples && *count < capacity) {
        uint8_t bytes[MOST_SAMPLES * SAMPLE_BYTES];
        uint32_t room_ms = least(capacity - *count, MOST_SAMPLES) * mpu->period_ms - mpu->next.ms;
        uint32_t taken = least(least(samples, MOST_SAMPLES), (room_ms - 1) / mpu->divider + 1);
        if (!get(mpu, FIFO_R_W, bytes, taken * SAMPLE_BYTES))
            return QP_SENSOR_MISSING;
        samples -= taken;
        for (const uint8_t *sample = bytes; taken--; sample += SAMPLE_BYTES) {
            /* A sample that straddles the end of a period is shared with the next. */
            uint32_t within_ms = least(mpu->divider, mpu->period_ms - mpu->next.ms);
            add(mpu, sample, within_ms);
            if (mpu->next.ms == mpu->period_ms)
                clipped |= finish(mpu, values + 3 * (*count)++);
            add(mpu, sample, mpu->divider - within_ms);
        }
    }
    return clipped ? QP_SENSOR_CLIPPING : QP_SENSOR_OK;
}

qp_sensor_status qp_mpu6050_read(qp_mpu6050 *mpu, uint32_t now_ms, float *values, uint32_t capacity,
                                 uint32_t *count) {
    *count = 0;
    if (!mpu->period_ms)
        return QP_SENSOR_MISSING;
    if (mpu->stage != QP_MPU_RUNNING)
        return set_up(mpu, now_ms);

    uint8_t bytes[2], status;
    if (!get(mpu, FIFO_COUNT, bytes, 2))
        return lose(mpu, now_ms);
    uint32_t waiting = (uint32_t)(bytes[0] << 8 | bytes[1]), readings = 0;
    if (waiting < SAMPLE_BYTES) { /* after a dip in its supply the part still answers, but sleeps */
        if (now_ms - mpu->since_ms >= RETRY_MS)
            return lose(mpu, now_ms);
        return mpu->missing ? QP_SENSOR_MISSING : QP_SENSOR_OK;
    }
    qp_sensor_status result = drain(mpu, waiting / SAMPLE_BYTES, values, capacity, &readings);
    /* The status comes last, so that it covers the read. */
    if (result == QP_SENSOR_MISSING || !get(mpu, INT_STATUS, &status, 1))
        return lose(mpu, now_ms);
    mpu->since_ms = now_ms;
    mpu->missing = false;
    /* A full FIFO drops bytes, not whole samples, so the axes would be mixed up from then on. */
    if (status & FIFO_OVERFLOW || waiting >= mpu->fifo_bytes)
        return restart_fifo(mpu) ? QP_SENSOR_OVERRUN : lose(mpu, now_ms);
    *count = readings;
    return result;
}
