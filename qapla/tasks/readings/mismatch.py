"""Likely causes, other than a fault, for readings that are unlike those that a model learned.

They are only notes, because what looks like a mistake may be the fault.
"""

import math

import numpy as np
import pandas as pd

from qapla.tasks.readings.readings import Pace, Recording

_BLOCK = 64  # readings


def mismatches(recording: Recording, learned: Recording, pace: Pace) -> list[str]:
    if pace == "slow":  # its channels share no unit, and may well stand still
        return []
    notes, sizes = [], (_size(recording), _size(learned))
    if all(size > 0 for size in sizes) and (factor := max(sizes) / min(sizes)) > 5:
        units = {100.0: "percent against a fraction", 1000.0: "thousandths against whole units"}
        units |= {9.81: "m/s² against g"} if pace == "fast" else {}
        likely = (
            cause for unit, cause in units.items() if math.isclose(factor, unit, rel_tol=0.25)
        )
        size = f"{factor:,.0f} times {'larger' if sizes[0] > sizes[1] else 'smaller'}"
        cause = next(likely, "another unit")
        notes.append(f"the readings are {size} than those learned, which looks like {cause}")
    now = _still(recording)
    for name, share, usual in zip(recording.columns, now, _still(learned), strict=True):
        if share > max(usual, min(now)) + 0.1:
            notes.append(
                f"{name!r} does not move in {share:.0%} of them, which looks like a dead axis"
            )
    return notes


def _size(recording: Recording) -> float:
    """The usual length of a reading. An accelerometer's is mostly gravity, whatever the fault."""
    sample = recording.values[:: len(recording) // 10_000 + 1].astype(np.float64)
    return float(pd.Series(np.linalg.norm(sample, axis=1)).dropna().median())


def _still(recording: Recording) -> list[float]:
    """For each channel, the share of the time in which it gives one value."""
    count, channels = len(recording) // _BLOCK, len(recording.columns)
    blocks = recording.values[: count * _BLOCK].reshape(count, _BLOCK, channels)
    return [int(still) / max(count, 1) for still in (np.ptp(blocks, axis=1) == 0).sum(axis=0)]
