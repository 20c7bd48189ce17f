"""From a column of cells to numbers, with a decimal point or a decimal comma."""

import numpy as np
import pandas as pd

from qapla.errors import QaplaError

# What loggers write where they have no reading.
_NO_READING = (-99, -99.9, -999, -999.9, -9999, -99999, -6999, -7999)
LARGEST = 1e12
_GROUPED = r"-?[1-9]\d{0,2}[.,]\d{3}"  # perhaps in thousands


def is_numeric(cells: "pd.Series[str]") -> bool:
    """Whether most of a column's first cells are numbers."""
    return bool(_converted(cells.dropna().head(100)).notna().mean() > 0.5)


def to_numbers(cells: "pd.Series[str]", source: str) -> "pd.Series[float]":
    """NaN where a cell is blank. Any other cell that is no number is an error."""
    numbers = _converted(cells)
    if len(wrong := cells[numbers.isna() & cells.notna()]):
        raise cell_error(source, wrong, "is not a number", "Correct it, or leave the cell empty.")
    grouped = cells.str.fullmatch(_GROUPED, na=False)
    others = cells[~grouped].dropna()
    if (
        grouped.any()
        and numbers[others.index].abs().max() >= 100
        and others.str.fullmatch(r"-?\d{1,3}").all()
    ):
        raise cell_error(
            source,
            cells[grouped],
            "may have a decimal mark or a thousands separator",
            "Save the file without thousands separators.",
        )
    return numbers


def doubts(cells: "pd.Series[str]", separator: str) -> list[str]:
    """A note, if all could as well be thousands, as a spreadsheet would then have marked them."""
    cells = cells.dropna()
    first = cells.iloc[0]
    if ("." if separator == ";" else ",") in first and cells.str.fullmatch(_GROUPED).all():
        return [f"numbers like {first} in {cells.name!r} are read as decimals, not as thousands"]
    return []


def to_readings(cells: "pd.Series[str]", source: str) -> "pd.Series[float]":
    numbers = to_numbers(cells, source)
    if len(wrong := cells[numbers.abs() > LARGEST]):
        raise cell_error(
            source, wrong, f"is beyond {LARGEST:g}", "Correct it, or use larger units."
        )
    # Among an accelerometer's raw counts, -999 is a reading like any other.
    is_code = numbers.isin(_NO_READING)
    return numbers.mask(is_code & ~(numbers > 2 * numbers[~is_code].min()))


def cell_error(source: str, cells: "pd.Series[str]", fault: str, fix: str) -> QaplaError:
    """About the first of `cells`."""
    where = f"{source}, line {cells.index[0]}, column {cells.name!r}"
    return QaplaError(f"{where}: {cells.iloc[0][:40]!r} {fault}.\n{fix}")


def _converted(cells: "pd.Series[str]") -> "pd.Series[float]":
    numbers = pd.to_numeric(cells, errors="coerce").astype(np.float64)
    rest = cells[numbers.isna() & cells.notna()].str.normalize("NFKC").str.replace("−", "-")
    rest = rest.str.replace(r"^\((.*)\)$|^(.*)-$", r"-\1\2", regex=True)  # as accountants write
    # Of a point and a comma, the first separates thousands.
    rest = rest.str.replace(
        r"[\s'’%]|\.(?=\d{3}[\d.]{0,20},)|,(?=\d{3}[\d,]{0,20}\.)", "", regex=True
    )
    return numbers.fillna(pd.to_numeric(rest.str.replace(",", "."), errors="coerce"))
