"""From a file, as a logger or a spreadsheet saved it, to named columns of cells.

pandas reads the cells. This finds what it must be told: the separator, and which lines to read.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice, zip_longest
from pathlib import Path
from random import Random
from statistics import median_high
from typing import NamedTuple

import chardet
import pandas as pd

from qapla.errors import QaplaError

MIB = 1 << 20
MAX_FILE_BYTES = 64 * MIB
MAX_COLUMNS = 256

_WHITE_SPACE = " "
_SEPARATORS = ("\t", ";", "|", ",", _WHITE_SPACE)  # a comma may be a decimal mark beside the first
_SAMPLE_LINES = 400
_SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#n/a")
_LOGGER_ERRORS = ("err", "error", "ovf", "unavailable", "unknown", "inf", "-inf", "∞")
_BLANKS = {*_SHEET_ERRORS, *_LOGGER_ERRORS, "", "-", "--", "?", "na", "n/a", "nan", "null", "none"}
# Digits with their punctuation, as in a number, a date or a time, and then perhaps a unit.
_VALUE = re.compile(r"[-+−'(]?[.,]?\d[-+−\d\s.,:/'’TZeE)]*(%|[AP]M|UTC)?", re.IGNORECASE)
_HAS_NUMBER = re.compile(r"(^|[\t;|,])\W{0,4}\d")
_PRINTED_LIST = re.compile(r"^[(\[](?=[^,\n]*, )([^()\[\]\n]*)[)\]](?=\r?$)", re.MULTILINE)
# The kinds of cell, from the least like a reading to the most.
_BLANK, _WORDS, _HAS_DIGITS, _IS_VALUE = range(4)


class Table(NamedTuple):
    source: str
    cells: pd.DataFrame  # stripped strings, or NA where blank; indexed by line number
    separator: str
    notes: list[str]


class _Layout(NamedTuple):
    separator: str
    kinds: list[int]  # the usual one of each column

    def misfits(self, line: str) -> int:
        """How many of its cells are words where other lines have numbers."""
        pairs = zip(map(_kind, _split(line, self.separator)), self.kinds, strict=False)
        return sum(_BLANK < kind < usual for kind, usual in pairs)

    def is_data(self, line: str) -> bool:
        row = _split(line, self.separator)
        is_full = len(row) > len(self.kinds) // 2 and max(map(_kind, row)) >= _HAS_DIGITS
        return is_full and not self.misfits(line)


def read_table(path: str | Path) -> Table:
    """Without a header, the columns are named "1", "2" and so on."""
    text = _read_text(Path(path).expanduser())
    text = text.replace(" -> ", "\t" if "\t" in text else ",")  # after a serial monitor's clock
    text = _PRINTED_LIST.sub(r"\1", text)  # as MicroPython prints three axes
    lines = {n: s for n, s in enumerate(text.splitlines(), 1) if s.strip(' \t,;|"\xa0\x1a')}
    plain = {number: line for number, line in lines.items() if not _is_comment(line)}
    layout = _find_layout([*plain.values()])
    separator, width = layout.separator, len(layout.kinds)
    if width > MAX_COLUMNS:
        raise QaplaError(
            f"{path} has {width:,} columns, and the limit is {MAX_COLUMNS}.\n"
            "Put each reading on a line of its own."
        )
    start = _first_reading(plain, layout)
    if start is None:
        raise QaplaError(
            f"{path} holds no readings: no line near its start is a row of numbers.\n"
            "Give a CSV file with a reading on each line."
        )
    above = [line for number, line in lines.items() if number < start][-_SAMPLE_LINES:]
    repeated = set(above)  # a logger writes its header again when it restarts
    rows = {number: line for number, line in plain.items() if number >= start}
    # In one column, a word may stand for a reading, and to drop it would shift the rest.
    skipped = [
        number
        for number, line in rows.items()
        if line in repeated or (width > 1 and not _HAS_NUMBER.search(line) and layout.misfits(line))
    ]
    last = max(rows)
    if last > start and text[-1] not in "\r\n" and len(_split(rows[last], separator)) < width:
        skipped.append(last)  # the power failed as it was written
    for number in skipped:
        rows.pop(number, None)
    cells = _parse(rows, separator, width, str(path))
    cells.columns = pd.Index(_names(above, separator, width))
    notes = [
        f"lines that are no readings, left out from line {n} on: {len({*skipped}):,}"
        for n in skipped[:1]
    ]
    if width == 1 and (empty := sum(number not in lines for number in range(start, last))):
        notes.append(f"empty lines, left out (write NaN for a missing reading): {empty:,}")
    return Table(str(path), cells.dropna(axis="columns", how="all"), separator, notes)


def _read_text(path: Path) -> str:
    if path.is_dir():
        raise QaplaError(f"{path} is a folder that holds no readings. Name a CSV file.")
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise QaplaError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise QaplaError(
            f"{path} is too large: the limit is {MAX_FILE_BYTES // MIB} MiB.\nUse a part of it."
        )
    # Only names and comments can hold more than ASCII, so a wrong guess changes no reading.
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    found = chardet.detect(data.rstrip(b"\0"), include_encodings=encodings)["encoding"] or "utf-8"
    text = data.decode(found, "replace").rstrip("\0")  # a card that lost power ends in zeros
    if "\0" in text:
        raise QaplaError(f"{path} is not a text file.\nSave or export it as CSV.")
    return text


def _is_comment(line: str) -> bool:
    start = line.lstrip(' \t"')
    return start.startswith(("#", "//", "%")) and not start.lower().startswith(_SHEET_ERRORS)


def _kind(cell: str) -> int:
    if cell.lower() in _BLANKS:
        return _BLANK
    return (
        _IS_VALUE if _VALUE.fullmatch(cell) else _HAS_DIGITS if re.search(r"\d", cell) else _WORDS
    )


def _split(line: str, separator: str) -> list[str]:
    try:
        fields = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        fields = [line]
    return [field.strip() for field in fields]


def _find_layout(lines: list[str]) -> _Layout:
    """The separator and the columns on which most lines agree."""
    # Evenly spaced lines could all be the message that follows each reading.
    sample = lines[:2] + Random(0).sample(lines[2:], min(len(lines[2:]), _SAMPLE_LINES))
    for separator in _SEPARATORS:
        split = [_split(line, separator) for line in sample]
        rows = [row for row in split if any(map(_VALUE.fullmatch, row))]
        widths = Counter(map(len, rows))
        usual = max(widths, key=widths.__getitem__, default=1)
        is_common = 4 * widths[usual] >= sum(bool(_HAS_NUMBER.search(line)) for line in sample)
        if usual > 1 and is_common and not (separator == "," and _is_one_column(split)):
            width = max(w for w, count in widths.items() if 10 * count >= widths[usual])
            columns = [*zip_longest(*(map(_kind, row) for row in rows))][:width]
            return _Layout(separator, [median_high([*filter(None, c)] or [0]) for c in columns])
    return _Layout(";", [_IS_VALUE])


def _is_one_column(rows: list[list[str]]) -> bool:
    """Whether the comma in rows such as 0,0474 is a decimal mark."""
    pairs = [row for row in rows if len(row) > 1 and _VALUE.fullmatch(row[0])]
    if not all(re.fullmatch(r"[-−]?\d+,\d+", ",".join(pair)) for pair in pairs):
        return False
    has_one_name = len(rows[0]) == 1 and rows[1:2] == pairs[:1]
    return has_one_name or any(re.match(r"0\d", right) for _, right in pairs)


def _first_reading(lines: dict[int, str], layout: _Layout) -> int | None:
    """Its line's number. Under a header, a line with one wrong word is a reading to correct."""
    numbers = [*islice(lines, _SAMPLE_LINES)]
    place = next((n for n, number in enumerate(numbers) if layout.is_data(lines[number])), None)
    if place is None:
        return None
    if place > 1 and layout.misfits(lines[numbers[place - 2]]) > 1:
        before = lines[numbers[place - 1]]
        place -= layout.misfits(before) == 1 and bool(_HAS_NUMBER.search(before))
    return numbers[place]


def _names(above: list[str], separator: str, width: int) -> list[str]:
    """From the line above the readings that is most like a header, even if it is a comment."""

    def likeness(line: str) -> tuple[bool, int, bool]:
        row = _split(line.lstrip("#/% "), separator)
        names_a_time = any(re.match(r"_?(time|date)", name, re.IGNORECASE) for name in row)
        named = len({name for name in row[:width] if _kind(name) in (_WORDS, _HAS_DIGITS)})
        return names_a_time and named > width // 2, named, not _is_comment(line)

    fitting = [s for s in above if abs(len(_split(s.lstrip("#/% "), separator)) - width) <= 1]
    if width == 1:  # any title would fit
        fitting = [line for line in fitting if not _is_comment(line)][-1:]
    header = _split(max(fitting, key=likeness).lstrip("#/% "), separator) if fitting else []
    if len(header) == width - 1 and separator == _WHITE_SPACE:  # a date and a time under one name
        header.insert(1, "time")
    if len(header) == width + 1 and header[0].startswith(";"):  # a label, as in ";Headers,t,x"
        del header[0]
    names: list[str] = []
    for place, name in enumerate([*header, *[""] * width][:width], 1):
        name = name if name and name not in names else str(place)
        names.append(name + "'" * (name in names))
    return names


def _parse(rows: dict[int, str], separator: str, width: int, source: str) -> pd.DataFrame:
    for number, line in rows.items():
        is_odd = line.count(separator) >= width or line.count('"') % 2
        if is_odd and (line.count('"') % 2 or any(_split(line, separator)[width:])):
            raise QaplaError(
                f"{source}, line {number}: {line[:60]!r} does not split into the {width} "
                "column(s) of the lines around it.\nMend the line, or begin it with #."
            )
    cells = pd.read_csv(
        io.StringIO("\n".join(rows.values())),
        sep=r"\s+" if separator == _WHITE_SPACE else separator,
        header=None,
        names=range(width),
        usecols=range(width),
        dtype=str,
        keep_default_na=False,
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    cells.index = pd.Index(rows.keys())
    stripped = ((place, cells[place].str.strip()) for place in range(width))
    return pd.DataFrame(
        {n: column.mask(column.str.lower().isin(_BLANKS)) for n, column in stripped}
    )
