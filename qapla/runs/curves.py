"""A loss curve: its CSV file, which restores every float, and what is drawn from it."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.model.arrays import BITS_PER_NAT
from qapla.tables import table_to_csv

# Columns of equal length: `step`, `loss` in nats, and `val_bpc`, which is NaN between evaluations.
Curve = dict[str, NDArray[Any]]


def curve_to_csv(curve: Mapping[str, ArrayLike]) -> str:
    """`step` and `loss`, then the other columns, which are empty where they have no value."""
    further = [name for name in curve if name not in ("step", "loss")]
    # Widened first, so that the digits restore a float32 in a reader of either precision.
    columns = [np.asarray(curve[name], np.float64).tolist() for name in ("loss", *further)]
    rows = (
        (int(step), loss, *(None if math.isnan(value) else value for value in rest))
        for step, loss, *rest in zip(np.asarray(curve["step"]), *columns, strict=True)
    )
    return table_to_csv(["step", "loss", *further], rows)


def curve_from_csv(text: str) -> Curve:
    """The inverse of `curve_to_csv`. Raises ValueError if the text is not a curve."""
    header, *rows = csv.reader(io.StringIO(text))
    if header[:2] != ["step", "loss"]:
        raise ValueError("its first columns are not step and loss")
    values = np.array([[float(cell or "nan") for cell in row] for row in rows], np.float64)
    curve: Curve = dict(zip(header, values.reshape(len(rows), len(header)).T, strict=True))
    curve["step"] = curve["step"].astype(np.int64)
    return curve


def evaluations(curve: Curve) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The steps at which the model was evaluated, and its validation bits per character there."""
    values = curve.get("val_bpc", np.full(len(curve["step"]), np.nan))
    known = ~np.isnan(values)
    return curve["step"][known], values[known]


def training_bits(curve: Curve) -> NDArray[np.float64]:
    """The training loss in bits, averaged over the 3% of the curve around each step."""
    bits = np.asarray(curve["loss"], np.float64) * BITS_PER_NAT
    rows = np.arange(len(bits))
    # Narrower at the start, where the loss falls too fast for a lopsided mean to follow.
    reach = np.minimum(rows // 2, math.ceil(len(bits) * 0.015))
    first, end = rows - reach, np.minimum(rows + reach + 1, len(bits))
    sums = np.concatenate([[0], bits.cumsum()])
    with np.errstate(invalid="ignore"):
        return np.asarray((sums[end] - sums[first]) / (end - first))
