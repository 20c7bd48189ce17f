"""A machine's frames and rows: the numpy reference of firmware/data/framer.c and vibration.c."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.tasks.readings.readings import Readings, Recording

SPECTRUM_READINGS = 64
HOP = SPECTRUM_READINGS // 2
BANDS = 32
LEAST_VARIANCE = 0.15**2
_MISSING_BAND = -32768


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
    centred = np.nan_to_num(frames - frames[present].mean(axis=0))
    power = (np.abs(np.fft.rfft(centred, 2 * len(frames), axis=0)) ** 2).sum(axis=1)
    covariance = np.fft.irfft(power)[: len(frames) // 6]
    # A drift only ever lowers it from one lag to the next, and a cycle brings it back.
    regained = covariance - np.minimum.accumulate(covariance)
    if not regained.max() > 0.15 * covariance[0]:
        return 0
    rising = int(np.argmax(regained > 0.7 * regained.max()))
    return rising + int(np.argmax(regained[rising : rising + rising // 2 + 1]))


class Scaling(NamedTuple):
    mean: Floats
    covariance: Floats

    @classmethod
    def of(cls, frames: Floats, least_variance: float = LEAST_VARIANCE) -> Self:
        present = frames[np.isfinite(frames[:, 0])]
        return cls(present.mean(axis=0), np.cov(present.T, ddof=0) + least_variance * np.eye(BANDS))

    def standardised(self, frames: Floats) -> Floats:
        z: Floats = (frames - self.mean) / np.sqrt(np.diag(self.covariance))
        return z

    def whitened(self, frames: Floats) -> Floats:
        """Each row's length is its Mahalanobis distance."""
        z: Floats = (frames - self.mean) @ np.linalg.inv(np.linalg.cholesky(self.covariance)).T
        return z


class MachineReadings(Readings):
    noun = "vibration"
    commands = "`qapla detect`"
    head, job, features, outputs = "gaussian", 1, BANDS, 2 * BANDS
    frame_bytes, stride, least_frames, validation_share = 2 * BANDS, 1, 128, 4
    most_frames, usual_seconds, time_unit = 1536, 4 * 60, "s"

    @classmethod
    def of_frames(cls, name: str, kept: bytes, channels: int, spectra: int, rate: float) -> Self:
        none = Recording(name, np.empty((0, channels), np.float32), rate, tuple("xyz"[:channels]))
        return cls(none, 0, spectra, kept=kept)

    def frames_of(self, recording: Recording) -> Floats:
        return frames_of(recording, self.spectra)

    def frame_count(self, readings: int) -> int:
        return frame_count(readings, self.spectra)

    def seconds(self, frames: int) -> float:
        return readings_in(frames, self.spectra) / self.recording.rate

    def decode(self, data: bytes) -> Floats:
        bands = np.frombuffer(data, "<i2").reshape(-1, BANDS)
        return np.where(bands == _MISSING_BAND, np.nan, bands / 256)

    def encode(self, frames: Floats) -> bytes:
        return np.nan_to_num(np.round(256 * frames), nan=_MISSING_BAND).astype("<i2").tobytes()

    def rows_of(self, frames: Floats, training: Floats) -> tuple[Floats, Floats]:
        z = Scaling.of(training).standardised(frames)
        following = np.vstack([z[1:], np.full(BANDS, np.nan)])
        return np.nan_to_num(z), np.where(np.isnan(z), np.nan, following)

    def check(self, fewest: int, context: int) -> None:
        have, missing = len(self.present), len(self.frames) - len(self.present)
        training = self.present[: self.training_frames]
        has_run = (training[2 * context :] - training[: -2 * context] == 2 * context).any()
        if have < fewest or not has_run:
            seconds = np.ceil(1.25 * self.seconds(fewest))
            fix = f"Record at least {seconds:,.0f} seconds without a break."
            if missing:
                fix = f"In {missing:,} more, a reading is missing or the sensor is stuck. {fix}"
            raise QaplaError(
                f"{self.name} gives {have:,} frames to learn from, and the model needs {fewest}, "
                f"{2 * context + 1} of them in a row.\n{fix}"
            )

    def amount(self) -> str:
        rate, learned = self.recording.rate, self.seconds(len(self.frames))
        return (
            f"{learned:,.1f} s learned, {len(self.later) / rate:,.1f} s held back, at {rate:g} Hz"
        )

    def describe_verdicts(self, sensor: Mapping[str, str]) -> str:
        return f"{sensor['verdicts']} verdicts, of which {sensor['alarms']} were alarms"
