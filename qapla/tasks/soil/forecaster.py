"""The forecast, as the firmware's node makes it."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.model.recipe import Recipe
from qapla.progress import say_notes
from qapla.tasks.readings.node import ReadingsNode
from qapla.tasks.readings.readings import Recording
from qapla.tasks.soil.history import DAY, WEEK
from qapla.tasks.soil.probe import check_probe
from qapla.tasks.soil.rows import SoilReadings
from qapla.tasks.task import Trained

HORIZONS = (12, 24, 48, 72)
DRY_HORIZONS = (12, *range(DAY, WEEK + 1, DAY))
_REPLAYED_HOURS = 10 * DAY  # by the library's example
_NO_ADVICE = "no advice yet, since the last reading has no day of readings before it"

ByHorizon = dict[str, list[float | None]]  # by hours ahead, an entry for each time


@dataclass(frozen=True)
class Forecast:
    times: list[str]  # ISO 8601, one for each hour of the file
    forecasts: ByHorizon  # in the file's units; None for an hour that has no forecast
    spreads: ByHorizon  # the mean absolute error that is expected of each
    if_dry: ByHorizon  # if no rain or watering comes
    read: str  # what was read
    # These are None unless there is a level at which to water.
    dry_at: float | None = None
    hours_left: list[int | None] | None = None  # None if that is over a week, or unknown
    hours_left_range: list[list[int | None]] | None = None
    advice: str | None = None  # the same in words, for the last valid reading


class Outlooks(NamedTuple):
    """A row for each hour. It is NaN where there is no forecast."""

    values: NDArray[np.float32]  # at HORIZONS
    spreads: NDArray[np.float32]
    if_dry: NDArray[np.float32]  # at DRY_HORIZONS
    hours_left: NDArray[np.float32]  # and the two ends of its range; infinite if over a week
    advice: list[str]


class Forecaster(ReadingsNode):
    readings: SoilReadings

    def __init__(self, recipe: Recipe, readings: SoilReadings, has_network: bool = True) -> None:
        super().__init__(recipe, readings)
        self.state.soil = readings.stated()
        if not has_network:
            self.state.soil.network = self.c.QP_NETWORK_UNUSED

    @classmethod
    def of(cls, run: Trained, dry_at: float | None = None, afresh: bool = False) -> "Forecaster":
        """What a board holds after that run, or `afresh` after only its lesson, at this level."""
        trained = SoilReadings.of(run.examples)
        node = cls(run.recipe, trained)
        if trained.taught:
            node.load(trained.taught)
            dry_at = node.dry_at if dry_at is None else dry_at
        if afresh or not trained.taught:
            node.state.soil = trained.stated()
            node.learn(trained.frames, None if trained.outdated else run.weights)
        if dry_at is not None:
            node.state.soil.dry_at = dry_at
            if replace(trained, dry_at=dry_at).sign != node.sign:
                node.learn(trained.frames, None)
        return node

    @property
    def sign(self) -> int:
        return int(self.c.qp_node_sign(self.state))

    @property
    def dry_at(self) -> float | None:
        return _number(np.float32(self.state.soil.dry_at))

    def remarks(self, recording: Recording) -> list[str]:
        """What would turn the advice upside down if it were a mistake."""
        said = ["wetter soil is taken to read lower"] * (self.sign < 0)
        water = np.r_[self.readings.frames, recording.values[:, 0]]
        low, high = np.quantile(water[np.isfinite(water)], [0, 1])
        if self.dry_at is not None and not 3 * low - 2 * high <= self.dry_at <= 3 * high - 2 * low:
            said.append(
                f"the level {self.dry_at:g} is far from the readings, which are from {low:g} to "
                f"{high:g}. Give it in their units"
            )
        return said

    def learn(self, frames: Floats, weights: ArrayLike | None = None) -> None:
        """`frames` have been checked for the probe's faults already."""
        lesson = self.c.qp_node_lesson(self.state)
        lesson.count = len(frames)
        self.ffi.memmove(lesson.memory, self.readings.encode(frames), 4 * len(frames))
        self._learn_lesson(weights)

    def restart(self) -> None:
        """As if it had just been switched on: it forgets its latest hours."""
        self.load(self.save())

    def watch(self, water: Floats, holds: bool = False) -> Outlooks:
        """Forecasts from each hour in turn, and learns as it goes. An infinite one is a break."""
        self.state.soil.reports_changes = holds
        forecast, reading = self.state.forecast, self.ffi.new("float *")
        rows, advice = np.full((len(water), 19), np.nan, np.float32), [""] * len(water)
        for hour, reading[0] in enumerate(water.tolist()):
            if math.isinf(reading[0]):
                self.c.qp_node_skip(self.state, math.inf)
            elif self.c.qp_node_add(self.state, reading) & self.c.QP_VERDICT:
                hours = forecast.hours_left, forecast.soonest, forecast.latest
                rows[hour] = *forecast.value, *forecast.spread, *forecast.if_dry, *hours
                advice[hour] = self.ffi.string(forecast.advice).decode()
        values, spreads, if_dry, left = np.split(rows, [4, 8, 16], axis=1)
        left[left == self.c.QP_NO_LEVEL] = np.nan
        left[left == self.c.QP_OVER_A_WEEK] = np.inf
        return Outlooks(values, spreads, if_dry, left, advice)

    def sketch_header(self) -> dict[str, str]:
        recording = self.readings.recording
        self.config.lesson_frames = self.readings.fewest_frames(self.descriptor.recipe)
        return self.header(
            "qapla_forecaster.h",
            node_bytes=self.c.qp_node_bytes(self.config, self.c.QP_FOR_TRAINING),
            reports_changes=recording.holds,
            latest=recording.values[-_REPLAYED_HOURS:, 0],
        )


def forecast_from(run: Trained, recording: Recording, dry_at: float | None) -> Forecast:
    known = _hours_in_lesson(SoilReadings.of(run.examples), recording)
    node = Forecaster.of(run, dry_at, afresh=known > 0)
    water = np.where(np.isinf(recording.unchecked), np.nan, recording.unchecked)[:, 0]
    # From the end of its lesson it goes on as a board would, so that it learns no hour twice.
    knowledge = node.save()
    if not known:
        node.restart()
    later = node.watch(water[known:], recording.holds)
    node.load(knowledge)
    earlier = node.watch(water[:known], recording.holds)
    tables = (np.vstack(pair) for pair in zip(earlier[:-1], later[:-1], strict=True))
    found = Outlooks._make((*tables, earlier.advice + later.advice))
    # A board would have sent these, before the next reading showed them to be of a dropout.
    is_dropout = check_probe(recording).is_dropout
    for table in (found.values, found.spreads, found.if_dry, found.hours_left):
        table[is_dropout] = np.nan
    if np.isnan(found.values).all():
        if np.isnan(recording.values).all():
            fault = f"has no valid reading in {recording.columns[0]!r}.\nCheck the probe."
        else:
            fault = "has no valid readings that are a day apart.\nGive at least the last two days."
        raise QaplaError(f"{recording.name} {fault}")
    say_notes(recording.name, node.remarks(recording))
    forecast = Forecast(
        recording.iso_times(),
        _by_horizon(found.values, HORIZONS),
        _by_horizon(found.spreads, HORIZONS),
        _by_horizon(found.if_dry, DRY_HORIZONS),
        recording.summary,
    )
    if node.dry_at is None:
        return forecast
    hours = [
        [int(n) if math.isfinite(n) else None for n in row] for row in found.hours_left.tolist()
    ]
    return replace(
        forecast,
        dry_at=node.dry_at,
        hours_left=[row[0] for row in hours],
        hours_left_range=[row[1:] for row in hours],
        advice=found.advice[np.flatnonzero(np.isfinite(recording.values))[-1]] or _NO_ADVICE,
    )


def _hours_in_lesson(readings: SoilReadings, recording: Recording) -> int:
    """How many of its first hours the node has learned, if they end with the lesson's last day."""
    day = readings.earlier[-DAY:]
    if day.times is None or recording.times is None:
        return 0
    count, is_there = int((recording.times <= day.times[-1]).sum()), np.isfinite(day.values)
    if count < DAY or not is_there.any():
        return 0
    return count * bool((recording.unchecked[count - DAY : count] == day.values)[is_there].all())


def _number(value: np.float32) -> float | None:
    """By way of the shortest decimal, so that 0.253 does not become 0.2529999911785126."""
    return float(str(value)) if np.isfinite(value) else None


def _by_horizon(table: NDArray[np.float32], horizons: tuple[int, ...]) -> ByHorizon:
    return {str(h): list(map(_number, column)) for h, column in zip(horizons, table.T, strict=True)}
