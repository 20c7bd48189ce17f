"""Finds where a board's run first differs from the host engine's: the step and the tensor."""

import itertools
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from qapla.board.client import Board
from qapla.board.results import Probe
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.layout import Layout, make_layout
from qapla.model.recipe import Recipe
from qapla.tasks import task_of

Stage = Literal["initialisation", "update", "forward", "backward", "unrepeatable"]


@dataclass(frozen=True)
class Divergence:
    loss_step: int  # the first step whose recorded loss differs
    step: int  # the first step at which anything does, which can be earlier
    stage: Stage
    tensor: str | None

    def __str__(self) -> str:
        finding = {
            "initialisation": f"The initial weights already differ, first in {self.tensor}.",
            "update": f"The update of step {self.step - 1:,} went wrong, first in {self.tensor}.",
            "forward": f"Step {self.step:,} has the host's weights but not its loss: "
            "look at the batch and the forward pass.",
            "backward": f"At step {self.step:,} the backward pass first differs in the gradient "
            f"of {self.tensor}.",
            "unrepeatable": "Replayed, the board agrees with the host. "
            "A fault that does not repeat points to power, memory or a restored checkpoint.",
        }
        return f"The losses first differ at step {self.loss_step:,}. {finding[self.stage]}"


def locate_divergence(board: Board, recipe: Recipe, examples: Examples) -> Divergence | None:
    """None if the board's curve so far is the host's. The board's run is left as it was."""
    init = board.init()
    if board.status().lines["run"].get("continued") == "1" and not init:
        raise QaplaError("Its starting weights cannot be read, so the host cannot repeat the run.")
    host_probes = partial(_host_probes, recipe, examples, init)
    history = board.history()
    losses = dict(zip(history.steps.tolist(), history.losses.tolist(), strict=True))
    for step, host in enumerate(host_probes(max(losses, default=0)), start=1):
        if losses.get(step, host.loss) != host.loss:
            try:
                return _search(board, host_probes, make_layout(recipe), step)
            finally:
                board.stop_probing()
    return None


def _search(
    board: Board, host_probes: Callable[[int], Iterator[Probe]], layout: Layout, loss_step: int
) -> Divergence:
    @cache
    def compare(step: int) -> tuple[Stage, str | None] | None:
        host = next(itertools.islice(host_probes(step), step - 1, None))
        return _first_difference(board.probe(step), host, layout, step)

    # Every probe replays the run, and the fault is mostly near: go back in doubling strides.
    good, bad, stride = 0, loss_step, 1
    while compare(bad) and bad - good > 1:
        step = max(bad - stride, (good + bad) // 2)
        good, bad = (good, step) if compare(step) else (step, bad)
        stride *= 2
    return Divergence(loss_step, bad, *(compare(bad) or ("unrepeatable", None)))


def _first_difference(
    board: Probe, host: Probe, layout: Layout, step: int
) -> tuple[Stage, str | None] | None:
    def differing(ours: tuple[int, ...], theirs: tuple[int, ...]) -> list[str]:
        return [t.name for t, a, b in zip(layout.tensors, ours, theirs, strict=True) if a != b]

    if weights := differing(board.weights, host.weights):
        return "update" if step > 1 else "initialisation", weights[0]
    if board.loss != host.loss:
        return "forward", None
    if gradients := differing(board.gradients, host.gradients):
        return "backward", gradients[-1]  # the backward pass goes through the layout in reverse
    return None


def _host_probes(
    recipe: Recipe, examples: Examples, init: Init | None, steps: int
) -> Iterator[Probe]:
    layout = make_layout(recipe)

    def checksums(flat: NDArray[np.float32]) -> tuple[int, ...]:
        return tuple(zlib.crc32(flat[tensor.span].data) for tensor in layout.tensors)

    engine = task_of(recipe).engine(recipe, examples)
    engine.reset(init.weights if init else None)
    for _ in range(steps):
        loss = engine.find_gradients()
        yield Probe(loss, checksums(engine.weights), checksums(engine.gradients))
        engine.update()
