"""What a board reports."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qapla.corpus import Corpus
from qapla.model.recipe import Recipe


@dataclass(frozen=True)
class Instructions:
    """Xtensa instructions executed under QEMU, without waiting and serial traffic."""

    training: int
    evaluation: int
    sampling: int
    busier_core: int


@dataclass(frozen=True)
class Status:
    """A board at one moment."""

    kind: str  # esp32s3, virtual or xtensa
    firmware: str
    profile: str  # empty on a stand-in
    layout_hash: str
    state: str  # idle, training, paused, finished, diverged, or blocked (see `problem`)
    step: int
    steps: int
    loss: float | None
    seconds_per_step: float | None
    resumed_from_step: int | None
    memory_bytes: int
    problem: str  # empty when all is well
    fields: Mapping[str, str]  # everything the board said: boots, reset cause, self-test…


@dataclass(frozen=True)
class Progress:
    """How far a run has come, and what the board has said since the last report."""

    step: int
    steps: int
    loss: float | None
    val_bpc: float | None
    messages: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class History:
    """The training loss in nats: a row a step, thinned in very long runs."""

    steps: NDArray[np.int64]
    losses: NDArray[np.float32]


@dataclass(frozen=True)
class Evaluation:
    step: int
    val_bpc: float
    seconds: float  # on the board's clock, since the run began


@dataclass(frozen=True)
class Sample:
    step: int
    text: str


@dataclass(frozen=True, eq=False)
class BoardRun:
    """All that a board keeps of its run, whether pulled over serial or read from its flash."""

    kind: str
    firmware: str
    layout_hash: str
    recipe: Recipe  # with the settings in force
    corpus: Corpus
    state: str
    step: int
    history: History
    evaluations: tuple[Evaluation, ...]
    samples: tuple[Sample, ...]
    weights: NDArray[np.float32] | None  # the best model, laid out flat; None before any evaluation
    best_step: int | None
    val_bpc: float | None
    test_bpc: float | None  # None until the run has finished
    seconds: float
    memory_bytes: int
    resumed_from_step: int | None
    instructions: Instructions | None  # on the xtensa board only
