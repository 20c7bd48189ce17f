"""How a run's forecasts, and each baseline's, do on a field's later readings."""

import math
from dataclasses import dataclass

import numpy as np

from qapla.model.arrays import Floats
from qapla.model.head.laplace import laplace_forward
from qapla.tables import Table
from qapla.tasks.readings.readings import Recording
from qapla.tasks.soil.forecaster import Forecaster, Outlooks
from qapla.tasks.soil.rows import HORIZONS, SPANS, SoilReadings, changes_ahead, look_back, sign_of
from qapla.tasks.task import MODEL, Trained

NO_NETWORK = "the model without its network"
HOURS = (24, 72)  # that are reported
TIE = 0.01  # as a share of the baseline's error
NO_CHANGE = "no change"
_IRLS_ROUNDS = 60


@dataclass(frozen=True)
class Evaluation:
    recording: Recording
    first: int  # the first hour that is evaluated
    outlooks: Outlooks
    errors: dict[int, dict[str, float]]  # mean absolute, by hours ahead and then by method
    covered: dict[int, float]  # the share of outcomes within the 80% band

    def table(self) -> Table:
        def cell(errors: dict[str, float], name: str) -> str:
            still = errors[NO_CHANGE]
            return f"{errors[name]:#.3g}" + (f" ({errors[name] / still:.3f})" if still else "")

        names = next(iter(self.errors.values()), {})
        header = ["mean absolute error (over no change's)", *(f"{h} hours" for h in self.errors)]
        return Table(header, [[n, *(cell(e, n) for e in self.errors.values())] for n in names])

    def summary(self) -> list[str]:
        said = []
        for hours, errors in self.errors.items():
            theirs = {name: e for name, e in errors.items() if name not in (MODEL, NO_NETWORK)}
            ours, (name, best) = errors[MODEL], min(theirs.items(), key=lambda item: item[1])
            outcome = "the model wins" if ours < best else "the baseline wins"
            outcome = outcome if abs(ours - best) > TIE * best else "it is a tie"
            helps = "lowers" if ours < errors[NO_NETWORK] else "does not lower"
            said.append(
                f"{hours} hours ahead: {outcome}, with an error of {ours:#.3g} for the model and "
                f"{best:#.3g} for {name}. The network {helps} the model's error, and "
                f"{self.covered[hours]:.0%} of outcomes lie within the 80% band."
            )
        return said or ["No two later readings are a day apart, so nothing was evaluated."]


def band(spreads: Floats) -> Floats:
    """Half the width that holds 80% of a Laplace distribution."""
    return spreads * np.float64(np.log(5))


def evaluate(run: Trained) -> Evaluation:
    readings = SoilReadings.of(run.examples)
    if readings.test is not None:
        recording, first, learned = readings.test, 0, readings.frames
    else:
        # A board that collected alone has held nothing back but its validation part.
        first = readings.learned if len(readings.later) else readings.split.validation
        recording, learned = readings.recording, readings.frames[:first]
    water = readings.frames_of(recording)
    engine = Forecaster(run.recipe, readings)
    outlooks = engine.forecast(water, run.weights)
    changes = {
        MODEL: outlooks.values - water[:, None],
        NO_NETWORK: engine.forecast_without_network(water),
        **baseline_forecasts(learned, water),
    }
    ahead, errors, covered = changes_ahead(water), {}, {}
    for hours in HOURS:
        h = HORIZONS.index(hours)
        known = first + np.flatnonzero(np.isfinite(ahead[first:, h]))
        if len(known):
            misses = {name: np.abs(ahead - change)[known, h] for name, change in changes.items()}
            errors[hours] = {name: float(miss.mean()) for name, miss in misses.items()}
            reach = band(outlooks.spreads[known, h].astype(np.float64))
            covered[hours] = float((misses[MODEL] <= reach).mean())
    return Evaluation(recording, first, outlooks, errors, covered)


def baseline_forecasts(learned: Floats, water: Floats) -> dict[str, Floats]:
    """By baseline, the change [hours, horizons] that it expects after each hour of `water`."""
    sign = sign_of(learned)
    learned, water = sign * learned, sign * water
    ahead, before, now = changes_ahead(learned), _regressors(learned), _regressors(water)
    drying, regression = [], []
    for change in ahead.T:
        known = np.isfinite(change)
        floor, share = _fit_drying(learned[known], change[known])
        drying.append(-share * np.maximum(water - floor, 0))
        regression.append(now @ median_regression(before[known], change[known]))
    return {
        NO_CHANGE: np.zeros((len(water), len(HORIZONS))),
        "fitted exponential drying": sign * np.column_stack(drying),
        "median regression on recent changes": sign * np.column_stack(regression),
    }


def _fit_drying(water: Floats, change: Floats) -> tuple[float, float]:
    """The floor towards which water decays, and the share of the way that it goes in the time."""
    fits = [(float(np.abs(change).sum()), 0.0, 0.0)]
    floors = np.linspace(2 * water.min() - water.max(), water.max(), 81) if len(water) else ()
    for floor in floors:
        excess = np.maximum(water - floor, 0)
        if (wet := excess > 0).any():
            # For one floor, the least absolute error is at a weighted median.
            shares = -change[wet] / excess[wet]
            best = np.quantile(shares, 0.5, weights=excess[wet], method="inverted_cdf").clip(0, 1)
            fits.append((float(np.abs(change + best * excess).sum()), float(floor), float(best)))
    return min(fits)[1:]


def _regressors(water: Floats) -> Floats:
    """Rises and falls over 1 to 192 hours, the level, its height over the recent lowest, and 1."""
    history = look_back(water)
    changes = np.column_stack(list(history.change.values()))
    level = (water, history.above_lowest[SPANS[-1]], np.ones_like(water))
    return np.column_stack([np.maximum(changes, 0), np.minimum(changes, 0), *level])


def median_regression(x: Floats, y: Floats) -> Floats:
    """The b with the least sum of |y - x b|, by iteratively reweighted least squares."""
    if not y.any():
        return np.zeros(x.shape[1])
    sizes = np.where(x.any(axis=0), np.linalg.norm(x, axis=0), 1)
    x, weights = x / sizes, np.ones(len(y))
    for _ in range(_IRLS_ROUNDS):
        weighted = x.T * weights
        b = np.linalg.lstsq(weighted @ x, weighted @ y, rcond=1e-12)[0]
        weights = 1 / np.maximum(np.abs(y - x @ b), 1e-4 * np.abs(y).mean())
    return np.asarray(b / sizes)


def rule_of_thumb_bits(readings: SoilReadings) -> float:
    """The validation loss of the rule of thumb, with the median and spread of its past errors."""
    first, validation, _ = readings.split
    past = readings.rows(validation)[1][first:]
    unseen = np.isnan(past).all(axis=0)  # horizons that no two training readings span
    past[:, unseen] = 0
    location = np.nanmedian(past, axis=0)
    scale = np.where(unseen, 1, np.maximum(np.nanmean(np.abs(past - location), axis=0), 1e-3))
    later = readings.parts(0)[1]
    targets = later.targets[later.scored(readings.stride)]
    return float(laplace_forward(location, np.log(scale), targets).mean()) / math.log(2)
