"""What can be read from a field's hours: firmware/data/soil.c in numpy.

A missing hour is NaN. An infinite one is a break: a gap of unknown length, which nothing spans.
"""

from typing import NamedTuple

import numpy as np

from qapla.model.arrays import Floats, Integers

DAY, WEEK = 24, 168
LAGS = (1, 3, 6, 12, 24, 48, 96, 192)
SPANS = (6, 24, 72, 192)
WETTING_HOURS = 6
_LEVEL_TELLS = 0.1


class History(NamedTuple):
    """For each hour, by the number of hours looked back."""

    change: dict[int, Floats]
    above_lowest: dict[int, Floats]
    below_highest: dict[int, Floats]
    has_day: Floats  # 1 where there is a reading from at least a day before, and otherwise NaN


def shifted(water: Floats, hours: int) -> Floats:
    """The reading so many hours later, or NaN if there is none or a break comes first."""
    places = np.arange(len(water)) + hours
    within, stretch = places.clip(0, len(water) - 1), np.isinf(water).cumsum()
    is_known = (places == within) & (stretch[within] == stretch) & np.isfinite(water[within])
    return np.where(is_known & ~np.isinf(water), water[within], np.nan)


def change_in(water: Floats, hours: int) -> Floats:
    return shifted(water, hours) - shifted(water, 0)


def look_back(water: Floats) -> History:
    """A missing hour reads as the one after it. Spans of over a day see only this hour of each."""
    history = History({}, {}, {}, np.full(len(water), np.nan))
    then = lowest = highest = now = shifted(water, 0)
    for back in range(1, LAGS[-1] + 1):
        earlier = shifted(water, -back)
        then = np.where(np.isnan(earlier), then, earlier)
        if back <= DAY or back % DAY == 0:
            lowest, highest = np.minimum(lowest, then), np.maximum(highest, then)
        history.has_day[(back >= DAY) & np.isfinite(earlier)] = 1
        if back in LAGS:
            history.change[back] = now - then
        if back in SPANS:
            history.above_lowest[back] = now - lowest
            history.below_highest[back] = highest - now
        if back == DAY:
            lowest, highest = np.minimum(now, then), np.maximum(now, then)
    return history


def dry_hours(water: Floats, unit: float) -> Integers:
    """How many hours follow each before a wetting, up to a week. Wetter must read higher.

    A wetting is a rise of `unit`, within six hours or from one reading to the next.
    """
    hours, present = np.arange(len(water)), np.flatnonzero(np.isfinite(water))
    ends = np.full(len(water), len(water) + WEEK)  # of the first wetting that begins at each hour
    is_wetting = np.diff(water[present]) >= unit
    ends[present[:-1][is_wetting]] = present[1:][is_wetting]
    for ahead in range(1, WETTING_HOURS + 1):
        ends = np.where(change_in(water, ahead) >= unit, np.minimum(ends, hours + ahead), ends)
    return np.minimum(np.minimum.accumulate(ends[::-1])[::-1] - hours - 1, WEEK)


def daily_changes(water: Floats) -> Floats:
    """Their mean is the field's unit."""
    changes = np.abs(change_in(water, DAY))
    return changes[np.isfinite(changes)]


def sign_of(water: Floats, dry_at: float | None = None) -> int:
    """-1 if wetter reads lower. Soil wets in a few large steps, and dries for most of the time."""
    with np.errstate(invalid="ignore"):  # of two breaks in a row
        steps = np.diff(water[~np.isnan(water)])
    steps = steps[np.isfinite(steps)]
    steps = steps - steps.sum() / max(len(steps), 1)
    ways = np.sign(np.nan_to_num(change_in(water, WETTING_HOURS)))
    evidence = (steps * np.abs(steps)).sum() / max((steps**2).sum(), 1e-30)
    evidence -= ways.sum() / max(np.abs(ways).sum(), 1)
    if dry_at is not None:  # a grower's level usually lies on the dry side of the readings
        evidence += _LEVEL_TELLS * np.sign(water[np.isfinite(water)] - np.float32(dry_at)).mean()
    return -1 if evidence < 0 else 1
