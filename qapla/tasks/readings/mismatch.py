"""Likely causes, other than a fault, for readings that are unlike those that a model learned."""

import math

import numpy as np

from qapla.tasks.readings.readings import Recording

_UNITS = {
    9.81: "m/s² against g",
    100: "percent against a fraction",
    1000: "thousandths against whole units",
}
_BLOCK = 64  # readings


def mismatches(recording: Recording, learned: Recording) -> list[str]:
    """They are only notes: what looks like a mistake may be the fault."""
    if min(len(recording), len(learned)) < _BLOCK:
        return []
    notes, ratio = [], _size(recording) / _size(learned) if _size(learned) else 0
    if ratio > 0 and (factor := max(ratio, 1 / ratio)) > 5:
        likely = (cause for unit, cause in _UNITS.items() if abs(math.log(factor / unit)) < 0.5)
        size = "larger" if ratio > 1 else "smaller"
        notes.append(
            f"the readings are {factor:,.3g} times {size} than those learned, which looks like "
            + next(likely, "another unit")
        )
    now, before = _still(recording), _still(learned)
    for name, share, usual in zip(recording.columns, now, before, strict=True):
        if share > usual + 0.1 and share > min(now) + 0.1:
            notes.append(
                f"{name!r} does not move in {share:.0%} of them, which looks like a dead axis"
            )
    return notes


def _size(recording: Recording) -> float:
    """The usual length of a reading. An accelerometer's is mostly gravity, whatever the fault."""
    lengths = np.linalg.norm(
        recording.values[:: len(recording) // 10_000 + 1].astype(np.float64), axis=1
    )
    return float(np.median(lengths[np.isfinite(lengths)].tolist() or 0))


def _still(recording: Recording) -> list[float]:
    """For each channel, the share of the time in which it gives one value."""
    count, channels = len(recording) // _BLOCK, len(recording.columns)
    blocks = recording.values[: count * _BLOCK].reshape(count, _BLOCK, channels)
    return [float(share) for share in (np.ptp(blocks, axis=1) == 0).mean(axis=0)]
