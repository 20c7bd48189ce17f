"""A machine's readings, and the network's rows: the numpy reference of firmware/data/machine.c."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qapla.engine.descriptor import Descriptor
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe
from qapla.tasks.machine.frames import (
    BANDS,
    SPECTRUM_READINGS,
    frame_count,
    frames_of,
    readings_in,
)
from qapla.tasks.machine.node import Node
from qapla.tasks.machine.presets import CHANNELS, SIGNALS, VIBRATION
from qapla.tasks.readings.engine import make_frames
from qapla.tasks.readings.readings import Part, Readings, Recording
from qapla.tasks.task import Trained

_MISSING_BAND, _FARTHEST_ROW = -32768, 64
_PERIOD, _VALIDATING, _LEAD_IN = 8, 2, 2  # in contexts, as in firmware/data/frames.h


@dataclass(frozen=True, eq=False)
class MachineReadings(Readings):
    """Vibration, all of which is learned. `frames` are those of the lesson."""

    noun = "vibration"
    commands = "`qapla detect`"
    head, job, features, outputs = "gaussian", 1, BANDS, 2 * BANDS
    frame_bytes, stride, least_frames, validation_share = 2 * BANDS, 1, 128, 4
    most_frames, usual_seconds, time_unit = 1536, 4 * 60, "s"
    unit: ClassVar[str] = "frames"
    preset: ClassVar[Recipe] = VIBRATION
    pieces: ClassVar[int] = 12  # of a long recording, which make up the lesson

    @classmethod
    def of_frames(cls, name: str, kept: bytes, channels: int, spectra: int, rate: float) -> Self:
        names = tuple("xyz"[:channels] if spectra else map(str, range(1, channels + 1)))
        none = Recording(name, np.empty((0, channels), np.float32), rate, names)
        return cls(none, 0, spectra, kept=kept)

    def frames_of(self, recording: Recording) -> Floats:
        return frames_of(recording, self.spectra)

    def exact_frames(self, recording: Recording) -> Floats:
        """With a board's bits."""
        model = load_library().model(Descriptor(self.preset, 1))
        return self.decode(make_frames(model, self, recording))

    def frame_count(self, readings: int) -> int:
        return frame_count(readings, self.spectra)

    def readings_in(self, frames: int) -> int:
        return readings_in(frames, self.spectra)

    def first_reading(self, frame: int) -> int:
        return self.readings_in(frame) - self.readings_in(0)

    def seconds(self, frames: int) -> float:
        return self.readings_in(frames) / self.recording.rate

    def cause(self, index: int) -> str:
        """The name of one of a frame's values."""
        hz = (index + 1) * self.recording.rate / SPECTRUM_READINGS
        return f"{np.format_float_positional(hz, 3, fractional=False, trim='-')} Hz"

    def decode(self, data: bytes) -> Floats:
        bands = np.frombuffer(data, "<i2").reshape(-1, BANDS)
        return np.where(bands == _MISSING_BAND, np.nan, bands / 256)

    def encode(self, frames: Floats) -> bytes:
        return np.nan_to_num(np.round(256 * frames), nan=_MISSING_BAND).astype("<i2").tobytes()

    def scaling(self) -> tuple[Floats, Floats]:
        """The mean and the deviation of each of a frame's values."""
        present = self.frames[self.present]
        return present.mean(axis=0), np.hypot(present.std(axis=0), 0.15)

    @cached_property
    def frames(self) -> Floats:
        lesson = (self.kept or b"")[: self.most_frames * self.frame_bytes]
        return self.decode(lesson) if lesson else self.frames_of(self.earlier)

    @cached_property
    def healthy(self) -> Floats:
        """Every frame once, in order, with a board's bits."""
        if len(self.recording):
            return self.exact_frames(self.recording)
        kept = self.decode(self.kept or b"")
        return kept[self.most_frames :] if len(kept) > self.most_frames else kept

    def with_lesson(self, frames: Floats) -> Floats:
        """Frames that are too many for a lesson follow one, which is drawn from all over them."""
        if len(frames) <= self.most_frames:
            return frames
        size, present = self.most_frames // self.pieces, np.flatnonzero(np.isfinite(frames[:, 0]))
        starts = np.linspace(0, max(len(present) - size, 0), self.pieces).astype(int)
        pieces = frames.take(np.r_[present, 0][starts, None] + np.arange(size), 0, mode="wrap")
        pieces[:, -1] = np.nan
        return np.vstack([*pieces, frames])

    def parts(self, context: int) -> tuple[Part, Part]:
        mean, deviation = self.scaling()
        z = np.clip((self.frames - mean) / deviation, -_FARTHEST_ROW, _FARTHEST_ROW)
        lead_in, period = _LEAD_IN * context, _PERIOD * context
        ends = (lead_in, -(lead_in + len(z)) % period)
        padded = np.pad(z, (ends, (0, self.features - z.shape[1])), constant_values=np.nan)

        def part(offset: int, size: int, first: int) -> Part:
            blocks = padded.reshape(-1, period, self.features)[:, offset : offset + size]
            rows = np.vstack([*np.pad(blocks, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)])
            whole, rest = divmod(lead_in + len(z) - offset, period)
            rows = rows[: whole * (size + 1) + min(rest, size)]
            following = np.vstack([rows[1:], np.full(self.features, np.nan)])
            targets = np.where(np.isnan(rows), np.nan, following)
            return Part(np.nan_to_num(rows), targets, np.flatnonzero(~np.isnan(rows[:, 0])), first)

        training = period - _VALIDATING * context
        return part(0, training, lead_in), part(training, period - training, 0)

    def file_bytes(self, recipe: Recipe) -> list[int]:
        """What a node has been taught is saved beside its earlier version."""
        knowledge = load_library().ffi.sizeof("qp_knowledge") + 4 * make_layout(recipe).parameters
        return [*super().file_bytes(recipe), knowledge, knowledge]

    def check(self, fewest: int, context: int) -> None:
        have, missing = len(self.present), len(self.frames) - len(self.present)
        if have < fewest:
            raise QaplaError(
                f"{self.name} gives {have:,} {self.unit} to learn from, and the model needs "
                f"{fewest}.\n{self._longer(fewest, missing)}"
            )
        training = self.parts(context)[0].present
        if not (training[context:] - training[:-context] == context).any():
            raise QaplaError(
                f"{self.name} has too many gaps: the model needs {context + 1} {self.unit} in a "
                f"row.\n{self._longer(fewest, missing)}"
            )

    def verify(self, recipe: Recipe) -> None:
        """The node's own check needs no network, so there is no need to wait for training."""
        if self.wanted is None:
            untrained = np.zeros(make_layout(recipe).parameters)
            Node(recipe, self).learn(self.with_lesson(self.healthy), untrained)

    def _longer(self, fewest: int, missing: int) -> str:
        fix = f"Record at least {np.ceil(self.seconds(fewest)):,.0f} seconds without a break."
        lost = f"In {missing:,} more, a reading is missing or the sensor is stuck. "
        if self.recording.rate < 5:
            fix += " For slow channels, such as temperatures, use the recipe signals."
        return lost * bool(missing) + fix

    def node(self, run: Trained) -> Node:
        """What a board holds after that run on these readings."""
        node = Node(run.recipe, self)
        if self.taught:
            node.load(self.taught)
        else:
            node.learn(self.with_lesson(self.healthy), None if self.outdated else run.weights)
        return node

    def amount(self) -> str:
        rate = self.recording.rate
        learned = self.learned / rate or self.seconds(len(self.healthy))
        return f"{learned:,.1f} s at {rate:g} Hz"

    def describe_verdicts(self, sensor: Mapping[str, str]) -> str:
        verdicts, alarms, events = (
            f"{sensor[key]} {key.removesuffix('s' * (sensor[key] == '1'))}"
            for key in ("verdicts", "alarms", "events")
        )
        return f"{verdicts}, with {alarms} in {events}"


class SignalsReadings(MachineReadings):
    """A frame is one row of slow channels."""

    noun = "signals"
    job, features, outputs = 3, CHANNELS, 2 * CHANNELS
    least_frames, usual_seconds, unit = 240, 10**9, "rows"
    preset = SIGNALS
    pieces = 4  # long enough to show a channel's drift

    def frames_of(self, recording: Recording) -> Floats:
        values = recording.values.astype(np.float64)
        return np.where((np.abs(values) <= 1e12).all(axis=1, keepdims=True), values, np.nan)

    def frame_count(self, readings: int) -> int:
        return readings

    def readings_in(self, frames: int) -> int:
        return frames

    def cause(self, index: int) -> str:
        return self.recording.columns[index]

    def decode(self, data: bytes) -> Floats:
        values = np.frombuffer(data, "<f4").reshape(-1, CHANNELS)
        return values[:, : len(self.recording.columns)].astype(np.float64)

    def encode(self, frames: Floats) -> bytes:
        unused = ((0, 0), (0, CHANNELS - frames.shape[1]))
        return np.pad(frames, unused, constant_values=np.nan).astype("<f4").tobytes()

    def scaling(self) -> tuple[Floats, Floats]:
        """Of the medians of three rows, which no single glitch can reach."""
        medians = np.median(sliding_window_view(self.frames, 3, axis=0), axis=-1)
        mean = np.nanmean(medians, axis=0)
        return mean, np.hypot(np.nanstd(medians, axis=0), 1e-4 * np.abs(mean) + 1e-12)

    def _longer(self, fewest: int, missing: int) -> str:
        return f"In {missing:,} more, a channel is missing. " * bool(missing) + "Record for longer."

    def collection(self, duration: str | None, longest: float = np.inf) -> Self:
        return super().collection(duration, min(longest, self.seconds(self.most_frames // 2)))

    def amount(self) -> str:
        rows = np.isfinite(self.healthy[:, 0]).sum()
        return f"{rows:,} rows, {1 / self.recording.rate:.4g} s apart"
