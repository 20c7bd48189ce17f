"""A user's table, from a file, a DataFrame or an array, as named columns of numbers and words."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from qapla.errors import QaplaError
from qapla.options import listed
from qapla.tasks.readings.layout import MAX_COLUMNS, Cells, distinct, read_cells
from qapla.tasks.readings.numbers import with_numbers

LARGEST = 1e12
_NO_READING = (-99, -99.9, -999, -999.9, -9999, -99999, -6999, -7999)  # what loggers write for none
_STATES = {"on": 1.0, "off": 0.0, "true": 1.0, "false": 0.0}


class Table:
    """`cells` holds numbers, words and NaN. `numbers` has the columns that are mostly numbers."""

    def __init__(self, source: Any) -> None:
        if isinstance(source, str | Path):
            self.source, self.name, self._line = str(source), Path(source).name, "line"
            cells = read_cells(Path(source).expanduser())
        else:
            self.name = "DataFrame" if isinstance(source, pd.DataFrame) else "array"
            self.source, self._line = f"The {self.name}", "row"
            cells = Cells([_cells_of(source)], range(len(source)), [], [], False)
        parts = (pd.DataFrame({n: with_numbers(part[n]) for n in part}) for part in cells.parts)
        self._hold(pd.concat(parts), cells.lines)
        self._skipped, self._short = cells.skipped, cells.short
        self.notes = ["numbers such as 1,081 or 1.081 are read as decimals"] * cells.has_odd_marks
        if cells.skipped:
            self.notes.append(self._noted("lines that are no readings, left out", cells.skipped))

    def _hold(self, cells: pd.DataFrame, lines: ArrayLike) -> None:
        self.cells, self.names = cells.reset_index(drop=True), list(cells.columns)
        self._lines = np.asarray(lines)
        numbers = ((name, pd.to_numeric(self.cells[name], errors="coerce")) for name in self.names)
        self.numbers = {n: column for n, column in numbers if 2 * column.count() > cells[n].count()}

    def number_states(self) -> None:
        """Columns of on and off, or of true and false, become 1 and 0."""
        for name in (name for name in self.names if name not in self.numbers):
            states = self.cells[name].astype(str).str.lower().map(_STATES)
            if states.count() == self.cells[name].count():
                self.cells[name] = states
        self._hold(self.cells, self._lines)

    def keep(self, name: str, values: list[str]) -> None:
        """Only the lines that have one of these values in that column."""
        is_kept = self.cells[name].isin([*values, *with_numbers(pd.Series(values))])
        if not is_kept.any():
            raise QaplaError(
                f"{self.source} has no {self._line} where {name} is {' or '.join(values)}.\n"
                f"Give --where one of: {some(self.cells[name].drop_duplicates(), 12)}"
            )
        self._hold(self.cells[is_kept], self._lines[is_kept])

    def find(self, asked: str | Sequence[str] | None) -> list[str]:
        """The columns that an option gives, by name or by number."""
        known = {str(place): name for place, name in enumerate(self.names, 1)}
        known |= {name.casefold(): name for name in self.names} | {n: n for n in self.names}
        given = [str(name) for name in listed(asked) if name is not None]
        parts = [part.strip() for n in given for part in ([n] if n in known else n.split(","))]
        for part in parts:
            if part not in known and part.casefold() not in known:
                close = get_close_matches(part, self.names, 1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise QaplaError(
                    f"{self.source} has no column {part!r}, only:{self.preview()}\n"
                    f"Give a column's name or its number.{hint}"
                )
        return list(dict.fromkeys(known.get(part) or known[part.casefold()] for part in parts))

    def readings(self, name: str) -> "pd.Series[float]":
        """NaN where one is missing. Any other cell that is no number is an error."""
        numbers = pd.to_numeric(self.cells[name], errors="coerce").clip(-1e30, 1e30).to_numpy("f4")
        if not self.cells[name].count():
            raise QaplaError(f"{self.source} has nothing in column {name!r}.\nCheck the sensor.")
        has_mark = numbers % 1 > 0
        marked, whole = (pd.Series(abs(numbers[each][:100_000])) for each in (has_mark, ~has_mark))
        # Beside 987, 1.023 may be just over a thousand.
        is_grouped = marked.between(1, 99).all() and whole.between(100 * marked.median(), 998).any()
        for fault, is_wrong in {
            "is not a number like the others": np.isnan(numbers) & self.cells[name].notna(),
            f"is beyond {LARGEST:g}": np.abs(numbers) > LARGEST,
            "may have a decimal mark or a thousands separator": has_mark & is_grouped,
        }.items():
            if is_wrong.any():
                raise self.error(is_wrong.argmax(), name, f"{fault}.\nCorrect it, or empty it.")
        # Among an accelerometer's raw counts, -999 is a reading like any other.
        is_code = np.isin(numbers, np.array(_NO_READING, "f4"))
        lowest = np.fmin.reduce(numbers, where=~is_code, initial=np.inf)
        return pd.Series(np.where(is_code & (numbers <= 2 * lowest), np.float32("nan"), numbers))

    def are_short(self, rows: Any) -> NDArray[np.bool_]:
        """Whether their lines lack cells, so that the others may be in the wrong columns."""
        return self._lines_of(rows).isin(self._short).to_numpy()

    def skipped_between(self, rows: Any) -> NDArray[np.int32]:
        """How many lines were left out between each of the rows and the next."""
        order = 1 if rows[0] <= rows[-1] else -1
        lines, counts = self._lines_of(rows).to_numpy()[::order], np.zeros(len(rows) + 1, np.int32)
        np.add.at(counts, np.searchsorted(lines, np.array(self._skipped, lines.dtype)), 1)
        return counts[1:-1][::order]

    def _lines_of(self, rows: Any) -> "pd.Series[int]":
        return pd.Series(self._lines, copy=False).reindex(rows)

    def note(self, what: str, rows: Any) -> None:
        """Records what was left out or changed, and why."""
        if len(rows):
            self.notes.append(self._noted(what, self._lines[rows]))

    def _noted(self, what: str, lines: Any) -> str:
        return f"{what}: {len(lines):,} (first on {self._line} {np.min(lines)})"

    def error(self, row: Any, name: str, fault: str) -> QaplaError:
        where = f"{self.source}, {self._line} {self._lines[row]}, column {name!r}"
        return QaplaError(f"{where}: {spelt(self.cells[name][row])[:40]!r} {fault}")

    def preview(self, names: Iterable[str] = ()) -> str:
        return "".join(f"\n  {name}: {some(self.cells[name])}" for name in [*names] or self.names)


def spelt(cell: object) -> str:
    is_number = isinstance(cell, float | np.floating)
    return f"{cell:.15g}".replace("nan", "") if is_number else str(cell)


def some(cells: "pd.Series[Any]", most: int = 3) -> str:
    shown = [spelt(cell)[:40] for cell in cells.dropna().head(most)]
    return ", ".join(shown + ["..."] * bool(cells.count() > most))


def _cells_of(table: Any) -> pd.DataFrame:
    shape = np.shape(table if hasattr(table, "shape") else np.array(table, object))
    if not (len(shape) in (1, 2) and all(shape) and shape[1:] <= (MAX_COLUMNS,)):
        raise QaplaError(
            f"The readings have the shape {shape}.\n"
            f"Give a file, or a table with a row for each reading and up to {MAX_COLUMNS} columns."
        )
    cells = pd.DataFrame(table)
    if not isinstance(table, pd.DataFrame):  # an array's columns count from 1, as a file's do
        cells = cells.rename(columns=lambda name: name if isinstance(name, str) else "")
    is_count = cells.index.dtype.kind in "iu" and not cells.index.name
    cells = cells.reset_index(drop=is_count, allow_duplicates=True)
    names = [f"{name}{' (s)' * (column.dtype.kind == 'm')}" for name, column in cells.items()]
    return cells.set_axis(distinct(names), axis="columns")
