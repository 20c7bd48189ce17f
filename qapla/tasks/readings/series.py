"""From a table's lines to one series: hourly for a field, or a row a line for a machine."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qapla.errors import QaplaError
from qapla.tasks.readings.bridge import bridge
from qapla.tasks.readings.clock import (
    SHORT_WHILE,
    UNITS,
    Clock,
    direction,
    is_near,
    nominal_rate_of,
    rate_of,
)
from qapla.tasks.readings.dates import HOUR, YEAR
from qapla.tasks.readings.readings import HOURLY, Pace, Recording
from qapla.tasks.readings.table import Table

MAX_YEARS = 30
_EARLY = 1200  # seconds by which an hourly logger may run ahead of the hour
_UNKNOWN_GAP = 9 * 24 * HOUR  # no feature or forecast reaches across so long a one
_FIX = "Correct the times, or keep only the lines on one side of it."


def hourly(
    table: Table, readings: pd.DataFrame, clock: Clock | None, rate: float | None, holds: bool
) -> Recording:
    """The first reading of each hour. Unlike a mean, it needs no later one."""
    if clock:
        times = _rising(table, readings, clock)
        _check_rate(table, rate, 1 / times.diff().median())
    else:
        step = 1 / (rate or HOURLY)
        meant = HOUR / round(HOUR / step) if step < HOUR else HOUR * round(step / HOUR)
        step = meant if abs(meant / step - 1) < 0.01 else step  # as by 0.000278
        times = pd.Series(np.arange(float(len(readings))) * step, readings.index)
    water, when = readings.to_numpy()[times.index, 0], times.to_numpy()
    if (years := (when[-1] - when[0]) / YEAR) >= MAX_YEARS:
        raise QaplaError(f"{table.source} spans {years:,.0f} years, and the limit is {MAX_YEARS}.")
    holds = _is_written_on_change(pd.Series(water, copy=False), times, holds)
    is_early = np.r_[False, np.diff(when) >= (np.inf if holds else HOUR - _EARLY)]
    hours = ((when - when[0] + np.int16(_EARLY) * is_early) // HOUR).astype(np.int32)
    hours = np.maximum.accumulate(hours)
    moments = when[0] + HOUR * np.arange(hours[-1] + 1.0)
    if holds:
        series = water[np.searchsorted(when, moments, "right") - 1]
        table.notes.append("written only on change, so each state holds until the next")
    else:
        present = np.flatnonzero(np.isfinite(water))
        is_first = np.diff(hours[present], prepend=-1) > 0
        first, series = present[is_first], np.full(len(moments), np.nan, np.float32)
        series[hours[first]], moments[hours[first]] = water[first], when[first]
        table.note("readings between the hours, left out", times.index[present[~is_first]])
    if missing := np.isnan(series).sum():
        table.notes.append(f"hours with no reading: {missing:,}")
    values, is_utc = series[:, None], bool(clock and clock.is_utc)
    return Recording(table.name, values, HOURLY, (*readings,), moments, is_utc, holds=holds)


def _is_written_on_change(
    water: "pd.Series[float]", when: "pd.Series[float]", is_expected: bool
) -> bool:
    """If no reading repeats, and a late line has moved by one step, repeats were not written."""
    changes, steps = water.diff().abs().to_numpy(), when.diff().to_numpy()
    is_late = np.isfinite(changes) & (steps > 1.5 * np.median(steps[1:100_000].tolist() or 0))
    is_uneven, repeats = is_late.mean() > 0.02, (changes == 0).mean()
    if is_expected:  # a restart may write a state again
        return bool(repeats <= (0.25 if is_uneven else 0.02))
    smallest = np.min(changes, where=changes > 0, initial=np.inf)
    is_coarse = is_uneven and len(water) > 8 and (changes[is_late] < 1.5 * smallest).mean() > 1 / 3
    return bool(is_coarse and repeats <= 0.02)


def _rising(table: Table, readings: pd.DataFrame, clock: Clock) -> "pd.Series[float]":
    """A field's times, without those that repeat or stray. A clock that steps back is refused."""
    when = _oldest_first(table, readings, clock).dropna()
    is_restart = when.diff() < 0
    if clock.format in UNITS and not clock.is_dated and 0 < is_restart.mean() < 0.01:
        table.note("restarts of the clock, taken for gaps of nine days", when.index[is_restart])
        when += (_UNKNOWN_GAP - when.diff()).where(is_restart, 0).cumsum()
    again = when[when.isin(when[when <= when.cummax().shift()])]
    copies = again.index[pd.concat([again, readings.loc[again.index]], axis=1).duplicated()]
    when = when[~when.index.isin(copies)]
    is_stray = ~when.between(when.shift(1) - HOUR, when.shift(-1) + HOUR)
    is_stray &= when.shift(1) <= when.shift(-1)
    if 0 < is_stray.sum() <= max(3, len(when) / 100):
        table.note("lone lines out of order, left out", when.index[is_stray])
        when = when[~is_stray]
    behind = when.cummax().shift() - when
    if (is_back := behind > HOUR).any():  # the end of summer time takes a clock back by no more
        raise table.error(is_back.idxmax(), clock.columns[0], f"steps back in time.\n{_FIX}")
    repeats, when = when.index[behind >= 0], when[~(behind >= 0)]
    if len(repeats) > max(len(when) / 2, 24) and not when.diff().median() < 60:
        fix = "Give each probe a column or a label of its own, and each date its time of day."
        fault = f"is the first of {len(repeats):,} times that have differing readings.\n{fix}"
        raise table.error(repeats[0], clock.columns[0], fault)
    table.note("repeated times, left out", copies.append(repeats))
    return when


def even(
    table: Table, readings: pd.DataFrame, clock: Clock | None, rate: float | None
) -> Recording:
    """Missing readings mark each gap, so that no frame spans it."""
    if clock:
        readings, lost, own = _timed(table, readings, clock, "fast")[:3]
        _check_rate(table, rate, own)
        rate = rate or own
    assert rate
    skipped = table.skipped_between(readings.index)
    if not clock:  # a message may follow each reading, but several more stand for readings
        lost = skipped
        lost -= int(np.median(skipped[:1000].tolist() or 0))
        lost[lost < 2] = 0
    # A gap takes one row, or one for each line of the file, which a verdict must then account for.
    gaps = np.flatnonzero(lost)
    counts = np.clip(skipped[gaps], 1, lost[gaps])
    places, sizes = (gaps + 1).repeat(counts), lost[gaps].repeat(counts)
    values = _with_missing_rows(readings, places)
    table.note("lines that lack a reading", readings.index[readings.isna().any(axis=1)])
    if bridged := bridge(values, np.insert(table.are_short(readings.index), places, sizes > 1)):
        table.notes.append(f"lone missing readings, bridged: {bridged:,}")
    if (sizes == 1).all():
        return Recording(table.name, values, rate, (*readings,))
    periods = np.insert(np.ones(len(readings)), places, sizes / counts.repeat(counts))
    return Recording(table.name, values, rate, (*readings,), (periods.cumsum() - 1) / rate)


def slow(
    table: Table, readings: pd.DataFrame, clock: Clock | None, rate: float | None
) -> Recording:
    """A row for each line, at its own time. Only a long pause is a gap, which takes one row."""
    gaps, times = np.empty(0, np.intp), None
    if clock:
        readings, lost, own, steps = _timed(table, readings, clock, "slow")
        _check_rate(table, rate, own, "slow")
        rate, gaps = rate or own, np.flatnonzero(lost) + 1
        times = np.r_[0, np.where(steps < 0, 2 / rate, steps).cumsum()]
        times = np.insert(times, gaps, times[gaps - 1] + 1 / rate)
    assert rate
    held = readings.groupby(np.searchsorted(gaps, np.arange(len(readings)), "right")).ffill(
        SHORT_WHILE
    )
    is_missing = held.isna().any(axis=1)
    is_held = readings.isna().any(axis=1) & ~is_missing
    table.note("lines in which a channel holds its last value", held.index[is_held])
    table.note("lines that lack a reading", held.index[is_missing])
    return Recording(table.name, _with_missing_rows(held, gaps), rate, (*readings,), times)


def _with_missing_rows(readings: pd.DataFrame, places: NDArray[np.intp]) -> NDArray[np.float32]:
    """As np.insert would give, but without a second copy of a large table."""
    is_read = np.insert(np.ones(len(readings), bool), places, False)
    values = np.full((len(is_read), readings.shape[1]), np.nan, np.float32)
    for channel, name in zip(values.T, readings, strict=True):
        channel[is_read] = readings[name].to_numpy()
    return values


def _timed(
    table: Table, readings: pd.DataFrame, clock: Clock, pace: Pace
) -> tuple[pd.DataFrame, NDArray[np.int32], float, NDArray[np.float64]]:
    """A machine's readings, how many were lost after each, their rate, and the clock's steps."""
    measure, drift = (nominal_rate_of, 1) if pace == "slow" else (rate_of, 0.2)
    when = _oldest_first(table, readings, clock)
    when = when.dropna() if pace == "slow" else when  # a fast machine's line keeps its place
    readings = readings.loc[when.index].mask(when.isna(), axis="index")
    when = when.interpolate(limit_direction="both")
    if when.diff().median() > 0:  # a coarse clock gives one time to readings that may be equal
        is_copy = (when.diff() == 0) & (readings.diff() == 0).all(axis="columns")
        table.note("repeated lines, left out", when.index[is_copy])
        readings, when = readings[~is_copy], when[~is_copy]
    (rate, is_break), steps, rows = measure(when), np.diff(when), when.index.to_numpy()[1:]
    is_back = steps < 0
    if not rate > 0 or (is_back & is_break).mean() > 0.01 or is_back.mean() > 0.2:
        fault = "is the first of many times that step back.\nPut the lines in order of time."
        raise table.error(rows[is_back.argmax()], clock.columns[0], fault)
    quarter = len(when) // 4
    first, last = measure(when.head(quarter))[0], measure(when.tail(quarter))[0]
    if abs(np.log(last / first)) > drift:
        raise QaplaError(
            f"{table.source} begins at {first:g} readings a second, and ends at {last:g}.\n"
            "Keep the part that has one rate."
        )
    table.note("gaps in the clock", rows[is_break & ~is_back])
    table.note("steps back of the clock, taken for gaps", rows[is_break & is_back])
    lost = np.where(is_back, 2, np.clip(np.round(steps * rate) - 1, 1, 2e9))  # 1 would be bridged
    return readings, (lost * is_break).astype(np.int32), rate, steps


def _oldest_first(table: Table, readings: pd.DataFrame, clock: Clock) -> "pd.Series[float]":
    """The time of each line, and NaN if it cannot be read or is years from the others."""
    when = clock.seconds
    if direction(when) < 0:
        when = when.iloc[::-1]
        table.notes.append("newest first, so reversed")
    ordered = np.sort(when.dropna())
    eras = np.searchsorted(ordered[1:][np.diff(ordered) > 1.9 * YEAR], when, "right")
    when = when.where(eras == np.bincount(eras[when.notna()]).argmax())
    is_wrong = when.isna() & readings.notna().any(axis=1).reindex(when.index)
    is_lasting = is_wrong & when.bfill().isna()  # to leave these out would lose the newest
    for refused, most in ((is_lasting, 1), (is_wrong, max(3, len(when) / 10))):
        if refused.sum() > most:
            fault = f"is the first of {refused.sum():,} times that do not fit the others.\n{_FIX}"
            raise table.error(refused.idxmax(), clock.columns[0], fault)
    table.note("lines with no time or a wrong one, left out", when.index[when.isna()])
    return when


def _check_rate(table: Table, rate: float | None, own: float, pace: Pace = "fast") -> None:
    if rate and own > 0 and not is_near(rate, own, pace):
        raise QaplaError(
            f"--rate is {rate:g}, but the times in {table.source} give {own:.4g} readings a second."
            "\nLeave out --rate or, if that clock is wrong, give --time 'none'."
        )
