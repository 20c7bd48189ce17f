"""Filling in a machine's lone missing readings."""

import numpy as np
from numpy.typing import NDArray

_REACH = np.arange(1, 9)  # neighbours on each side
_EXAMPLES = 4000


def bridge(values: NDArray[np.float32], is_unknown: NDArray[np.bool_]) -> int:
    """Returns how many it filled in. `is_unknown` marks rows that may not stand for one reading."""
    is_missing = np.asarray(np.isnan(values).any(axis=1))
    is_beside_one = np.r_[True, is_missing[:-1]] | np.r_[is_missing[1:], True]
    lone = np.flatnonzero(is_missing & ~is_beside_one & ~is_unknown)
    if len(lone) > max(len(values) / 20, 1):  # each would be predicted from other predictions
        return 0
    for channel in values.T:
        if len(holes := lone[np.isnan(channel[lone])]):
            _predict(channel, holes)
    return len(lone)


def _predict(channel: NDArray[np.float32], holes: NDArray[np.intp]) -> None:
    """Predicts each hole from its neighbours, by least squares on the rest of the channel.

    The mean of the two nearest would be a click in a clean tone, and raise an alarm.
    """

    def neighbours(places: NDArray[np.intp]) -> NDArray[np.float64]:
        before, after = (channel.take(places[:, None] + n, mode="clip") for n in (-_REACH, _REACH))
        return before.astype(np.float64) + after - 2 * level

    known = np.setdiff1d(np.linspace(0, len(channel) - 1, _EXAMPLES, dtype=np.intp), holes)
    channel[holes] = (channel[holes - 1] + channel[holes + 1]) / 2
    level = float(np.median(channel[holes]))
    known = known[np.isfinite(neighbours(known).sum(axis=1) + channel[known])]
    if len(known) > 10 * len(_REACH):
        weights = np.linalg.lstsq(neighbours(known), channel[known] - level, rcond=1e-6)[0]
        # Rounded, so that the last bits of a computer's LAPACK do not reach the readings.
        predicted = level + (neighbours(holes) * np.round(weights, 5)).sum(axis=1)
        channel[holes] = np.where(np.isnan(predicted), channel[holes], predicted)
