"""Frames of vibration: the numpy reference of firmware/data/framer.c."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qapla.model.arrays import Floats
from qapla.tasks.readings.readings import Recording

SPECTRUM_READINGS = 64
HOP = SPECTRUM_READINGS // 2
BANDS = 32


def frames_of(recording: Recording, spectra: int) -> Floats:
    """[frames, BANDS] of log energy, in steps of 1/256, and NaN where a frame is missing."""
    count = frame_count(len(recording), spectra)
    if not count:
        return np.empty((0, BANDS))
    values = recording.values.astype(np.float64)
    x = sliding_window_view(values, SPECTRUM_READINGS, axis=0)[::HOP][: count * spectra]
    hann = np.hanning(SPECTRUM_READINGS + 1)[:-1]
    spectrum = np.fft.rfft((x - x.mean(axis=-1, keepdims=True)) * hann)[..., 1:]
    energy = (np.abs(spectrum) ** 2).reshape(count, -1, BANDS).sum(axis=1)
    total = energy.sum(axis=1, keepdims=True)
    floor = np.where(total < 1e-20, np.nan, 1e-7 * total)
    frames: Floats = np.round(256 * np.log(energy + floor)) / 256
    return frames


def frame_count(readings: int, spectra: int) -> int:
    return max(readings - HOP, 0) // (HOP * spectra)


def readings_in(frames: int, spectra: int) -> int:
    """The number of readings that completes so many frames."""
    return HOP * (spectra * frames + 1)


def cycle_frames(frames: Floats) -> int:
    """The length of the machine's cycle in frames, or 0 if it does not repeat six times."""
    present = np.isfinite(frames[:, 0])
    if present.sum() < 12:
        return 0
    typical = np.clip(frames, *np.quantile(frames[present], [0.05, 0.95], axis=0))  # no knocks
    centred = np.nan_to_num(typical - typical[present].mean(axis=0))
    power = (np.abs(np.fft.rfft(centred, 2 * len(frames), axis=0)) ** 2).sum(axis=1)
    covariance = np.fft.irfft(power)[: len(frames) // 6]
    # A drift only ever lowers it from one lag to the next, and a cycle brings it back.
    regained = covariance - np.minimum.accumulate(covariance)
    if not regained.max() > 0.15 * covariance[0]:
        return 0
    rising = int(np.argmax(regained > 0.7 * regained.max()))
    return rising + int(np.argmax(regained[rising : rising + rising // 2 + 1]))
