"""A recording, split and ready to train on, and the bytes in which it goes to a board."""

import hashlib
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qapla.data.readings import soil, vibration
from qapla.data.readings.recording import HOURLY, Floats, Job, Recording
from qapla.errors import QaplaError

MAGIC = b"QPRD"
VERSION = 1
HEADER = struct.Struct("<4sIIIIfII")  # qp_recording
_MISSING_BAND = -32768


class JobRules(NamedTuple):
    """firmware/data/readings.h describes these."""

    number: int  # a QP_JOB_
    features: int
    outputs: int
    frame_bytes: int
    stride: int
    fewest: int
    validation_share: int
    rows: Callable[[Floats, Floats], tuple[Floats, Floats]]


JOBS: dict[Job, JobRules] = {
    "vibration": JobRules(1, 32, 64, 64, 1, 128, 4, vibration.rows),
    "soil": JobRules(2, 24, 8, 4, 6, 11 * soil.DAY, 10, soil.rows),
}


class Kept(NamedTuple):
    frames: bytes
    sha256: str


class Split(NamedTuple):
    """Frames from `first` train, and those from `validation` up to `end` validate."""

    first: int
    validation: int
    end: int


@dataclass(frozen=True, eq=False)
class Readings:
    """A board gets the first `learned` readings of `recording`, and the report judges the rest.

    `test` is another recording for the report: for soil, to judge on instead.
    """

    job: Job
    recording: Recording
    learned: int
    spectra: int = 0  # in a frame of vibration
    test: Recording | None = None
    is_simulated: bool = False
    kept: Kept | None = None  # in place of raw readings, which `recording` then lacks

    format: ClassVar[int] = 3  # of a run's folder
    is_klingon: ClassVar[bool] = False

    @classmethod
    def of_frames(cls, name: str, header: bytes, frames: bytes, sha256: str | None = None) -> Self:
        """From what a board keeps: a qp_recording and qp_frames, and perhaps the image's hash."""
        _, _, number, channels, spectra, rate, *_ = HEADER.unpack(header[: HEADER.size])
        job = next(job for job, rules in JOBS.items() if rules.number == number)
        kept = Kept(frames, sha256 or hashlib.sha256(frames).hexdigest())
        if job == "vibration":
            none = Recording(
                name, np.empty((0, channels), np.float32), rate, tuple("xyz"[:channels])
            )
            return cls(job, none, 0, spectra, kept=kept)
        values = np.frombuffer(frames, "<f4")[:, None]
        hours = Recording(
            name, values, HOURLY, ("water",), 3600 * np.arange(len(values), dtype=np.float64)
        )
        return cls(job, hours, len(values), kept=kept)

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def notes(self) -> tuple[str, ...]:
        return self.recording.notes

    @property
    def rules(self) -> JobRules:
        return JOBS[self.job]

    @property
    def earlier(self) -> Recording:
        return self.recording[: self.learned]

    @property
    def later(self) -> Recording:
        return self.recording[self.learned :]

    @cached_property
    def sha256(self) -> str:
        """Of all that training sees, so not of the name or of how the file was saved."""
        return self.kept.sha256 if self.kept else hashlib.sha256(self.image()).hexdigest()

    @cached_property
    def held_back_sha256(self) -> str:
        """Of the readings that no board is sent, on which the report evaluates."""
        parts = [part.values.tobytes() for part in (self.later, self.test) if part]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def image(self) -> bytes:
        """A qp_recording and the earlier readings."""
        values = self.earlier.values
        data = np.where(np.isnan(values), np.float32("nan"), values).astype("<f4").tobytes()
        about = (self.rules.number, values.shape[1], self.spectra, self.recording.rate, len(values))
        return HEADER.pack(MAGIC, VERSION, *about, zlib.crc32(data)) + data

    def frames_of(self, recording: Recording) -> Floats:
        """[frames, bands] of vibration, or [hours] of soil. NaN is missing."""
        if self.job == "soil":
            return recording.values[:, 0].astype(np.float64)
        return vibration.frames_of(recording, self.spectra)

    @cached_property
    def frames(self) -> Floats:
        """Those that a board makes of the earlier readings."""
        return self.decode(self.kept.frames) if self.kept else self.frames_of(self.earlier)

    def decode(self, data: bytes) -> Floats:
        """From qp_frames."""
        if self.job == "soil":
            return np.frombuffer(data, "<f4").astype(np.float64)
        bands = np.frombuffer(data, "<i2").reshape(-1, vibration.BANDS)
        frames: Floats = np.where(bands == _MISSING_BAND, np.nan, bands / 256)
        return frames

    def encode(self, frames: Floats) -> bytes:
        if self.job == "soil":
            return frames.astype("<f4").tobytes()
        return np.nan_to_num(np.round(256 * frames), nan=_MISSING_BAND).astype("<i2").tobytes()

    def seconds(self, frames: int, rate: float | None = None) -> float:
        """How long it takes to complete so many frames of vibration."""
        return vibration.readings_in(frames, self.spectra) / (rate or self.recording.rate)

    @cached_property
    def present(self) -> NDArray[np.intp]:
        """The frames that are not missing."""
        return np.flatnonzero(np.isfinite(self.frames if self.job == "soil" else self.frames[:, 0]))

    @property
    def training_frames(self) -> int:
        return len(self.present) - len(self.present) // self.rules.validation_share

    @property
    def split(self) -> Split:
        return Split(
            int(self.present[0]), int(self.present[self.training_frames]), len(self.frames)
        )

    def rows(self, end: int) -> tuple[Floats, Floats]:
        """The inputs and targets of a row at each frame, as if there were none from `end` on."""
        first, validation, _ = self.split
        return self.rules.rows(self.frames[:end], self.frames[first:validation])

    def fewest(self, context: int) -> int:
        """Frames that a model can learn from."""
        return max(self.rules.fewest, 6 * (self.rules.stride * (context - 1) + 2))

    def check(self, context: int) -> None:
        """Refuses what qp_readings_init would, with the cause in the user's terms."""
        fewest = self.fewest(context)
        have, missing = len(self.present), len(self.frames) - len(self.present)
        if self.job == "soil":
            if have < fewest:
                raise QaplaError(
                    f"{self.name} has readings in {have:,} of the hours to learn from, and the "
                    f"model needs {fewest}.\nRecord hourly for two weeks, or less often for longer."
                )
            changes = soil.daily_changes(self.frames[: self.split.validation])
            if len(changes) < soil.DAY:
                raise QaplaError(f"{self.name} has too few readings a day apart.\nRecord hourly.")
            if changes.mean() < 1e-12:
                raise QaplaError(f"The readings in {self.name} never change.\nCheck the probe.")
            return
        training = self.present[: self.training_frames]
        has_run = (training[2 * context :] - training[: -2 * context] == 2 * context).any()
        if have < fewest or not has_run:
            seconds = np.ceil(1.25 * self.seconds(fewest))
            cure = f"Record at least {seconds:,.0f} seconds without a break."
            if missing:
                cure = f"In {missing:,} more, a reading is missing or the sensor is stuck. {cure}"
            raise QaplaError(
                f"{self.name} gives {have:,} frames to learn from, and the model needs {fewest}, "
                f"{2 * context + 1} of them in a row.\n{cure}"
            )
