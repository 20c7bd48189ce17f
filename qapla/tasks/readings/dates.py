"""Dates and times of day, as they are spelt. strptime reads them, without their punctuation."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

HOUR, DAY, YEAR = 3600, 86400, 8766 * 3600
_EPOCH = pd.Timestamp("1970-01-01")
_DAYS = (
    *("%Y-%m-%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"),
    *("%d %b %Y", "%d %b %y", "%b %d %Y", "%Y %b %d", "%b %d %H:%M:%S %Y"),
)
_TIMES = (
    *("", "%H", "%H%M", "%H%M%S", "%I %p", "%H %M", "%H %M %S", "%H %M %S %f"),
    *("%I %M %p", "%I %M %S %p", "%I %M %S %f %p"),
)
_ZONE = (  # a time, and then its offset or its letters
    r"(:\d[\d.,:]*(?:\s?[AP]M)?|T\d+)\s?(?:(?:GMT|UTC)(?=[-+]))?"
    r"([-+]\d\d?(?::?\d\d)?|Z|[A-Z]{3,5})\b(?: ?[(\[].*| [A-Z]+$)?"
)
_TIME_FIRST = r"^((?:\d\d?|%[HI]):\S+?(?: [AP]M| %p)?),? (.*[\d%].*)"
_WORDS = (  # those in the group are kept
    r"(?i)(?=[a-z%])(?:(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|(?<!%)[ap]m\b)[a-z]*|"
    r"(?<=\d)[Th]|(?<=%\w)[Th]|%[az]|\b(?:at|mon|tue|wed|thu|fri|sat|sun)[a-z]*)"
)


def likely_formats(sample: "pd.Series[str]") -> list[str]:
    """Those that read the most of these dates, unless they race through the years."""
    is_time = sample.str.fullmatch(r"\d\d?:\d\d?(:[\d:.,]+)?( ?[A-Za-z+].*|-[\d:]+)?").mean() > 0.5
    read = {each: parse(sample, each)[0].dropna() for each in (["%H:%M"] if is_time else _DAYS)}
    most = max(map(len, read.values()))
    years = {spelling: (s // YEAR).nunique() for spelling, s in read.items() if len(s) == most}
    # As in 24/03/01: of the two ends, the day changes often, and the year hardly ever.
    likely = [spelling for spelling, count in years.items() if count <= min(years.values()) + 1]
    has_dots = likely[0].startswith("%d") and re.match(r"\d\d?\.", sample.iloc[0])
    return [spelling for spelling in likely if not (has_dots and spelling.startswith("%m"))]


def parse(cells: "pd.Series[str]", spelling: str) -> tuple["pd.Series[float]", bool]:
    """Seconds since 1970, NaN where a cell cannot be read; and whether they are in UTC."""
    seconds = pd.Series(np.nan, cells.index)
    if spelling == _DAYS[0]:  # pandas reads ISO 8601 many times faster
        moments = pd.to_datetime(cells, format="ISO8601", errors="coerce", utc=True)
        seconds = (moments.dt.tz_localize(None) - _EPOCH).dt.total_seconds()
    rest = cells[seconds.isna() | (cells.index == cells.first_valid_index())].dropna()
    zones = rest.str.extract(_ZONE)[1]
    local = _seconds(_plain(rest.str.replace(_ZONE, r"\1", regex=True)), spelling)
    offsets, is_utc = _offsets([*zones.dropna().unique()])
    return seconds.fillna(local - zones.map(offsets).astype(np.float64).fillna(0)), is_utc


def _plain(text: "pd.Series[str]") -> "pd.Series[str]":
    """Dates or a format, as fields between single spaces, with the day first and no weekday."""
    for pattern, replacement in {
        r"\.(?<=[apAP]\.)[mM]\.": "m",
        _TIME_FIRST: r"\2 \1",
        _WORDS: r" \1 ",
        r"^(\d{8}|%Y%m%d)": r"\1 ",
        r"(?:[^\w%]|_)+": " ",
    }.items():
        text = text.str.replace(pattern, replacement, regex=True)
    return text.str.strip()


def _seconds(text: "pd.Series[str]", spelling: str) -> "pd.Series[float]":
    """By that format, or by its day and any usual time: midnight often has none."""
    whole = _plain(pd.Series([spelling.replace("%B", "%b")])).iloc[0]
    day, fields = re.split("%[HI]", whole)[0], text.str.count(" ")
    at_24 = rf"^((?:\S+ ){{{len(day.split())}}})24((?: ?00)*)$"
    seconds, is_late = pd.Series(np.nan, text.index), text.str.match(at_24)
    text = text.mask(is_late, text[is_late].str.replace(at_24, r"\g<1>00\2", regex=True))
    for each in (whole, *(f"{day.strip()} {time}".strip() for time in _TIMES[5 * (not day) :])):
        if len(rest := text[seconds.isna() & (fields == each.count(" "))]):
            with suppress(ValueError, re.error):  # a format that strptime lacks reads nothing
                moments = pd.to_datetime(rest, format=each, errors="coerce")
                seconds[rest.index] = (moments - _EPOCH).dt.total_seconds()
    return seconds + DAY * is_late


def _offsets(zones: list[str]) -> tuple[dict[str, float], bool]:
    """From UTC, if they are known. CST is in several places, so only summer time is undone."""
    letters = [zone for zone in zones if zone[1:].isalpha()]
    meanings = set()
    for place in map(ZoneInfo, available_timezones() if letters else ()):
        seasons = {t.tzname(): t for t in (datetime(2024, m, 1, tzinfo=place) for m in (1, 7))}
        if seasons.keys() >= {*letters}:
            meanings.add(tuple(_offset(seasons[zone]) for zone in letters))
    standard = min(min(meanings)) if len(meanings) > 1 else 0
    offsets = {z: s - standard for z, s in zip(letters, min(meanings, default=()), strict=False)}
    for zone in {*zones} - {*letters}:
        with suppress(ValueError):
            padded = re.sub(r"^\D\d\b", lambda short: "0".join(short[0]), zone)
            offsets[zone] = _offset(datetime.fromisoformat(f"2024-01-01T00:00{padded}"))
    return offsets, len(meanings) == 1 or len(letters) < len(zones)


def _offset(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()
