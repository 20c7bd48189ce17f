"""Finding the columns that say when each reading was taken, and reading them as seconds."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from qapla.tasks.readings.numbers import cell_error, is_numeric, to_numbers
from qapla.tasks.readings.table import Table

HOUR, DAY = 3600, 86400
_TIME_NAME = re.compile(
    r"(t|ts|time(stamp)?|date(time)?|day|zeit|datum|epoch|unix(time)?|elapsed|sec(ond)?s?|millis|"
    r"milliseconds|ms|micros|us)(\W.*|_.*)?",
    re.IGNORECASE,
)
_UNITS = {
    r"ms|millis(econds)?": 1e-3,
    r"[uµ]s|micros(econds)?": 1e-6,
    r"ns|nanos(econds)?": 1e-9,
    r"s|sec(ond)?s?": 1.0,
    r"min(ute)?s?": 60.0,
    r"h|hours?": HOUR,
    r"d|days?": DAY,
}
_DATE = r"\d[-/.]\d+[-/.]\d|\d{8}T|\d\W+[A-Za-z]{3,9}\W+\d\d|[A-Za-z]{3}\W+\d\d?\W.*\d\d"
_CLOCK = (
    r"(?:T|at )?(?P<hours>\d\d?):(?P<minutes>\d\d?)(?::(?P<seconds>\d\d?(?:[.,]\d+)?))?"
    r"(?:\s?(?P<half>[AaPp])\.?[Mm]\.?)?(?:\s?(?P<zone>Z|[A-Z]{3,4}\b))?"
    r"(?:\s?(?P<sign>[-+])(?P<zone_hours>\d\d):?(?P<zone_minutes>\d\d)?)?"
)
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
_SPREADSHEET_DAYS_TO_1970 = 25569
_MOST_DAYS = 20_000
_LONGEST = 60  # characters in a date and time


class Times(NamedTuple):
    columns: tuple[str, ...]  # those that were used, or that only count the rows
    seconds: "pd.Series[float] | None" = None  # NaN where blank; since 1970 if they are dates
    is_utc: bool = False  # the file gave time zones
    notes: tuple[str, ...] = ()


def find_times(table: Table) -> Times:
    cells, source = table.cells, table.source
    firsts = {name: cells[name].dropna().iloc[0][:_LONGEST] for name in cells.columns}
    clocks = [name for name, first in firsts.items() if re.fullmatch(_CLOCK, first)]
    numeric = [name for name in firsts if is_numeric(cells[name])]
    dates = [name for name in firsts if name not in numeric and re.search(_DATE, firsts[name])]
    counters = tuple(name for name in numeric if _is_time_or_count(cells[name], bool(dates)))

    parts = {name: name.lower() for name in numeric if name.lower() in _DATE_PARTS}
    if {*parts.values()} >= {*_DATE_PARTS[:3]}:
        fields = pd.DataFrame({part: to_numbers(cells[n], source) for n, part in parts.items()})
        return Times((*counters, *parts), _since_1970(pd.to_datetime(fields, errors="coerce")))
    if dates:  # of several, the others are usually the export's own
        name = max(dates, key=lambda name: cells[name].nunique())
        is_utc = re.search(r":\d\d.*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$", firsts[name])
        return _with_time_of_day(
            table, clocks, Times(counters, _dates(cells[name], source), bool(is_utc))
        )
    for name in counters:
        if (seconds := _numbered_dates(to_numbers(cells[name], source), name)) is not None:
            return _with_time_of_day(table, clocks, Times(counters, seconds))
    if clocks:  # which may run through midnight
        seconds = _time_of_day(cells[clocks[0]], source)
        return Times(counters, seconds + DAY * (seconds.ffill().diff() < -DAY / 2).cumsum())
    for name in counters:
        if (seconds := _elapsed(to_numbers(cells[name], source), name)) is not None:
            return _through_restarts(Times(counters, seconds))
    return Times(counters)


def _with_time_of_day(table: Table, clocks: list[str], times: Times) -> Times:
    """Dates that lack it may have it in another column."""
    cells, source, days = table.cells, table.source, times.seconds
    assert days is not None
    if (days.dropna() % DAY == 0).all():
        for name in clocks:
            return times._replace(seconds=days + _time_of_day(cells[name], source))
        for name in cells.columns:
            if name.lower() in ("hour", "hours", "hr", "h", "stunde"):
                seconds = days + HOUR * to_numbers(cells[name], source)
                return times._replace(columns=(*times.columns, name), seconds=seconds)
    return times


def _since_1970(moments: "pd.Series[pd.Timestamp]") -> "pd.Series[float]":
    return (moments.dt.tz_localize(None) - pd.Timestamp(0)).dt.total_seconds()


def _dates(cells: "pd.Series[str]", source: str) -> "pd.Series[float]":
    seconds = _since_1970(pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True))
    if len(rest := cells[seconds.isna() & cells.notna()]):
        # pandas reads any other spelling slowly, so it is given each day once, without its clock.
        days = rest.str.replace(_CLOCK, " ", n=1, regex=True).str.strip(" ,")
        distinct = days.drop_duplicates()
        midnights = dict(zip(distinct, _days(distinct, rest, source), strict=True))
        seconds = seconds.fillna(days.map(midnights) + _clock_seconds(rest).fillna(0))
    return seconds


def _days(days: "pd.Series[str]", cells: "pd.Series[str]", source: str) -> "pd.Series[float]":
    """`cells` are those that they were cut from."""
    fix = "Write dates like 2024-03-31 14:00, or begin the line with #."
    if len(days) > _MOST_DAYS:
        raise cell_error(source, cells, f"is the first of over {_MOST_DAYS:,} dates", fix)
    numbers = days.str.extract(r"^\D*(\d\d?)([-/.])(\d\d?)[-/.](\d\d\b)?")
    # As in 24/03/01: of the two ends, the day changes often, and the year hardly ever.
    if is_year_first := numbers[3].nunique() > numbers[0].nunique() + 1:
        numbers.loc[:] = None
    first, second = (numbers[place].astype(np.float64) for place in (0, 2))
    # Nobody writes the month first with dots.
    is_day_first = bool((first > 12).any() or (numbers[1] == ".").any())
    if (
        not is_day_first
        and not (second > 12).any()
        and (unsure := first.notna() & (first != second)).any()
    ):
        fault = "may have the day first or the month first, and no other date tells"
        raise cell_error(source, cells[days.index[unsure]], fault, "Write dates like 2024-03-31.")
    valid = days.where(
        days.str[:_LONGEST].str.contains(_DATE)
        & (days.str.len() < _LONGEST)
        & ~(is_day_first & (second > 12))
    )
    numbered, others = (
        pd.to_datetime(
            valid, format="mixed", dayfirst=day, yearfirst=is_year_first, errors="coerce", utc=True
        )
        for day in (is_day_first, False)
    )
    seconds = _since_1970(numbered.where(first.notna(), others))
    if seconds.isna().any():
        raise cell_error(
            source, cells[days.index[seconds.isna()]], "is not a date like the others", fix
        )
    return seconds


def _clock_seconds(cells: "pd.Series[str]") -> "pd.Series[float]":
    """Since midnight, by the time of day in each cell, less its zone's offset."""
    parts = cells.str.extract(_CLOCK)

    def number(name: str) -> "pd.Series[float]":
        return parts[name].str.replace(",", ".").astype(np.float64)

    hours = number("hours")
    hours = hours.where(parts["half"].isna(), hours % 12 + 12 * parts["half"].isin(["P", "p"]))
    offset = HOUR * number("zone_hours").fillna(0) + 60 * number("zone_minutes").fillna(0)
    local = HOUR * hours + 60 * number("minutes") + number("seconds").fillna(0)
    return local - offset.where(parts["sign"] == "+", -offset)


def _time_of_day(cells: "pd.Series[str]", source: str) -> "pd.Series[float]":
    if len(wrong := cells[cells.notna() & ~cells.str.fullmatch(_CLOCK, na=False)]):
        raise cell_error(source, wrong, "is not a time of day", "Write times like 14:05:00.")
    return _clock_seconds(cells)


def _is_time_or_count(cells: "pd.Series[str]", has_dates: bool) -> bool:
    """By its name, or because it only ever rises. So may a probe's voltage, but by fractions."""
    if _TIME_NAME.fullmatch(str(cells.name)):
        return True
    steps = (
        pd.to_numeric(cells.head(10_000).str.replace(",", "."), errors="coerce").dropna().diff()[1:]
    )
    if has_dates and (steps % 1).any():
        return False
    return bool(len(steps) >= 24 and (steps >= 0).mean() > 0.99 and (steps > 0).mean() > 0.9)


def _numbered_dates(numbers: "pd.Series[float]", name: str) -> "pd.Series[float] | None":
    """Such as 2024033114, a count since 1970, or a spreadsheet's day number."""
    middle, digits = numbers.median(), f"{numbers.median():.0f}"
    if len(digits) in (8, 10, 12, 14) and "1950" < digits < "2100":
        spelt = numbers.map("{:.0f}".format, na_action="ignore")
        moments = pd.to_datetime(spelt, format="%Y%m%d%H%M%S"[: len(digits) - 2], errors="coerce")
        if moments.count() == numbers.count():
            return _since_1970(moments)
    if (
        _unit(name) in (None, DAY)
        and _TIME_NAME.fullmatch(name)
        and 30_000 < numbers.min() <= numbers.max() < 70_000
        and numbers.diff().abs().median() <= 1
    ):
        return ((numbers - _SPREADSHEET_DAYS_TO_1970) * DAY).round()
    for per_second in (1, 1e3, 1e6, 1e9):
        if 9e8 < middle / per_second < 4e9 and _unit(name) in (None, 1 / per_second):
            return numbers / per_second
    return None


def _unit(name: str) -> float | None:
    """In seconds, if the name ends in one."""
    found = (s for unit, s in _UNITS.items() if re.search(rf"(^|[\W_])({unit})\W*$", name, re.I))
    return next(found, None)


def _elapsed(numbers: "pd.Series[float]", name: str) -> "pd.Series[float] | None":
    if unit := _unit(name):
        return numbers * unit
    # Whole numbers could as well be milliseconds or ticks.
    is_seconds = numbers.diff().abs().median() < 0.5 and (numbers.dropna() % 1 != 0).any()
    return numbers if is_seconds and _TIME_NAME.fullmatch(name) else None


def _through_restarts(times: Times) -> Times:
    """Where a count such as millis() begins again, it continues instead, after a short gap."""
    assert times.seconds is not None
    steps = times.seconds.ffill().diff()
    usual = steps[steps > 0].median()
    restarts = steps < -50 * usual
    if not 0 < restarts.sum() < len(steps) / 100:  # more, and the lines are just out of order
        return times
    seconds = times.seconds + (10 * usual - steps).where(restarts, 0).cumsum()
    note = f"times that begin again, taken for a short gap: {restarts.sum():,}"
    return times._replace(seconds=seconds, notes=(note,))
