"""The numbers in a column of cells, as loggers and spreadsheets write them."""

from typing import Any

import numpy as np
import pandas as pd

from qapla.tasks.readings.layout import BLANK

_NUMBER = (  # with its label and its unit, as in "X: 0.98 g"
    r"^(?P<label>[^\W\d][^:=]*[:=]|)\s*'?"
    r"(?P<number>[-+−(]?[\d.,][\d.,\s'’]*(?:[eE][-+]?\d+)?(?:[-)]$)?)\s*"
    r"(?P<unit>(?!.*\d\d)(?:[^\W\d]|[%°])\S*|)$"
)
_NEGATIVE = r"^[−(]([^)]*)\)?$|^(.*)-$"  # as typesetters and accountants write it
_THOUSANDS = r"[\s'’](?=\d{3}\b)|\.(?=\d{3}[\d.]{0,20},)|,(?=\d{3}[\d,]{0,20}\.)"


def with_numbers(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each cell as a number, as NaN if it is blank, or else as the word that it is."""
    if cells.dtype.kind in "iufm":
        numbers = cells.dt.total_seconds() if cells.dtype.kind == "m" else cells.astype(np.float64)
        return numbers.where(np.isfinite(numbers))
    places, spellings = pd.factorize(cells.astype(str).mask(cells.isna(), ""))
    text = pd.Series(spellings).str.strip()
    numbers = _floats(text)
    numbers = numbers.fillna(_floats(_undecorated(text[numbers.isna()], len(text))))
    words = text[numbers.isna()]
    words = words[~words.str.fullmatch(BLANK.pattern)]
    # A file holds many more raw counts than decimals, so those take half the memory.
    are_counts = not (numbers % 1).any() and numbers.abs().max() < 2**24
    values = numbers.to_numpy(object if len(words) else "f4" if are_counts else "f8", copy=True)
    values[words.index] = words
    return pd.Series(values[places], cells.index, values.dtype)


def _floats(text: "pd.Series[str]") -> "pd.Series[float]":
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(np.float64)
    return numbers.where(numbers.abs() < 1e19)  # longer ones are identifiers


def _undecorated(text: "pd.Series[str]", spellings: int) -> "pd.Series[str]":
    """Without thousands separators, or the label and unit that most of the column's cells have."""
    parts = text.str.normalize("NFKC").str.extract(_NUMBER).dropna()
    affixes = parts["label"].str.strip() + parts["unit"]
    is_usual = affixes.groupby(affixes).transform("size") > spellings / 2
    plain = parts["number"][is_usual | (affixes == "")].str.replace(_THOUSANDS, "", regex=True)
    return plain.str.replace(_NEGATIVE, r"-\1\2", regex=True)
