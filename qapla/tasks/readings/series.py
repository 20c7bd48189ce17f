"""From a table's lines to one series: hourly for a field, or at a steady rate for a machine."""

import numpy as np
import pandas as pd

from qapla.errors import QaplaError
from qapla.tasks.readings.bridge import bridge
from qapla.tasks.readings.clock import UNITS, Clock, direction, is_near, rate_of
from qapla.tasks.readings.dates import HOUR, YEAR
from qapla.tasks.readings.readings import HOURLY, Recording
from qapla.tasks.readings.table import Table

MAX_YEARS = 30
_EARLY = 1200  # seconds by which an hourly logger may run ahead of the hour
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
    is_early = np.diff(when, prepend=when[0]) >= (np.inf if holds else HOUR - _EARLY)
    hours = np.maximum.accumulate((when - when[0] + _EARLY * is_early) // HOUR).astype("i4")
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
    """If coarse readings never repeat, and some lines come late, the repeats were not written."""
    changes, steps = water.diff().abs().dropna(), when.diff()
    is_coarse = len(changes) > 8 and (changes < 1.5 * changes[changes > 0].min()).mean() > 1 / 3
    is_likely = is_expected or (is_coarse and (steps > 1.5 * steps.median()).mean() > 0.02)
    return bool(is_likely and (changes == 0).sum() <= len(changes) / 50)


def _rising(table: Table, readings: pd.DataFrame, clock: Clock) -> "pd.Series[float]":
    """A field's times, without those that repeat or stray. A clock that steps back is refused."""
    when = _oldest_first(table, clock).dropna()
    is_restart = when.diff() < 0
    if clock.format in UNITS and not clock.is_dated and 0 < is_restart.mean() < 0.01:
        table.note("restarts of the clock, taken for a short gap", when.index[is_restart])
        when += (10 * when.diff().median() - when.diff()).where(is_restart, 0).cumsum()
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
    """A missing reading marks each break in the clock, so that no frame spans it."""
    breaks, pauses = np.empty(0, int), np.empty(0)
    if clock:
        when = _oldest_first(table, clock)
        readings = readings.loc[when.index].mask(when.isna(), axis="index")
        when = when.interpolate(limit_direction="both")
        if when.diff().median() > 0:  # a coarse clock gives one time to readings that may be equal
            is_copy = (when.diff() == 0) & (readings.diff() == 0).all(axis="columns")
            table.note("repeated lines, left out", when.index[is_copy])
            readings, when = readings[~is_copy], when[~is_copy]
        (own, is_break), steps, rows = rate_of(when), np.diff(when), when.index.to_numpy()[1:]
        is_back = steps < 0
        if not own > 0 or (is_back & is_break).mean() > 0.01 or is_back.mean() > 0.2:
            fault = "is the first of many times that step back.\nPut the lines in order of time."
            raise table.error(rows[is_back.argmax()], clock.columns[0], fault)
        _check_rate(table, rate, own)
        table.note("gaps in the clock", rows[is_break & ~is_back])
        table.note("steps back of the clock, taken for gaps", rows[is_break & is_back])
        rate, breaks = rate or own, np.flatnonzero(is_break) + 1
        pauses = np.maximum(steps[is_break] - 2 / rate, 0)
    assert rate
    values = np.array(readings, order="C")
    is_missing = np.isnan(values.sum(axis=1))
    is_open = np.r_[True, is_missing[:-1]] | np.r_[is_missing[1:], True]
    is_open[breaks] = is_open[breaks - 1] = True
    is_open |= (is_missing & ~is_open).sum() > max(len(values) / 20, 1)  # too many to be lone
    lone = np.flatnonzero(is_missing & ~is_open)
    for channel in values.T:
        if len(holes := lone[np.isnan(channel[lone])]):
            bridge(channel, holes)
    table.note("lone missing readings, bridged", readings.index[lone])
    table.note("missing readings", readings.index[is_missing & is_open])
    if not len(breaks):
        return Recording(table.name, values, rate, (*readings,))
    values = np.insert(values, breaks, np.nan, axis=0)
    late = np.insert(np.zeros(len(readings)), breaks, pauses).cumsum()
    return Recording(table.name, values, rate, (*readings,), late + np.arange(len(late)) / rate)


def _oldest_first(table: Table, clock: Clock) -> "pd.Series[float]":
    """The time of each line, and NaN if it cannot be read or is years from the others."""
    when = clock.seconds
    if direction(when) < 0:
        when = when.iloc[::-1]
        table.notes.append("newest first, so reversed")
    ordered = np.sort(when.dropna())
    eras = np.searchsorted(ordered[1:][np.diff(ordered) > 1.9 * YEAR], when, "right")
    when = when.where(eras == np.bincount(eras[when.notna()]).argmax())
    is_wrong = when.isna() & table.cells[clock.columns[0]].notna().reindex(when.index)
    is_lasting = is_wrong & when.bfill().isna()  # to leave these out would lose the newest
    for refused, most in ((is_lasting, 1), (is_wrong, max(3, len(when) / 10))):
        if refused.sum() > most:
            fault = f"is the first of {refused.sum():,} times that do not fit the others.\n{_FIX}"
            raise table.error(refused.idxmax(), clock.columns[0], fault)
    table.note("lines with no time or a wrong one, left out", when.index[when.isna()])
    return when


def _check_rate(table: Table, rate: float | None, own: float) -> None:
    if rate and own > 0 and not is_near(rate, own):
        raise QaplaError(
            f"--rate is {rate:g}, but the times in {table.source} give {own:.4g} readings a second."
            "\nLeave out --rate or, if that clock is wrong, give --time 'none'."
        )
