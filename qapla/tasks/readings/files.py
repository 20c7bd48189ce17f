"""The one way in for a user's readings."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qapla.errors import QaplaError
from qapla.tasks.readings.numbers import doubts, is_numeric, to_readings
from qapla.tasks.readings.readings import HOURLY, Recording
from qapla.tasks.readings.table import Table, read_table
from qapla.tasks.readings.times import HOUR, Times, find_times

MAX_HOURS = 30 * 8766
RATE_TOLERANCE = 0.05
_EARLY = 1200  # seconds by which an hourly logger may run ahead of the hour


def read_file(
    path: str | Path,
    is_hourly: bool,
    channels: int,
    columns: str | Sequence[str] | None = None,
    rate: float | None = None,
    like: Recording | None = None,
) -> Recording:
    if rate is not None and not (isinstance(rate, int | float) and 1e-6 <= rate <= 1e6):
        raise QaplaError(f"--rate is {rate!r}, but must be readings a second, such as 200.")
    table = read_table(path)
    times = find_times(table)
    names = _choose_columns(table, times, channels, columns, like)
    values = pd.DataFrame({name: to_readings(table.cells[name], table.source) for name in names})
    read = _hourly if is_hourly else _even
    recording = read(values, times, table.source, rate, like)
    unsure = [note for name in names for note in doubts(table.cells[name], table.separator)]
    recording = replace(recording, notes=(*table.notes, *unsure, *times.notes, *recording.notes))
    if like and not _is_near(recording.rate, like.rate):
        raise QaplaError(
            f"{path} has {recording.rate:g} readings a second, and the model learned from "
            f"{like.rate:g}.\nRecord at that rate, or train again at this one."
        )
    return recording


def _choose_columns(
    table: Table,
    times: Times,
    channels: int,
    given: str | Sequence[str] | None,
    like: Recording | None,
) -> list[str]:
    names = list(table.cells.columns)
    signals = [n for n in names if n not in times.columns and is_numeric(table.cells[n])]
    asked = [str(given)] if isinstance(given, str | int) else [str(name) for name in given or ()]
    parts = (part for name in asked for part in ([name] if name in names else name.split(",")))
    chosen = list(dict.fromkeys(_column(table, part.strip()) for part in parts))
    if not chosen and like:
        folded = {
            name.casefold(): name for name in names if name in signals or not name.isdecimal()
        }
        chosen = [folded[n.casefold()] for n in like.columns if n.casefold() in folded]
        chosen = chosen if len(chosen) == len(like.columns) else []
    if not (chosen := chosen or signals):
        firsts = (f"{name} ({table.cells[name].dropna().iloc[0][:30]!r})" for name in names)
        raise QaplaError(
            f"{table.source} has no column of readings, only: {', '.join(firsts)}.\n"
            "Give each reading as a bare number, in a column of its own."
        )
    most = len(like.columns) if like else channels
    if len(chosen) > most or (like and len(chosen) < most):
        takes = (
            f"learned from {most}: {', '.join(like.columns)}" if like else f"takes at most {most}"
        )
        example = ", ".join(map(repr, chosen[:most]))
        raise QaplaError(
            f"{table.source} gives {len(chosen)} column(s) of readings ({', '.join(chosen)}), and "
            f"the model {takes}.\nName each column that you want with --column, such as {example}."
        )
    return chosen


def _column(table: Table, asked: str) -> str:
    names = list(table.cells.columns)
    for name in (asked, *names):
        if name in names and name.casefold() == asked.casefold():
            return name
    if asked.isdecimal() and 1 <= int(asked) <= len(names):
        return names[int(asked) - 1]
    close = difflib.get_close_matches(asked, names, n=1)
    raise QaplaError(
        f"{table.source} has no readings in a column {asked!r}. Its columns: {', '.join(names)}."
        + (f"\nDid you mean {close[0]!r}?" if close else "")
    )


def _in_order(
    values: pd.DataFrame, seconds: "pd.Series[float]", source: str
) -> tuple[NDArray[np.float32], NDArray[np.float64], list[str]]:
    when = np.asarray(seconds, np.float64)
    order = np.argsort(when, kind="stable")[: seconds.count()]
    if not len(order):
        raise QaplaError(f"{source} has no line with both a date and a time.")
    notes = _note("lines with no time, left out", len(when) - len(order))
    if (np.diff(order) < 0).any():
        notes.append("lines put in order of time")
    return values.to_numpy(np.float32)[order], when[order], notes


def _hourly(
    table: pd.DataFrame, times: Times, source: str, rate: float | None, like: Recording | None
) -> Recording:
    """The first reading of each hour. Unlike a mean, it needs no later one."""
    seconds = times.seconds
    if seconds is None:
        if rate is None:
            raise QaplaError(
                f"{source} has no column of dates and times that can be read.\nWrite them like "
                "2024-03-31 14:00, or give the readings a second: --rate 0.00027778 is one an hour."
            )
        seconds = pd.Series(np.arange(len(table)) * max(round(1 / rate), 1.0), table.index)
    values, when, notes = _in_order(table, seconds, source)
    is_hourly = np.diff(when, prepend=when[0]) >= HOUR - _EARLY
    hours = np.maximum.accumulate((when - when[0] + _EARLY * is_hourly) // HOUR)
    if not hours[-1] < MAX_HOURS:
        raise QaplaError(
            f"{source} spans {hours[-1] / 8766:,.0f} years, and the limit is 30.\n"
            "Look for a wrong date, as from a clock that was not set."
        )
    present = np.flatnonzero(np.isfinite(values[:, 0]))
    filled, first = np.unique(hours[present].astype(np.int64), return_index=True)
    hourly = np.full((int(hours[-1]) + 1, 1), np.nan, np.float32)
    moments = when[0] + HOUR * np.arange(len(hourly), dtype=np.float64)
    hourly[filled], moments[filled] = values[present[first]], when[present[first]]
    steps = np.diff(when[present])
    repeats = int((steps == 0).sum())
    at_odds = (steps == 0) & (np.diff(values[present, 0]) != 0)
    if at_odds.sum() > max(len(steps) / 3, 24) and len(filled) > (len(present) - repeats) / 2:
        raise QaplaError(
            f"{source} gives differing readings for one time, in {at_odds.sum():,} lines.\n"
            "Give each probe a column of its own, and each date its time of day, like 14:00."
        )
    notes += _note("repeated times, of which the first was kept", repeats)
    notes += _note("readings between the hours, left out", len(present) - len(filled) - repeats)
    notes += _note("hours with no reading", len(hourly) - len(filled))
    columns = tuple(table.columns)
    return Recording(Path(source).name, hourly, HOURLY, columns, moments, times.is_utc, (*notes,))


def _even(
    table: pd.DataFrame, times: Times, source: str, rate: float | None, like: Recording | None
) -> Recording:
    """Readings at a steady rate. A missing one marks each gap, so that no frame spans it."""
    values, own_rate = table.to_numpy(np.float32), None
    notes: list[str] = []
    if times.seconds is not None:
        values, when, notes = _in_order(table, times.seconds, source)
        # A coarse clock gives several readings one time, and only then may they differ.
        if len(when) > 1 and np.median(np.diff(when)) > 0:
            is_new = np.r_[True, (np.diff(when) > 0) | (values[1:] != values[:-1]).any(axis=1)]
            values, when = values[is_new], when[is_new]
            notes += _note("repeated lines, left out", int((~is_new).sum()))
        steps = np.diff(when)
        if steps.any():
            # A host that notes when readings arrive gets them in bursts, with no gap between.
            is_gap = steps > max(4 * np.median(steps[steps > 0]), 2 * np.quantile(steps, 0.98))
            own_rate = float(f"{1 / steps[~is_gap].mean():.4g}")
            values = np.insert(values, np.flatnonzero(is_gap) + 1, np.nan, axis=0)
    # Times that name no unit were taken for seconds, and may be milliseconds.
    if rate and own_rate and not (_is_near(rate, own_rate) or _is_near(rate, 1000 * own_rate)):
        raise QaplaError(
            f"--rate is {rate:g}, but the times in {source} give {own_rate:g} readings a second.\n"
            "Leave out --rate, or remove the column of times."
        )
    rate = rate or own_rate or (like.rate if like else None)
    if rate is None:
        raise QaplaError(
            f"{source} does not say how fast it was recorded: it has no column of times in a known "
            "unit.\nGive the readings a second, such as --rate 200."
        )
    missing = int(np.isnan(values).any(axis=1).sum())
    notes += _note("gaps and blanks, around which no window is learned or scored", missing)
    return Recording(Path(source).name, values, rate, tuple(table.columns), notes=tuple(notes))


def _is_near(rate: float, other: float) -> bool:
    return math.isclose(rate, other, rel_tol=RATE_TOLERANCE)


def _note(what: str, count: int) -> list[str]:
    return [f"{what}: {count:,}"] if count else []
