"""The one way in for a user's readings."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from qapla.errors import QaplaError
from qapla.options import Options, listed
from qapla.tasks.readings import series
from qapla.tasks.readings.clock import UNITS, Clock, find_clock, is_near, unit_of
from qapla.tasks.readings.columns import candidates, refuse_several_sensors
from qapla.tasks.readings.readings import Pace, Recording
from qapla.tasks.readings.table import Table, some


def read_file(
    source: Any, pace: Pace, channels: int, like: Recording | None, options: Options
) -> Recording:
    """`like` is what a model learned from. What was chosen for it applies where it can."""
    rate, is_hourly = options.rate, pace == "hourly"
    if rate is not None and not (isinstance(rate, int | float) and 1e-6 <= rate <= 1e6):
        raise QaplaError(f"--rate is {rate!r}, but must be readings a second, such as 200.")
    table, known = Table(source), like.choices if like else {}
    where = {name: it for name, it in known.get("where", {}).items() if name in table.names}
    where |= _conditions(table, options)
    for name, values in where.items():
        table.keep(name, values)
    rate = rate or known.get("rate") or (like.rate if like and not is_hourly else None)
    if pace == "slow":
        rate = rate or 1.0
        table.number_states()
    clock, timing, chosen = _clock(table, options, known, rate, pace)

    most, asked = len(like.columns) if like else channels, table.find(options.column)
    if like and sorted(asked) == sorted(like.columns):
        asked = [*like.columns]
    names = asked or candidates(table, timing, most, pace, like)
    labels = [name for name in table.names if name not in {*timing, *asked, *where}]
    refuse_several_sensors(table, labels, names, clock, pace)
    if not names:
        raise QaplaError(
            f"{table.source} has no column of readings:{table.preview()}\n"
            "Give each reading as a number, in a column of its own."
        )
    if len(names) > most or (like and len(names) < most):
        takes = f"learned from {named(like.columns)}" if like else f"takes at most {most}"
        offers = "".join(f"\n  --column {n!r} gives {some(table.cells[n])}" for n in names)
        raise QaplaError(
            f"{table.source} has {len(names)} column(s) of readings, and the model {takes}."
            f"\nName each one that you want:{offers}"
        )
    if not (clock or rate):
        raise QaplaError(
            f"{table.source} has no column of dates or times that can be read:{table.preview()}\n"
            "Give its --time and --time-format, or else the readings a second, such as "
            + ("--rate 0.00027778 for one an hour." if is_hourly else "--rate 200.")
        )

    readings = pd.DataFrame({name: table.readings(name) for name in names}, copy=False)
    rate = options.rate if clock else rate
    if is_hourly:
        is_short = len(readings) < 50  # to show for itself how it was written
        holds = "last_changed" in timing or bool(like and like.holds and is_short)
        recording = series.hourly(table, readings, clock, rate, holds)
    else:
        recording = (series.slow if pace == "slow" else series.even)(table, readings, clock, rate)
    if like and not is_near(recording.rate, like.rate, pace):
        raise QaplaError(
            f"{table.source} has {recording.rate:g} readings a second, and the model learned from "
            f"{like.rate:g}.\nRecord at that rate, or train again at this one."
        )

    said = f"read {named(names)}"
    said += "".join(f" where {name} is {' or '.join(values)}" for name, values in where.items())
    said += f": {np.isfinite(recording.values).all(axis=1).sum():,} {'hourly ' * is_hourly}readings"
    if not clock:
        said += f", with no clock, at {'the stated' if options.rate else 'an assumed'} {rate:g} Hz"
    else:
        if not is_hourly:
            said += f" at {recording.rate:g} Hz"
        elif clock.is_dated:
            said += f" from {recording[:1].iso_times()[0]} to {recording[-1:].iso_times()[0]}"
        said += (
            f", timed by {named(clock.columns)}{f' in {clock.format}' * (clock.format in UNITS)}"
        )
    chosen |= {"where": where, "rate": None if clock else rate}
    choices = {option: value for option, value in chosen.items() if value}
    return replace(recording, notes=(said, *table.notes), choices=choices)


def _conditions(table: Table, options: Options) -> dict[str, list[str]]:
    """By column, the values that --where asks for."""
    where: dict[str, list[str]] = {}
    for name, equals, value in (str(each).partition("=") for each in listed(options.where or ())):
        if not equals:
            raise QaplaError(f"--where is {name!r}.\nWrite it like --where 'sensor=pot'.")
        where.setdefault(table.find(name)[0], []).append(value.strip())
    return where


def _clock(
    table: Table, options: Options, known: Mapping[str, Any], rate: float | None, pace: Pace
) -> tuple[Clock | None, set[str], dict[str, Any]]:
    """By the options, or else by the `known` choices if they fit. Returns the choices too."""
    if "none" in listed(options.time or known.get("time")):
        return None, set(), {"time": ["none"]}
    time, spelling = table.find(options.time), options.time_format or ""
    if spelling and "%" not in spelling and not unit_of(spelling):
        raise QaplaError(
            f"--time-format is {spelling!r}.\n"
            f"Give a unit ({', '.join(UNITS)}), or strptime's format, such as '%d/%m/%Y %H:%M'."
        )
    attempts = [(time, spelling)]
    if {*table.names} >= {*known.get("time", [None])} and time in ([], known["time"]):
        attempts.insert(0, (known["time"], spelling or known.get("time_format", "")))
    for time, spelling in attempts:
        clock, timing = find_clock(table, time, spelling, rate, pace)
        if clock:
            columns = clock.columns if time or spelling else None
            return clock, timing, {"time": columns, "time_format": spelling}
    if time or spelling:
        raise QaplaError(
            f"{table.source} has no times that can be read so:{table.preview(time)}\n"
            "Check --time and --time-format."
        )
    return None, timing, {}


def named(columns: Iterable[str]) -> str:
    return ", ".join(f"column {name}" if name.isdecimal() else repr(name) for name in columns)
