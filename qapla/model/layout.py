"""The tensor table: the one place that says which weights a recipe has and where each lies."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from qapla.model.recipe import Recipe

Rule = Literal["sgd", "adamw", "muon"]


class _Start(NamedTuple):
    """A tensor starts with `ones` entries equal to 1, and the rest normal with this deviation."""

    deviation: float = 0.0
    ones: int = 0


@dataclass(frozen=True)
class Tensor:
    name: str  # "embedding", or "block0.wq" for a block's own
    shape: tuple[int, ...]
    offset: int  # in floats, into the weights, the gradients, the momentum and the average alike
    ones: int  # this many leading entries start at 1,
    deviation: float  # and the others are normal with this standard deviation
    rule: Rule
    decays: bool
    variance_offset: int | None  # only AdamW's tensors have a second moment

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.size)


@dataclass(frozen=True)
class Layout:
    tensors: tuple[Tensor, ...]

    @property
    def parameters(self) -> int:
        return sum(tensor.size for tensor in self.tensors)

    @property
    def variance_size(self) -> int:
        return sum(tensor.size for tensor in self.tensors if tensor.rule == "adamw")

    @property
    def sha256(self) -> str:
        table = "".join(f"{t.name} {t.shape} {t.offset}\n" for t in self.tensors)
        return hashlib.sha256(table.encode()).hexdigest()

    def views(self, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """Each tensor by name, sharing its memory with the flat array."""
        return {t.name: flat[t.span].reshape(t.shape) for t in self.tensors}


def make_layout(recipe: Recipe) -> Layout:
    """Lay the tensors end to end. Every size is a multiple of 4, so every offset is aligned."""
    tensors = []
    offset = variance_offset = 0
    for name, shape, start in _table(recipe):
        field = name.rpartition(".")[2]
        block_matrix = field in ("wq", "wk", "wv", "wo", "w_up", "w_down")
        rule: Rule = recipe.optimiser
        if rule == "muon" and not block_matrix:
            rule = "adamw"
        tensor = Tensor(
            name=name,
            shape=shape,
            offset=offset,
            ones=start.ones,
            deviation=start.deviation,
            rule=rule,
            decays=len(shape) == 2 and not field.endswith("taps"),
            variance_offset=variance_offset if rule == "adamw" else None,
        )
        tensors.append(tensor)
        offset += tensor.size
        variance_offset += tensor.size if rule == "adamw" else 0
    return Layout(tuple(tensors))


def _table(recipe: Recipe) -> Iterator[tuple[str, tuple[int, ...], _Start]]:
    width, hidden, symbols = recipe.width, recipe.feed_forward, recipe.vocabulary
    zero = _Start()
    if recipe.initialisation == "small":
        lookup = inputs = outputs = _Start(0.02)
    else:
        # A tied embedding is also the head, where large entries would make the first guess bold.
        lookup = _Start(0.05 if recipe.tied_head else 0.5)
        inputs, outputs = _Start(width**-0.5), zero

    def norm(prefix: str, taps: int) -> Iterator[tuple[str, tuple[int, ...], _Start]]:
        if recipe.norm == "layer":
            yield f"{prefix}_gain", (width,), _Start(ones=width)
            yield f"{prefix}_bias", (width,), zero
        if taps:
            yield f"{prefix}_taps", (taps, width), _Start(0.3, ones=width)

    yield "embedding", (symbols, width), lookup
    if recipe.positions == "learned":
        yield "position", (recipe.context, width), lookup
    if recipe.bigram_rows:
        yield "bigram", (recipe.bigram_rows, width), outputs
    for index in range(recipe.blocks):
        block = f"block{index}"
        yield from norm(f"{block}.attention", recipe.conv_taps)
        for name in ("wq", "wk", "wv"):
            yield f"{block}.{name}", (width, width), inputs
        yield f"{block}.wo", (width, width), outputs
        yield from norm(f"{block}.feed_forward", recipe.conv_taps)
        yield f"{block}.w_up", (width, hidden), inputs
        if recipe.biases:
            yield f"{block}.b_up", (hidden,), zero
        yield f"{block}.w_down", (hidden, width), outputs
        if recipe.biases:
            yield f"{block}.b_down", (width,), zero
    yield from norm("final", taps=0)
    if not recipe.tied_head:
        yield "head", (symbols, width), outputs
