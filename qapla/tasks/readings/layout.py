"""Finding the table in a logger's file: its separator, its names, and which lines are its rows."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import chardet
import pandas as pd
from numpy.typing import ArrayLike

from qapla.errors import QaplaError

MIB = 1 << 20
MAX_FILE_BYTES, MAX_COLUMNS = 64 * MIB, 256
BLANK = re.compile(  # as loggers and spreadsheets write that there is no reading
    r"(?i)-*|\?|-?inf|∞|nan?|n/a|null|none|err(or)?|ovf|unavailable|unknown|#(n/a|[a-z/0]+[!?])"
)
_ARROW = " -> "  # follows a serial monitor's clock
_VALUE = re.compile(r"^\W{0,4}\d|\d:\d|[:=] *[-+]?\d(?!x)")  # a number, perhaps labelled, or a time
_HAS_NUMBER = re.compile(r"(^|[\t;|,])\W{0,4}\d")
_TIME = re.compile("(?i)_?(time|date)")
_COMMENT = re.compile(r'(?i)[ \t"]*(//|%|#(?!n/a|[a-z/0]+[!?]))')
_PAIR = re.compile(r'^"?(?:\w+[:=](?<!\d\d:))?([-−]?(?!0\d)\d+),(\d+)[^\d,.:]*$')
# Between spaces, each of these is one cell: "X: 0.98", "31 March 2024" and "Mar 31 2024".
_SPACED = re.compile(
    r" ?([:=]) +(?=[-+.\d])|\b(\d\d? [A-Z][a-z]{2,}|[A-Z][a-z]{2,} +\d\d?) 20\d\d\b"
)
_PLACES = re.compile(",?0,1,2$")  # the names that pandas gives three axes
_PRINTED_LIST = re.compile(r"(^|-> )(?:[\[{]|\((?=.*, |.*,.*,))([^()\[\]{}]*)[)\]}]$")
_ESP_LOG = re.compile(r"^I \((\d+)\) \w+: ")  # its milliseconds are like a monitor's clock


class _Layout(NamedTuple):
    separator: str
    width: int
    valued: set[int]  # the columns that hold numbers or times

    def is_row(self, line: str) -> bool:
        cells = _split(line, self.separator)
        fits = all(_fits(cell) for place, cell in enumerate(cells) if place in self.valued)
        return fits and 2 * len(cells) > self.width

    def is_left_out(self, line: str) -> bool:
        """In one column, a word may stand for a reading, and to drop it would shift the rest."""
        if (is_empty := _is_empty(line)) or self.width == 1:
            return is_empty
        if line[-1] != "\n" and len(_split(line, self.separator)) < self.width:
            return True  # the power failed as it was written
        return not (_HAS_NUMBER.search(line.rpartition(_ARROW)[2]) or self.is_row(line))


class Cells(NamedTuple):
    parts: Iterable[pd.DataFrame]  # of strings, so that a large file is never held as such
    lines: ArrayLike  # the number of each row's
    skipped: list[int]  # the numbers of the lines that are no rows
    short: list[int]  # and of those that lack cells
    has_odd_marks: bool  # that are read as decimal marks, but may not be


def read_cells(path: Path) -> Cells:
    lines = _lines(path)
    head = [*islice(lines, 4000)]
    plain = [line for line in head if not (_is_empty(line) or _COMMENT.match(line))]
    separator, width, _ = layout = _find_layout(plain, path)
    rows = [line for line in plain if re.search(r"\d", line) and layout.is_row(line)]
    units = [bool(re.search(r"\d[a-df-z]", line)) for line in rows[:3]]
    if units == [True, False, False] or (rows and _PLACES.match(rows[0])):
        del rows[0]  # names such as 10cm
    if not rows:
        raise QaplaError(f"{path} holds no readings.\nGive a CSV file with a reading on each line.")
    start = head.index(rows[0])
    above = [s for s in head[:start] if re.search(r"\d", s) or not layout.is_row(s)]
    names, repeated = _names(above, _split(rows[0], separator), separator, width), {*above}

    kept, numbers, short, trailing = io.BytesIO(), array("i"), [], list[int]()
    kept.write(f"{separator.join(map(str, range(width)))}\n".encode())
    skipped = [
        n
        for n, line in enumerate(head[:start], 1)
        if re.match(r"([^#].*[\t;|,])?\d+[^a-z\d]", line)
    ]
    for number, line in enumerate(chain(head[start:], lines), start + 1):
        if _COMMENT.match(line) or (width > 1 and line.isspace()):
            continue
        text, fault = _tidy(line, separator), ""
        if line in repeated or layout.is_left_out(line):  # a restart writes the header again
            if (cells := _split(line, separator)) != names and sorted(cells) == sorted(names):
                fault = "puts the columns in another order.\nSplit the file there."
            skipped.append(number)
            trailing += [number] * (not _is_empty(line))
        else:
            count = len(text.split()) if separator == " " else text.count(separator) + 1
            if text.count('"') % 2 or (count > width and any(_split(line, separator)[width:])):
                fault = f"does not split into the {width} column(s) of the lines around it.\n"
                fault += "Correct the line, or begin it with #."
            kept.write(f"{text}\n".encode())
            numbers.append(number)
            short += [number] * (count < width)
            trailing.clear()
        if fault:
            raise QaplaError(f"{path}, line {number}: {text[:60]!r} {fault}")
    if len(trailing) > max(len(numbers) / 10, 30):
        raise QaplaError(
            f"{path}, line {trailing[0]}: none of the last {len(trailing):,} lines is a reading.\n"
            "Check the logger, or remove those lines."
        )
    kept.seek(0)
    options: dict[str, Any] = {"dtype": str, "na_filter": False, "skipinitialspace": True}
    options |= {"usecols": range(width), "index_col": False, "chunksize": 200_000 // width}
    parts = pd.read_csv(kept, sep=separator.replace(" ", r"\s+"), **options)
    grouped = rf"-?[1-9]\d?\d?{'[.]' if separator == ';' else ','}\d{{3}}\b"
    columns = zip(*_rows(rows[:400], separator), strict=False)
    is_odd = any(all(re.match(grouped, cell) for cell in column) for column in columns)
    is_odd |= width == 1 and "," in rows[0]
    return Cells((part.set_axis(names, axis=1) for part in parts), numbers, skipped, short, is_odd)


def _find_layout(lines: list[str], path: Path) -> _Layout:
    # Evenly spaced lines could all be the message that follows each reading.
    sample = lines[:2] + Random(0).sample(lines[2:], min(len(lines[2:]), 400))
    separator = _separator([line.rpartition(_ARROW)[2] for line in sample], path)
    rows = _rows(sample, separator)
    widths = Counter(map(len, rows))
    width = max((w for w, count in widths.items() if 10 * count >= max(widths.values())), default=1)
    if width > MAX_COLUMNS:
        raise QaplaError(f"{path} has over {MAX_COLUMNS} columns.\nGive each reading a line.")
    fitting = Counter(place for row in rows for place, cell in enumerate(row) if _fits(cell))
    valued = {place for row in rows for place, cell in enumerate(row) if _VALUE.search(cell)}
    return _Layout(separator, width, {n for n in valued if 2 * fitting[n] > len(rows)})


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise QaplaError(f"Cannot read {path}: {error.strerror}.\nName a CSV file.") from None
    if len(data) > MAX_FILE_BYTES:
        raise QaplaError(f"{path} is over the limit of {MAX_FILE_BYTES // MIB} MiB.\nUse a part.")
    # Only names and comments can hold more than ASCII, so a wrong guess changes no reading.
    encodings = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
    found = chardet.detect(data.rstrip(b"\0"), include_encodings=encodings)["encoding"]
    for line in io.TextIOWrapper(io.BytesIO(data), found or "utf-8", "replace"):
        if "\0" in (text := line.rstrip("\0")):  # a card that lost power ends in zeros
            raise QaplaError(f"{path} is not a text file.\nSave or export it as CSV.")
        text = _ESP_LOG.sub(rf"\1{_ARROW}", text) if text.startswith("I (") else text
        is_list = text.rstrip().endswith((")", "]", "}"))
        yield (_PRINTED_LIST.sub(r"\1\2", text) if is_list else text)[:100_000] or "\n"


def _is_empty(line: str) -> bool:
    return not line.strip(' \t,;|"\xa0\x1a\n')


def _fits(cell: str) -> bool:
    return bool(_VALUE.search(cell) or BLANK.fullmatch(cell))


def _tidy(line: str, separator: str) -> str:
    text = line.replace(_ARROW, separator).strip(" \n")
    return _SPACED.sub(lambda m: m[1] or "-".join(m[0].split()), text) if separator == " " else text


def _split(line: str, separator: str) -> list[str]:
    reader = csv.reader([_tidy(line, separator)], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    rows = (_split(line, separator) for line in lines)
    return [row for row in rows if any(map(_VALUE.search, row))]


def _separator(lines: list[str], path: Path) -> str:
    """The first on which most lines agree. A comma may be a decimal mark beside the others."""
    numbered = [line for line in lines if _HAS_NUMBER.search(line)]
    for separator in "\t;|, ":
        for width, count in Counter(map(len, _rows(lines, separator))).most_common(1):
            is_common = width > 1 and 4 * count >= len(numbered or lines)
            if is_common and not (separator == "," and _is_decimal_mark(lines[0], numbered, path)):
                return separator
    return ";"


def _is_decimal_mark(first: str, lines: list[str], path: Path) -> bool:
    """Whether 597,173 is one number and not two."""
    words = [word for line in lines for word in line.split() if "," in word]
    pairs = [pair for word in words for pair in _PAIR.findall(word)]
    if not 0 < len(pairs) == len(words) or ("," in first and first not in lines):
        return False
    if all(" " in line.strip() for line in lines) or any(re.match(r"0\d", b) for _, b in pairs):
        return True
    # A number that passed through several whole ones would have shown a fraction such as 04.
    may_be = len({a for a, _ in pairs}) <= 2 or all(len(b) == 1 for _, b in pairs)
    if may_be and first in lines:
        raise QaplaError(
            f"{path}: {first.strip()!r} may be one number with a decimal comma, or two readings.\n"
            "Begin the file with a line that names each column, such as `x` or `x,y`."
        )
    return may_be


def _names(above: list[str], first: list[str], separator: str, width: int) -> list[str]:
    """From labels, as in X:0.98, or from the line most like a header, even if it is a comment."""
    rows = {
        line: _split(line.lstrip("#/% ").removeprefix(";Headers,"), separator) for line in above
    }

    def likeness(line: str) -> tuple[bool, bool, bool, int]:
        named = len({name for name in rows[line][:width] if re.search(r"[^\W\d]", name)})
        names_a_time = any(map(_TIME.match, rows[line]))
        return 2 * named >= width, names_a_time, not _COMMENT.match(line), named

    fitting = [line for line, row in rows.items() if len(row) > 1 and abs(len(row) - width) <= 1]
    if width == 1:  # any title would fit
        fitting = [line for line in above if not (_COMMENT.match(line) or _is_empty(line))][-1:]
    names = rows[max(fitting, key=likeness)] if fitting else []
    timed = next((place for place, name in enumerate(names, 1) if _TIME.match(name)), 0)
    # A date and a time may have one name, and a clock may have none.
    if separator == " " if timed else re.search(r"\d[-/:]\d", first[0]):
        names[timed:timed] = [""] * (width - len(names))
    names = [*names, *[""] * width][:width]
    for place, cell in enumerate(first[:width]):
        if label := re.match(r"([^\W\d][^:=]*?)(?<!\d\d) *[:=] *[-+]?\d[^:]*$", cell):
            names[place] = label[1]
    return distinct(names)


def distinct(names: list[str]) -> list[str]:
    """A column with no name has its place for one. Equal names get theirs added."""
    named = [name or str(place) for place, name in enumerate(names, 1)]
    return [f"{it} ({place})" if named.count(it) > 1 else it for place, it in enumerate(named, 1)]
