"""The simple forecasts that a field's model is compared with."""

import math

import numpy as np

from qapla.model.arrays import Floats
from qapla.model.head.laplace import laplace_forward
from qapla.tasks.soil.history import DAY, SPANS, look_back, shifted
from qapla.tasks.soil.rows import SoilReadings

NO_CHANGE, LAST_FALL = "no change", "the last day's fall, extended"
_IRLS_ROUNDS = 60


def baseline_changes(
    learned: Floats, outcomes: Floats, water: Floats, hours: int
) -> dict[str, Floats]:
    """By baseline, the change that it expects so many hours after each of `water`.

    Each is fitted to `outcomes`, the changes that followed `learned`, where those are known.
    Wetter must read higher.
    """
    known = np.isfinite(outcomes)
    floor, share = _fit_drying(learned[known], outcomes[known])
    slopes = median_regression(_regressors(learned)[known], outcomes[known])
    return {
        NO_CHANGE: np.zeros(len(water)),
        LAST_FALL: last_fall(water) * hours,
        "fitted exponential drying": -share * np.maximum(shifted(water, 0) - floor, 0),
        "median regression on recent changes": _regressors(water) @ slopes,
    }


def last_fall(water: Floats) -> Floats:
    """In an hour."""
    return np.minimum(look_back(water).change[DAY], 0) / DAY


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
    level = (shifted(water, 0), history.above_lowest[SPANS[-1]], np.ones_like(water))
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


def usual_drying_bits(readings: SoilReadings) -> float:
    """The validation loss of the median and the spread of the training rows' targets."""
    training, later = readings.parts(0)
    past = training.targets[training.first :]
    unseen = np.isnan(past).all(axis=0)  # horizons that no dry spell was as long as
    past[:, unseen] = 0
    location = np.nanmedian(past, axis=0)
    scale = np.where(unseen, 1, np.maximum(np.nanmean(np.abs(past - location), axis=0), 1e-3))
    targets = later.targets[later.scored(readings.stride)]
    return float(laplace_forward(location, np.log(scale), targets).mean()) / math.log(2)
