"""The forecast, as the firmware's C makes it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.engine.descriptor import Descriptor
from qapla.engine.export import trained_header
from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Integers
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.readings import Recording
from qapla.tasks.soil.probe import check_probe
from qapla.tasks.soil.rows import HORIZONS, ROOT_DAYS, SoilReadings, look_back
from qapla.tasks.task import Trained

ByHorizon = dict[str, list[float | None]]  # by hours ahead, an entry for each time


@dataclass(frozen=True)
class Forecast:
    times: list[str]  # ISO 8601, one for each hour of the file
    forecasts: ByHorizon  # in the file's units; None for an hour that has no valid reading
    spreads: ByHorizon  # the mean absolute error that is expected of each
    read: str  # what was read


class Outlooks(NamedTuple):
    """Each is [hours, HORIZONS], and NaN for an hour that has no reading."""

    values: NDArray[np.float32]
    spreads: NDArray[np.float32]


class Forecaster(ReadingsEngine):
    def forecast(
        self, frames: Floats, weights: ArrayLike | None = None, wrong: Integers | None = None
    ) -> Outlooks:
        """`wrong` says how many earlier hours each one takes back, as qp_probe_add does."""
        outlook, chosen = self.ffi.new("qp_outlook *"), self.pointer_to(weights)
        values, spreads = np.full((2, len(frames), len(HORIZONS)), np.nan, np.float32)
        for hour, recent in enumerate(self._watch(frames)):
            if self.c.qp_forecast(outlook, self.state, chosen, self._scaling, recent):
                values[hour], spreads[hour] = list(outlook.value), list(outlook.spread)
            if wrong is not None and hour + 1 < len(frames):
                self.c.qp_frames_take_back(recent, wrong[hour + 1])
        return Outlooks(values, spreads)

    def header(self, weights: ArrayLike) -> dict[str, str]:
        """For a sketch that forecasts with these weights."""
        hours, recording = self.c.qp_frames_recalled(self.model), self.readings.recording
        return trained_header(
            "qapla_forecaster.h",
            Descriptor(self.recipe, 1),
            hours=hours,
            is_state=recording.holds,
            scaling=bytes(self.ffi.buffer(self._scaling)),
            weights=weights,
            latest=(recording.values if len(recording) else self.learned).ravel()[-hours:],
        )

    def forecast_without_network(self, frames: Floats) -> Floats:
        """[hours, HORIZONS]: the changes, if the regression alone corrected the rule of thumb."""
        fitted = self._scaling.soil
        history = look_back(fitted.sign * frames)
        slopes = np.array([list(row) for row in fitted.slopes])
        correction = history.features @ slopes.T * ROOT_DAYS
        return np.asarray(fitted.sign * history.rule + fitted.trust * correction)


def forecast_from(run: Trained, readings: SoilReadings, recording: Recording) -> Forecast:
    engine = Forecaster(run.recipe, readings)
    found = check_probe(recording)
    frames = np.where(found.is_stuck, np.nan, recording.unchecked[:, 0])
    values, spreads = engine.forecast(frames, run.weights, found.wrong)
    values[found.is_doubtful | found.is_dropout] = np.nan
    spreads[np.isnan(values)] = np.nan
    if np.isnan(values).all():
        raise QaplaError(
            f"{recording.name} has no valid reading in {recording.columns[0]!r}.\nCheck the probe."
        )
    return Forecast(
        recording.iso_times(), _by_horizon(values), _by_horizon(spreads), recording.summary
    )


def _by_horizon(table: NDArray[np.float32]) -> ByHorizon:
    # By way of the shortest decimal, so that 0.253 does not become 0.2529999911785126.
    return {
        str(hours): [float(str(value)) if np.isfinite(value) else None for value in column]
        for hours, column in zip(HORIZONS, table.T, strict=True)
    }
