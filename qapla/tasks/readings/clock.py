"""Which columns say when each reading was taken, and in what format or unit."""

import math
import re
from functools import reduce
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qapla.errors import QaplaError
from qapla.tasks.readings.dates import DAY, HOUR, likely_formats, parse
from qapla.tasks.readings.readings import Pace
from qapla.tasks.readings.table import Table, spelt

UNITS = {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60, "h": HOUR, "d": DAY}
_SHORT_UNITS = ("s", "ms", "us", "ns")
_EPOCH = (9e8, 2.2e9)  # seconds to 1998 and to 2039. Beyond, 2403311400 would be one too
_VIBRATION = (5, 30_000)  # Hz, from a phone's slowest to the fastest MEMS accelerometer
_UNIT = re.compile(
    r"(?i)(?:^|[^a-z\d/]|(?-i:(?<=[a-z])(?=[A-Z])))(?:(?P<s>s|sec(ond)?s?)|(?P<ms>ms|millis\w*)|"
    r"(?P<us>[uµμ]s|micros\w*)|(?P<ns>ns|nanos\w*)|(?P<min>min(ute)?s?)|(?P<h>h|hours?)|"
    r"(?P<d>d|days?))\W*$"
)
_TIME_NAME = re.compile(r"(?i)\W*_?(time|date|zeit|datum|epoch|unix|elapsed|uptime)")
_DATE = r"\d[:h]\d|\d[-/. ]\w+[-/. ,]+\d|\w[- ]\d\d?,?[- ]\d{4}|^(?:19|20)(?:\d\d){3,6}(?:\b|T)"
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
SHORT_WHILE = 10  # rows, for which a slow clock may skip, or a slow channel be empty
_PART = 50_000  # lines that are parsed at once


class Clock(NamedTuple):
    columns: list[str]
    seconds: "pd.Series[float]"  # for each line, and NaN where it cannot be read
    format: str  # strptime's, or one of UNITS
    is_dated: bool  # the seconds are since 1970
    is_utc: bool = False

    def __str__(self) -> str:
        ends = self.seconds.dropna().to_numpy()[[0, -1]].astype("datetime64[s]")
        rate = rate_of(self.seconds)[0]
        return " to ".join(map(str, ends)) if self.is_dated else f"{rate:g} readings a second"


def is_near(rate: float, other: float, pace: Pace = "fast") -> bool:
    return math.isclose(rate, other, rel_tol=0.25 if pace == "slow" else 0.05)


def unit_of(name: str) -> str | None:
    """The one that the name ends in."""
    is_siemens = re.search(r"[mµμu]S\W*$", name)
    return match.lastgroup if not is_siemens and (match := _UNIT.search(name)) else None


def direction(numbers: "pd.Series[float]") -> float:
    """From 1 for a column that never falls to -1 for one that never rises."""
    values = numbers.dropna().to_numpy()
    rises, falls = (values[1:] > values[:-1]).sum(), (values[1:] < values[:-1]).sum()
    return float((rises - falls) / max(rises + falls, 1))


def rate_of(seconds: "pd.Series[float]") -> tuple[float, NDArray[np.bool_]]:
    """Readings a second, or NaN if the clock hardly moves; and which of its steps are breaks."""
    steps = np.diff(seconds.dropna()) * np.sign(direction(seconds))
    if len(ticks := np.flatnonzero(steps > 0)) < 2:
        return math.nan, steps < 0
    usual = np.median(steps[ticks])
    # A host that notes when readings arrive gets them in bursts, with no gap between.
    is_break = np.abs(steps) > max(4 * usual, 2 * np.quantile(steps, 0.98))
    if (np.abs(steps - usual) < usual / 4).mean() > 0.9:  # an even clock shows each lost reading
        is_break |= (steps > 1.5 * usual) & np.r_[steps[1:] > 0.75 * usual, True]
    timed = slice(ticks[0] + 1, ticks[-1] + 1)  # a coarse clock is right only where it ticks
    step = pd.Series(steps[timed][~is_break[timed]]).mean()
    return float(f"{1 / step:.4g}") if step > 0 else math.nan, is_break


def nominal_rate_of(seconds: "pd.Series[float]") -> tuple[float, NDArray[np.bool_]]:
    """As `rate_of`, for a slow clock. Skips do not lower its rate, and are no breaks."""
    steps = np.diff(seconds)
    if len(steps) and np.quantile(steps, 0.25) > 0:
        # Nearly the median, which would be 1 or 2 by chance where whole seconds alternate.
        rate = float(f"{1 / np.quantile(steps, np.linspace(0.4, 0.6, 20)).mean():.4g}")
    else:  # the clock is coarser than the rows
        rate = rate_of(seconds)[0]
    tick = np.min(steps, where=steps > 0, initial=np.inf)
    return rate, (steps < 0) | (steps > max(SHORT_WHILE / rate, 1.5 * tick))


def find_clock(
    table: Table, time: list[str], stated: str, rate: float | None, pace: Pace
) -> tuple[Clock | None, set[str]]:
    """The clock, and all the columns that tell the time. `rate` is the one that is expected."""
    found: list[list[Clock]] = []  # for each candidate, the ways in which it can be read
    timing: set[str] = set()
    is_hourly = pace == "hourly"
    for name in (name for name in time[:1] or table.names if name not in timing):
        ways = _spelt(table, time if time[1:] else _with_companions(table, name), stated, pace)
        ways = ways or _counted(table, name, bool(time), stated, rate, pace)
        timing.update(column for way in ways for column in way.columns)
        if ways and (is_hourly or _ticks(ways[0]) > 1):
            found.append(ways)
    if not (found := [ways for ways in found if ways[0].is_dated] or found):
        return None, timing
    # A column that seldom moves, such as the day of an upload, is no clock beside one that does.
    most = max(_ticks(ways[0]) for ways in found)
    found = [ways for ways in found if 2 * _ticks(ways[0]) >= most]
    if not (sure := [ways[0] for ways in found if len(ways) == 1]):
        names, seconds, *_ = found[0][0]
        options = "".join(f"\n  --time-format '{way.format}' gives {way}" for way in found[0])
        doubt = f"can be read in several ways:{table.preview(names)}\nChoose one:{options}"
        fix = "If it is no clock, give --time 'none' and --rate."
        raise table.error(seconds.first_valid_index(), names[0], f"{doubt}\n{fix}")
    clock = max(sure, key=lambda clock: clock.is_utc)
    leeway = 1.5 * HOUR if is_hourly else 1 + 0.01 * (clock.seconds.max() - clock.seconds.min())
    for low, high in ((other.seconds - clock.seconds).quantile([0.05, 0.95]) for other in sure):
        if high - low > leeway or (is_hourly and abs(low) > 14 * HOUR):  # no zone is further
            options = "".join(f"\n  --time {','.join(c.columns)!r} gives {c}" for c in sure)
            raise QaplaError(f"{table.source} has clocks that disagree. Choose one:{options}")
    return clock, timing


def _ticks(clock: Clock) -> int:
    return int(np.count_nonzero(np.diff(clock.seconds.dropna())))


def _with_companions(table: Table, name: str) -> list[str]:
    """A date may be in parts, or have its time beside it: as 14:00, as 1400, or as an hour."""
    named, place = {name.lower(): name for name in table.names}, table.names.index(name)
    if name.lower() in _DATE_PARTS and named.keys() >= {*_DATE_PARTS[:3]}:
        return [named[part] for part in _DATE_PARTS if part in named]
    head = table.cells.head(2000)
    dates = _text(table, [name], head.index).reindex(head.index)
    has_time = dates.str.contains(r"[1-9]\d?:|:0?[1-9]|\d{10}").any()  # other than midnight
    if has_time or not dates.str.contains(_DATE).any():
        return [name]
    for other in table.names[place + 1 :] + table.names[:place]:
        hours = pd.to_numeric(head[other], errors="coerce")
        falls = hours.diff().abs()[dates != dates.shift()][1:] >= max(hours.max() / 2, 6)
        is_hour = other.lower() in ("h", "hr", "hour", "stunde") or falls.sum() > 0.8 * len(falls)
        is_time = head[other].map(spelt).str.match(r"\d\d?:\d").mean() > 0.5
        if is_time or (is_hour and (hours % 1 == 0).mean() > 0.9 and dates.duplicated().any()):
            halves = (n for n in table.names if head[n].isin(["AM", "PM"]).mean() > 0.5)
            return [name, other, *halves, *filter(None, [named.get("minute")])]
    return [name]


def _text(table: Table, names: list[str], rows: "pd.Index[int]") -> "pd.Series[str]":
    """The columns' cells, joined."""
    first, *others = (_column_text(table, name, rows) for name in names)
    if others:  # the time of day is among those
        first = first.str.replace(r"[ T]00:00(:00)?$", "", regex=True)
    return reduce(lambda left, right: left + " " + right, others, first).dropna().str[:80]


def _column_text(table: Table, name: str, rows: "pd.Index[int]") -> "pd.Series[str]":
    text = table.cells[name][rows].map(spelt, na_action="ignore").astype(object)
    if (numbers := table.numbers.get(name)) is None:
        return text
    is_day = (unit_of(name) or (_TIME_NAME.match(name) and "d")) == "d"
    is_serial = is_day and numbers.dropna().between(30_000, 70_000).all()  # 1982 to 2091
    if is_serial and numbers.diff().abs().median() <= 1:  # a spreadsheet's days
        days = numbers[rows].dropna().astype(float)
        moments = pd.to_datetime(days, unit="D", origin="1899-12-30")
        return moments.dt.round("s").astype(str).reindex(rows)
    return text.str.zfill(len(f"{numbers.max():.0f}"))  # as in 0100


def _spelt(table: Table, names: list[str], stated: str, pace: Pace) -> list[Clock]:
    """The columns as dates or as times of day, in each format that gives other times."""
    rows, is_stated = table.cells.index, "%" in stated
    sample = _text(table, names, rows[np.unique(np.linspace(0, len(rows) - 1, 300, dtype=int))])
    if 2 * sample.str.contains(r"\d" if is_stated else _DATE).sum() <= len(sample):
        return []
    ways: dict[bytes, Clock] = {}
    for spelling in [stated] if is_stated else likely_formats(sample):
        read, is_utc = parse(sample, spelling)
        meaning = (read if pace == "hourly" else read.diff().round(4)).to_numpy().tobytes()
        if 2 * read.count() > len(sample) and meaning not in ways:
            parts = (_text(table, names, rows[n : n + _PART]) for n in range(0, len(rows), _PART))
            seconds = pd.concat(parse(part, spelling)[0] for part in parts).reindex(rows)
            is_dated = bool(read.median() > -2e9)  # strptime puts a time with no year in 1900
            if not re.search("%[dj]", spelling):  # a time of day runs through midnight
                seconds, day = seconds % DAY, DAY * (np.sign(direction(seconds)) or 1)
                seconds += day * (seconds.ffill().diff() / day < -0.5).cumsum()
            ways[meaning] = Clock(names, seconds, spelling, is_dated, is_dated and is_utc)
    return list(ways.values())


def _counted(
    table: Table, name: str, is_asked: bool, stated: str, rate: float | None, pace: Pace
) -> list[Clock]:
    """A column of numbers as a clock, in each unit that it may have."""
    numbers, is_time = table.numbers.get(name), is_asked or bool(_TIME_NAME.match(name))
    if numbers is None or "%" in stated or not (is_time or abs(direction(numbers)) > 0.8):
        return []
    numbers = numbers.astype(np.float64)
    own, low = rate_of(numbers)[0], numbers.quantile(0.05)
    rates = {unit: own / UNITS[unit] for unit in (_SHORT_UNITS if pace == "fast" else UNITS)}
    fitting = [unit for unit in rates if rate and is_near(rates[unit], rate)]
    epoch = [unit for unit in _SHORT_UNITS if _EPOCH[0] < low * UNITS[unit] < _EPOCH[1]]
    epoch = [unit for unit in epoch if pace != "fast" or rates[unit] > 1 / 60]
    possible = [unit for unit in rates if _VIBRATION[0] <= rates[unit] <= _VIBRATION[1]]
    if pace != "fast" or own == 1:  # steps of 1 may only count the lines
        possible = []
    # T may as well be a temperature that creeps up, but that is no whole number, nor starts at 0.
    is_even = (numbers.diff() != 0).mean() > 0.9
    may_count = low < numbers.max() / 2 or not (numbers % 1).any()
    may_count |= is_even and (name in ("t", "ts") or name.isdecimal())
    may_count &= (pace, name) != ("slow", "T")  # a motor's may well double as it warms
    is_time |= bool(unit_of(name) or (may_count and name.lower() in ("t", "ts")))
    if not (is_time or (possible and may_count and is_even)):
        units = epoch
    elif unit := unit_of(stated or name):
        units = [unit]
    elif not is_time:  # under any other name, only the rate can confirm it
        units = epoch or fitting or [*_SHORT_UNITS]
    elif own == 1 and rate and "stamp" not in name:
        units = fitting or epoch
    else:
        units = fitting or epoch or possible or [*UNITS]
    return [Clock([name], numbers * UNITS[unit], unit, unit in epoch) for unit in units]
