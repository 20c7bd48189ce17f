"""Which columns hold the readings, and whether their lines are of one sensor."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from qapla.errors import QaplaError
from qapla.tasks.readings.clock import Clock, direction
from qapla.tasks.readings.readings import Pace, Recording
from qapla.tasks.readings.table import Table, some, spelt

_ID = re.compile(
    r"(?i)((.*[\W_])?(id|n[or])|index|table|entry|record|row|seq|n|#)\W*|.*(?-i:I[dD])"
)
_SENSOR = re.compile(r"(?i)_?(entity|sensor|device|node|probe|station|topic|field).?(id|name)?")
_READING = re.compile(r"(?i)soil|moist|water|vwc|probe|acc|\b[ag]?_?[xyz]\b")


def candidates(
    table: Table, timing: set[str], most: int, pace: Pace, like: Recording | None
) -> list[str]:
    """The columns that may be readings. Of too many, those that plainly are not are dropped."""
    columns = {name: column for name, column in table.numbers.items() if name not in timing}
    names = [n for n in columns if not _is_serial(n, columns[n], pace)] or [*columns]
    known = {n.casefold() for n in table.names if n in names or not (n in timing or n.isdecimal())}
    # Unlike axes, slow channels cannot stand in for each other.
    by_name = like and pace == "slow" and has_names(like.columns) and has_names(names)
    if like and (by_name or known >= {name.casefold() for name in like.columns}):
        return table.find(like.columns)
    if len(names) > most and pace != "slow":
        # A stuck or silent sensor must not leave a temperature to take its place.
        varied = [n for n in names if columns[n].min() < columns[n].max() or _READING.search(n)]
        names = varied or names
    names = [n for n in table.names if _READING.search(n) and not table.cells[n].count()] + names
    for name in (n for n in table.names if n not in {*timing, *columns} and len(names) < most):
        # An axis that cannot be read must be refused, and not left out.
        names += [name] * (
            table.cells[name].head(99).astype(str).str.extract(r"(\d\.\d+)")[0].nunique() > 9
        )
    if len(names) == most + 1 == 4 and {*names} <= columns.keys():
        squares = pd.DataFrame({name: columns[name].head(999) for name in names}) ** 2
        misfits = (2 * squares.div(squares.sum(axis=1), axis=0) - 1).abs().median()
        if misfits.min() < 0.01:
            table.notes.append(f"{misfits.idxmin()!r} left out, as the length of the other three")
            return [name for name in names if name != misfits.idxmin()]
    return names


def has_names(columns: Iterable[str]) -> bool:
    return not all(name.isdecimal() for name in columns)


def _is_serial(name: str, column: "pd.Series[float]", pace: Pace) -> bool:
    """Whether it numbers lines or sensors. A probe in a drought only rises too."""
    is_steady, steps = abs(direction(column)) > 0.8, column.diff().abs()
    if _ID.fullmatch(name):
        return is_steady or _may_be_label(column)
    if pace == "slow":  # it must move in equal steps, and be whole or else start from nothing
        step = steps.median()
        is_count = not (column % 1).any() or (name.isdecimal() and 0 <= column.min() <= step)
        return is_steady and is_count and ((steps - step).abs() < step / 10).mean() > 0.8
    is_from_one = name.isdecimal() and column.min() <= 1 == steps.median()
    return is_steady and (steps > 0).mean() > 0.95 and (is_from_one or pace == "fast")


def _may_be_label(column: "pd.Series[float]") -> bool:
    return not (column % 1).any() and column.nunique() <= 16


def refuse_several_sensors(
    table: Table, labels: list[str], readings: list[str], clock: Clock | None, pace: Pace
) -> None:
    """A label tells sensors apart if it is named so, or if its lines make better series apart."""
    for name in sorted(labels, key=table.numbers.__contains__):
        is_text, is_named = name not in table.numbers, bool(_SENSOR.fullmatch(name))
        if readings == [name] or not (is_text or is_named or _may_be_label(table.numbers[name])):
            continue
        groups, found = pd.factorize(table.cells[name], use_na_sentinel=False)
        timed = groups[clock.seconds.notna()] if clock else groups  # a line of totals is no sensor
        if (
            not 1
            < (count := len(np.unique(timed)))
            <= len(groups) / (2 if is_named and is_text else 8)
        ):
            continue
        switches, others = np.diff(groups) != 0, [n for n in readings if n != name]
        take_turns = min(switches.mean(), (groups[count:] == groups[:-count]).mean()) > 0.95
        # A slow machine's state may alternate, and take the readings with it.
        is_state = pace == "slow" and not (is_text or is_named or _ID.fullmatch(name))
        is_several = (take_turns and not is_state) or (
            is_named and (is_text or bool(_ID.fullmatch(name)))
        )
        if clock:  # the times repeat or step back, but not within a label
            when = clock.seconds * np.sign(direction(clock.seconds))
            stalls, within = ((each.diff() <= 0).sum() for each in (when, when.groupby(groups)))
            is_several |= 3 * stalls >= switches.sum() and stalls > 10 * within
        if (
            switches.mean() > 0.05 and others and not is_state and (is_text or len(others) == 1)
        ):  # the readings zigzag between labels
            values = pd.to_numeric(table.cells[others[-1]], errors="coerce")
            travel, within = (each.diff().abs().sum() for each in (values, values.groupby(groups)))
            is_several |= travel > 2 * within
        if is_several:
            shown = table.cells[(others or table.names)[-1]]
            options = "".join(
                f"\n  --where {f'{name}={spelt(label)}'!r} gives {some(shown[groups == group])}"
                for group, label in enumerate(found[:20])
            )
            fix = "If they are one series, give --where for each."
            raise QaplaError(f"{table.source} holds {count} series. Choose one:{options}\n{fix}")
