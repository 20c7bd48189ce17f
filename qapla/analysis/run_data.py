"""What the analysis needs to know of a run, wherever it is kept."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from qapla.corpus import Corpus
from qapla.model.recipe import Recipe

# Columns of equal length: `step`, `loss` in nats, and `val_bpc`, which is NaN between evaluations.
Curve = Mapping[str, NDArray[Any]]
BITS_PER_NAT = 1 / math.log(2)

_BOARDS = {
    "esp32s3": "an ESP32-S3",
    "virtual": "the firmware built for the host computer, not a chip",
    "xtensa": "the firmware under QEMU's emulation of the processor, not a chip",
}


class RunData(Protocol):
    """`qapla.runs.Run` is one."""

    @property
    def name(self) -> str: ...
    @property
    def board_kind(self) -> str: ...
    @property
    def manifest(self) -> Mapping[str, Any]: ...
    @property
    def recipe(self) -> Recipe: ...
    @property
    def corpus(self) -> Corpus: ...
    @property
    def weights(self) -> NDArray[np.float32]: ...
    @property
    def samples(self) -> Sequence[str]: ...
    @property
    def stages(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def screen(self) -> bytes | None: ...
    def has_curve(self, source: str) -> bool: ...
    def curve(self, source: str) -> Curve: ...


def board_name(run: RunData) -> str:
    return f"{run.board_kind} board"


def board_description(run: RunData) -> str:
    return f"{run.board_kind}: {_BOARDS.get(run.board_kind, 'unknown to this version')}"


def has_model(run: RunData) -> bool:
    """False for a run that stopped, or was pulled, before its first evaluation."""
    return run.manifest["weights_sha256"] is not None


def multiply_adds_per_step(recipe: Recipe) -> int:
    """Those of the matrix products, forward and twice as many backward; not the optimiser's."""
    width = recipe.width
    block = width * (4 * width + 2 * recipe.feed_forward + recipe.context)
    return 3 * recipe.batch * recipe.context * (recipe.blocks * block + recipe.vocabulary * width)


def learned_text(run: RunData) -> str:
    """All the text that the run's batches were drawn from."""
    return run.corpus.train + (run.corpus.extra if run.recipe.headwords else "")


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
