/* From raw readings to frames. Vibration's is Welch's estimate of the spectrum: Hann windows that
 * overlap by half, with the energy of all channels added, so that the sensor may face any way. */
#include "../engine/kernels/rows.h"
#include "readings.h"

enum { N = QP_SPECTRUM_READINGS, HOP = N / 2, MOST_SPECTRA = 4096 };
#define LEAST_ENERGY 1e-20f /* below it, the sensor is stuck */
#define DYNAMIC_RANGE 1e-7f /* of the whole frame's energy; float32's rounding lies below it */

qp_error qp_framer_init(qp_framer *framer, const qp_model *model, const qp_recording *recording) {
    const qp_readings_job *job = qp_job_of(model);
    if (recording->magic != QP_RECORDING_MAGIC || recording->version != 1 ||
        recording->job != job->number || !qp_frame_bytes(model) ||
        recording->channels - 1 >= job->channels ||
        (recording->spectra != 0) != (job->number == QP_VIBRATION) ||
        recording->spectra > MOST_SPECTRA)
        return QP_ERR_INVALID;
    *framer = (qp_framer){.channels = recording->channels, .spectra = recording->spectra};
    for (int i = 0; i < N; i++)
        framer->cosines[i] = qp_cos_turns((float)i * (1.0f / N));
    return QP_OK;
}

static int bit_reversed(int i) {
    int reversed = 0;
    for (int bit = 1; bit < N; bit *= 2, i /= 2)
        reversed = 2 * reversed + i % 2;
    return reversed;
}

/* Cooley and Tukey's transform, in place, of values that lie in bit-reversed order. */
static void fft(float *real, float *imaginary, const float *cosines) {
    for (int half = 1, turn = N / 2; half < N; half *= 2, turn /= 2) {
        for (int k = 0; k < half; k++) {
            float c = cosines[k * turn], s = cosines[k * turn + N / 4];
            for (int even = k, odd = k + half; even < N; even += 2 * half, odd += 2 * half) {
                float re = qp_fma(c, real[odd], -s * imaginary[odd]);
                float im = qp_fma(c, imaginary[odd], s * real[odd]);
                real[odd] = real[even] - re;
                imaginary[odd] = imaginary[even] - im;
                real[even] += re;
                imaginary[even] += im;
            }
        }
    }
}

static void add_spectrum(float *energy, const float *readings, const float *cosines) {
    float x[N], real[N], imaginary[N] = {0};
    /* The first goes before the mean does: that is exact, so a constant leaves nothing. */
    for (int i = 0; i < N; i++)
        x[i] = qp_flush(readings[i] - readings[0]);
    float mean = qp_sum(x, N) * (1.0f / N);
    for (int i = 0; i < N; i++)
        real[bit_reversed(i)] = (x[i] - mean) * qp_fma(-0.5f, cosines[i], 0.5f);
    fft(real, imaginary, cosines);
    for (int band = 0; band < QP_BANDS; band++) {
        float re = qp_flush(real[band + 1]), im = qp_flush(imaginary[band + 1]);
        energy[band] += qp_fma(re, re, im * im);
    }
}

static void finish_frame(qp_framer *framer) {
    float total = qp_sum(framer->energy, QP_BANDS);
    bool is_missing = framer->is_missing || total < LEAST_ENERGY;
    for (int band = 0; band < QP_BANDS; band++) {
        float energy = is_missing ? 1.0f : qp_fma(total, DYNAMIC_RANGE, framer->energy[band]);
        float rounded = qp_fma(qp_log(energy), 256.0f, 0x1.8p23f) - 0x1.8p23f;
        framer->frame.bands[band] = is_missing ? QP_MISSING_BAND : (int16_t)rounded;
    }
    qp_zero(framer->energy, QP_BANDS);
    framer->summed = 0;
    framer->is_stuck = is_missing && !framer->is_missing;
    framer->is_missing = false;
}

bool qp_framer_add(qp_framer *framer, const float *reading) {
    if (!framer->spectra) {
        bool is_whole = true;
        for (uint32_t channel = 0; channel < framer->channels; channel++)
            is_whole &= qp_is_finite(qp_checked(reading[channel]));
        for (uint32_t channel = 0; channel < QP_MOST_CHANNELS; channel++)
            framer->frame.values[channel] =
                is_whole && channel < framer->channels ? qp_checked(reading[channel]) : QP_MISSING;
        return true;
    }
    for (uint32_t channel = 0; channel < framer->channels; channel++)
        framer->readings[channel][framer->held] = qp_checked(reading[channel]);
    if (++framer->held < N)
        return false;

    for (uint32_t channel = 0; channel < framer->channels; channel++) {
        float *readings = framer->readings[channel];
        if (qp_is_finite(qp_sum(readings, N)))
            add_spectrum(framer->energy, readings, framer->cosines);
        else
            framer->is_missing = true;
        qp_copy(readings, readings + HOP, HOP);
    }
    framer->held = HOP;
    if (++framer->summed < framer->spectra)
        return false;
    finish_frame(framer);
    return true;
}
