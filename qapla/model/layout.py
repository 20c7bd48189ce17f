"""The tensor table: the one place that says which weights a recipe has and where each lies."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from qapla.model.counts import ORDERS
from qapla.model.own_layers import PLACES, first_weights
from qapla.model.recipe import MEASUREMENT_HEADS, SYMBOL_HEADS, Recipe

Rule = Literal["sgd", "adamw", "muon"]


class Entry(NamedTuple):
    """A row of the table. It is data, so that the board's checks can be written from it too."""

    name: str
    shape: tuple[str | int, ...]  # fields of the recipe, or numbers
    start: Literal["lookup", "inputs", "outputs", "zero", "gain", "taps", "features", "offset"]
    # It exists if each of these fields has one of these values. True stands for any but zero.
    when: Mapping[str, tuple[str | bool, ...]] = MappingProxyType({})

    def is_in(self, recipe: Recipe) -> bool:
        values = ((getattr(recipe, field), wanted) for field, wanted in self.when.items())
        return all(value in wanted or bool(value) in wanted for value, wanted in values)


def _norm(prefix: str) -> tuple[Entry, ...]:
    return (
        Entry(f"{prefix}_gain", ("width",), "gain", {"norm": ("layer",)}),
        Entry(f"{prefix}_bias", ("width",), "zero", {"norm": ("layer",)}),
    )


_TEXT, _READINGS = {"head": SYMBOL_HEADS}, {"head": MEASUREMENT_HEADS}
EXPERTS = len(ORDERS) + 1  # that a blend mixes

INPUT = (
    Entry("embedding", ("symbols", "width"), "lookup", _TEXT),
    Entry("w_input", ("features", "width"), "features", _READINGS),
    Entry("b_input", ("width",), "offset", _READINGS),
    Entry("position", ("context", "width"), "lookup", {"positions": ("learned",)}),
    Entry("bigram", ("bigram_rows", "width"), "outputs", {**_TEXT, "bigram_rows": (True,)}),
)
BLOCK = (
    *_norm("attention"),
    Entry("attention_taps", ("conv_taps", "width"), "taps", {"conv_taps": (True,)}),
    Entry("wq", ("width", "width"), "inputs"),
    Entry("wk", ("width", "width"), "inputs"),
    Entry("wv", ("width", "width"), "inputs"),
    Entry("wo", ("width", "width"), "outputs"),
    *_norm("feed_forward"),
    Entry("feed_forward_taps", ("conv_taps", "width"), "taps", {"conv_taps": (True,)}),
    Entry("w_up", ("width", "feed_forward"), "inputs"),
    Entry("b_up", ("feed_forward",), "zero", {"biases": (True,)}),
    Entry("w_down", ("feed_forward", "width"), "outputs"),
    Entry("b_down", ("width",), "zero", {"biases": (True,)}),
)
# The trunk's final norm, and the head.
OUTPUT = (
    *_norm("final"),
    Entry("head", ("symbols", "width"), "outputs", {**_TEXT, "tied_head": (False,)}),
    Entry("gate", ("width", EXPERTS), "outputs", {"head": ("blend",)}),
    Entry("gate_counts", (2 * EXPERTS, EXPERTS), "zero", {"head": ("blend",)}),
    Entry("w_output", ("width", "outputs"), "outputs", _READINGS),
    Entry("b_output", ("outputs",), "zero", _READINGS),
)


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
    block = _block_entries(recipe)
    blocks = ((f"block{index}.", block) for index in range(recipe.blocks))
    parts = (("", INPUT), *blocks, ("", OUTPUT))
    for prefix, entry in ((p, e) for p, entries in parts for e in entries if e.is_in(recipe)):
        shape = tuple(_size(recipe, side) for side in entry.shape)
        is_matrix = len(shape) == 2 and entry.start not in ("taps", "zero")
        rule: Rule = recipe.optimiser
        if rule == "muon" and not (prefix and is_matrix):
            rule = "adamw"
        tensor = Tensor(
            name=prefix + entry.name,
            shape=shape,
            offset=offset,
            ones=recipe.width if entry.start in ("gain", "taps") else 0,
            deviation=_deviation(recipe, entry.start),
            rule=rule,
            decays=is_matrix,
            variance_offset=variance_offset if rule == "adamw" else None,
        )
        tensors.append(tensor)
        offset += tensor.size
        variance_offset += tensor.size if rule == "adamw" else 0
    return Layout(tuple(tensors))


def _block_entries(recipe: Recipe) -> list[Entry]:
    """A user's own layers bring their tensors, and take away those of what they replace."""
    replaced = [name for place in recipe.layers for name in PLACES[place]]
    return [entry for entry in BLOCK if entry.name not in replaced] + [
        Entry(f"{place}.{name}", w.shape, "inputs")  # the trainer puts in their first values
        for place in PLACES
        if place in recipe.layers
        for name, w in first_weights(recipe, place, 0).items()
    ]


def _size(recipe: Recipe, side: str | int) -> int:
    if isinstance(side, int):
        return side
    return recipe.vocabulary if side == "symbols" else int(getattr(recipe, side))


def _deviation(recipe: Recipe, start: str) -> float:
    if recipe.initialisation == "small":
        deviations = dict.fromkeys(("lookup", "inputs", "outputs"), 0.02)
    else:
        # A tied embedding is also the head, where large entries would make the first guess bold.
        deviations = {"lookup": 0.05 if recipe.tied_head else 0.5, "inputs": recipe.width**-0.5}
    # Without an offset, the first norm would hide how large a row's features are.
    deviations |= {"taps": 0.3, "features": 0.5 * recipe.features**-0.5, "offset": 0.5}
    return deviations.get(start, 0.0)


def multiply_adds_per_step(recipe: Recipe) -> int:
    """Those of the matrix products, forward and twice as many backward; not the optimiser's."""
    width = recipe.width
    block = width * (4 * width + 2 * recipe.feed_forward + recipe.context)
    ends = recipe.vocabulary if recipe.head in SYMBOL_HEADS else recipe.features + recipe.outputs
    gate = EXPERTS * (width + 2 * EXPERTS) if recipe.head == "blend" else 0
    return 3 * recipe.batch * recipe.context * (recipe.blocks * block + ends * width + gate)
