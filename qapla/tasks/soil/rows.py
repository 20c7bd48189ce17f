"""A field's readings, and the network's rows: the numpy reference of firmware/data/soil.c."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.files import sha256
from qapla.model.arrays import Floats, Integers
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe
from qapla.tasks.readings.readings import HOURLY, Part, Readings, Recording
from qapla.tasks.soil.history import (
    DAY,
    LAGS,
    SPANS,
    WEEK,
    change_in,
    daily_changes,
    dry_hours,
    look_back,
    sign_of,
)

TARGETS = (12, DAY, 72, WEEK)  # hours ahead
_FARTHEST = 50
_FACTS = struct.Struct("<fii")  # qp_field_facts
_GUESSED_MV = (2600, 1100)  # QP_GUESSED_SCALE


@dataclass(frozen=True, eq=False)
class SoilReadings(Readings):
    """A frame is one hour's reading."""

    dry_at: float | None = None  # the level at which to water
    # The millivolts that a board's own probe read as 0 and as 100. Zeros if it had no such scale.
    dry_mv: int = 0
    wet_mv: int = 0

    noun = "soil moisture"
    commands = "`qapla forecast`"
    head, job, features, outputs = "laplace", 2, 24, 2 * len(TARGETS)
    frame_bytes, stride, least_frames, validation_share = 4, 6, 11 * DAY, 10
    most_frames, usual_seconds, time_unit = 3 * 8766, 42 * 86400, "d"
    facts = ("dry_at", "dry_mv", "wet_mv")

    @classmethod
    def of_frames(cls, name: str, kept: bytes, channels: int, spectra: int, rate: float) -> Self:
        values = np.nan_to_num(np.frombuffer(kept, "<f4"), nan=np.nan, posinf=np.nan)[:, None]
        times = 3600 * np.arange(len(values), dtype=np.float64)
        return cls(Recording(name, values, HOURLY, ("water",), times), len(values), kept=kept)

    def packed_facts(self) -> bytes:
        level = math.nan if self.dry_at is None else self.dry_at
        return _FACTS.pack(level, self.dry_mv, self.wet_mv) if self.version > 1 else b""

    def with_facts(self, packed: bytes) -> Self:
        if self.version == 1:
            return self
        level, dry_mv, wet_mv = _FACTS.unpack(packed)
        dry_at = None if math.isnan(level) else float(str(np.float32(level)))
        return replace(self, dry_at=dry_at, dry_mv=dry_mv, wet_mv=wet_mv)

    @cached_property
    def sha256(self) -> str:  # type: ignore[override]
        """The level is a part of it, since that may turn the readings over."""
        level = b"" if self.dry_at is None else np.float32(self.dry_at).tobytes()
        return sha256((self.kept or self.raw_bytes()) + level)

    def collection(self, duration: str | None, longest: float = math.inf) -> Self:
        return replace(super().collection(duration, longest), dry_at=self.dry_at)

    def after_replay(self, collected: Readings) -> Self:
        """The hours that the board went on to forecast are kept for the report."""
        named = self.of(super().after_replay(collected))
        hours, present = len(named.frames), named.present
        if not np.array_equal(self.recording.unchecked[present, 0], named.frames[present]):
            return named  # it began its lesson again, at an hour that it does not record
        return replace(named, recording=self.recording, learned=hours)

    def frames_of(self, recording: Recording) -> Floats:
        water = recording.values[:, 0].astype(np.float64)
        return np.where(np.abs(water) <= 1e12, water, np.nan)

    def frame_count(self, readings: int) -> int:
        return readings

    def seconds(self, frames: int) -> float:
        return 3600 * frames

    def decode(self, data: bytes) -> Floats:
        return np.frombuffer(data, "<f4").astype(np.float64)

    def encode(self, frames: Floats) -> bytes:
        return frames.astype("<f4").tobytes()

    @property
    def is_calibrated(self) -> bool:
        """Then wetter reads higher."""
        return self.dry_mv != self.wet_mv and (self.dry_mv, self.wet_mv) != _GUESSED_MV

    @cached_property
    def sign(self) -> int:
        return 1 if self.is_calibrated else sign_of(self.frames, self.dry_at)

    @property
    def unit(self) -> float:
        return float(daily_changes(self.frames).mean())

    @property
    def first_to_validate(self) -> int:
        return int(self.present[self.training_frames])

    def stated(self) -> dict[str, Any]:
        level = math.nan if self.dry_at is None else self.dry_at
        return {"dry_at": level, "wetter": int(self.is_calibrated)}

    def parts(self, context: int) -> tuple[Part, Part]:
        split = self.first_to_validate
        return (
            Part(*self.rows(split), self.present, int(self.present[0])),
            Part(*self.rows(len(self.frames)), self.present, split),
        )

    def rows(self, end: int) -> tuple[Floats, Floats]:
        """The inputs and targets of a row at each frame, as if there were none from `end` on."""
        turned = self.sign * self.frames / self.unit
        water, past = turned[:end], look_back(turned[:end])
        features = np.column_stack(
            [
                *(np.maximum(past.change[lag], 0) for lag in LAGS),
                *(np.maximum(-past.change[lag], 0) for lag in LAGS),
                *(past.above_lowest[span] for span in SPANS),
                *(past.below_highest[span] for span in SPANS[1:]),
                np.where(np.isinf(water), np.nan, water) - turned[self.present].min(),
            ]
        ).clip(-_FARTHEST, _FARTHEST)
        features[:, -1] *= 0.04
        scale = (0.1 + 0.3 * (features[:, 18] + features[:, 21])) * past.has_day  # over 3 days
        changes = np.column_stack([change_in(water, hours) for hours in TARGETS])
        changes[dry_hours(water, 1)[:, None] < TARGETS] = np.nan
        scales = np.outer(scale, np.sqrt(np.divide(TARGETS, DAY)))
        inputs = np.nan_to_num(0.5 * np.arcsinh(2 * features))
        return inputs, changes.clip(-_FARTHEST, _FARTHEST) / scales

    def _unusable(self, places: Integers, end: int) -> NDArray[np.bool_]:
        """Also a window's rows from before a break."""
        stretches = np.isinf(self.frames[:end]).cumsum()[np.minimum(places, end - 1)]
        return super()._unusable(places, end) | (stretches < stretches[:, -1:])

    def file_bytes(self, recipe: Recipe) -> list[int]:
        """A board that watches saves each part of its node beside the earlier version."""
        sizeof = load_library().ffi.sizeof
        knowledge = sizeof("qp_field_knowledge") + 4 * make_layout(recipe).parameters
        saved = [] if self.wanted is None else 2 * [knowledge, sizeof("qp_field_progress")]
        return [*super().file_bytes(recipe), *saved]

    def check(self, fewest: int, context: int) -> None:
        if (have := len(self.present)) < fewest:
            raise QaplaError(
                f"{self.name} has readings in {have:,} of the hours to learn from, and the "
                f"model needs {fewest}.\nRecord hourly for two weeks, or less often for longer."
            )
        if len(daily_changes(self.frames)) < DAY:
            raise QaplaError(
                f"{self.name} has too few readings a day apart.\n"
                "Record hourly, or at an interval that divides 24 hours."
            )
        if self.unit < 1e-12:
            raise QaplaError(f"The readings in {self.name} never change.\nCheck the probe.")

    def amount(self) -> str:
        return f"{len(self.frames) / DAY:,.0f} days learned, {len(self.later) / DAY:,.0f} held back"

    def describe_verdicts(self, sensor: Mapping[str, str]) -> str:
        return f"{sensor['verdicts']} forecasts"
