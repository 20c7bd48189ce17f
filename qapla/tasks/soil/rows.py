"""A field's rows, and the rule of thumb that they correct: firmware/data/soil.c in numpy."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.tasks.readings.readings import HOURLY, Part, Readings, Recording

DAY = 24
HORIZONS = (12, 24, 48, 72)
LAGS = (1, 3, 6, 12, 24, 48, 96, 192)
SPANS = (6, 24, 72, 192)
FEATURES = 24
ROOT_DAYS = np.sqrt(np.array(HORIZONS) / DAY)


class History(NamedTuple):
    """For each hour, by the number of hours looked back."""

    change: dict[int, Floats]
    above_lowest: dict[int, Floats]
    below_highest: dict[int, Floats]

    @property
    def rule(self) -> Floats:
        """[hours, horizons]: the change if some of the fall continues and some excess drains."""
        in_a_day = 0.3 * np.minimum(self.change[DAY], 0) - 0.15 * self.above_lowest[72]
        return np.outer(in_a_day, ROOT_DAYS)

    @property
    def liveliness(self) -> Floats:
        return 0.3 * (self.above_lowest[72] + self.below_highest[72])

    @property
    def features(self) -> Floats:
        """[hours, FEATURES], in the readings' units."""
        return np.column_stack(
            [
                *(np.maximum(self.change[lag], 0) for lag in LAGS),
                *(np.maximum(-self.change[lag], 0) for lag in LAGS),
                *(self.above_lowest[span] for span in SPANS),
                *(self.below_highest[span] for span in SPANS[1:]),
                self.liveliness,
            ]
        )


def look_back(water: Floats) -> History:
    """A missing hour, or one before the first, reads as the one after it."""
    history = History({}, {}, {})
    then = lowest = highest = water
    for back in range(1, LAGS[-1] + 1):
        earlier = np.r_[np.full(back, np.nan), water][: len(water)]
        then = np.where(np.isnan(earlier), then, earlier)
        lowest, highest = np.minimum(lowest, then), np.maximum(highest, then)
        if back in LAGS:
            history.change[back] = water - then
        if back in SPANS:
            history.above_lowest[back] = water - lowest
            history.below_highest[back] = highest - water
    return history


def changes_ahead(water: Floats) -> Floats:
    """[hours, horizons], and NaN where either end is missing."""
    return np.column_stack([np.r_[water, np.full(h, np.nan)][h:] - water for h in HORIZONS])


def daily_changes(water: Floats) -> Floats:
    changes = np.abs(water[DAY:] - water[:-DAY])
    return changes[np.isfinite(changes)]


def sign_of(water: Floats) -> int:
    """-1 if wetter reads lower, as a raw voltage does: soil mostly dries, and wets by leaps."""
    rises = np.nan_to_num(water[DAY:] - water[:-DAY])
    return -1 if np.sign(rises).sum() > 0 > (rises * np.abs(rises)).sum() else 1


class Split(NamedTuple):
    """Frames from `first` train, and those from `validation` up to `end` validate."""

    first: int
    validation: int
    end: int


class SoilReadings(Readings):
    """A frame is one hour's reading."""

    noun = "soil moisture"
    commands = "`qapla forecast`"
    head, job, features, outputs = "laplace", 2, FEATURES, 2 * len(HORIZONS)
    frame_bytes, stride, least_frames, validation_share = 4, 6, 11 * DAY, 10
    most_frames, usual_seconds, time_unit = 3 * 8766, 42 * 86400, "d"

    @classmethod
    def of_frames(cls, name: str, kept: bytes, channels: int, spectra: int, rate: float) -> Self:
        values = np.frombuffer(kept, "<f4")[:, None]
        times = 3600 * np.arange(len(values), dtype=np.float64)
        return cls(Recording(name, values, HOURLY, ("water",), times), len(values), kept=kept)

    def frames_of(self, recording: Recording) -> Floats:
        return recording.values[:, 0].astype(np.float64)

    def frame_count(self, readings: int) -> int:
        return readings

    def seconds(self, frames: int) -> float:
        return 3600 * frames

    def decode(self, data: bytes) -> Floats:
        return np.frombuffer(data, "<f4").astype(np.float64)

    def encode(self, frames: Floats) -> bytes:
        return frames.astype("<f4").tobytes()

    @property
    def split(self) -> Split:
        first, validation = self.present[[0, self.training_frames]].tolist()
        return Split(first, validation, len(self.frames))

    def parts(self, context: int) -> tuple[Part, Part]:
        first, validation, end = self.split
        return (
            Part(*self.rows(validation), self.present, first),
            Part(*self.rows(end), self.present, validation),
        )

    def held_bytes(self, model: Any) -> int:
        watched = 2 * int(load_library().c.qp_frames_recalled(model))
        frames = len(self.frames) if self.wanted is None else self.wanted + watched
        return frames * self.frame_bytes

    def rows(self, end: int) -> tuple[Floats, Floats]:
        """The inputs and targets of a row at each frame, as if there were none from `end` on."""
        first, validation, _ = self.split
        return self.rows_of(self.frames[:end], self.frames[first:validation])

    def rows_of(self, frames: Floats, training: Floats) -> tuple[Floats, Floats]:
        sign, unit = sign_of(training), daily_changes(training).mean()
        history = look_back(sign * frames)
        inputs = 0.5 * np.log1p(3 * history.features / unit)
        errors = changes_ahead(frames) - sign * history.rule
        return np.nan_to_num(inputs), errors / np.outer(unit + history.liveliness, ROOT_DAYS)

    def check(self, fewest: int, context: int) -> None:
        if (have := len(self.present)) < fewest:
            raise QaplaError(
                f"{self.name} has readings in {have:,} of the hours to learn from, and the "
                f"model needs {fewest}.\nRecord hourly for two weeks, or less often for longer."
            )
        changes = daily_changes(self.frames[: self.split.validation])
        if len(changes) < DAY:
            raise QaplaError(f"{self.name} has too few readings a day apart.\nRecord hourly.")
        if changes.mean() < 1e-12:
            raise QaplaError(f"The readings in {self.name} never change.\nCheck the probe.")

    def amount(self) -> str:
        return f"{len(self.frames) / DAY:,.0f} days learned, {len(self.later) / DAY:,.0f} held back"

    def describe_verdicts(self, sensor: Mapping[str, str]) -> str:
        return f"{sensor['verdicts']} forecasts"
