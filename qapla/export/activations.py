"""Where one pass through the network keeps its activations and its scratch."""

import math
from dataclasses import dataclass

from qapla.model.layout import Layout
from qapla.model.recipe import Recipe

# Sixteen floats are a line of the chip's data cache, and the host's widest vector.
_ALIGNMENT = 16


@dataclass(frozen=True)
class Place:
    offset: int
    size: int  # both in floats


@dataclass(frozen=True)
class Activations:
    """Named as in qp_activation_layout. Places whose lives do not overlap may share memory."""

    places: dict[str, Place]

    @property
    def size(self) -> int:
        return max(place.offset + place.size for place in self.places.values())


def plan_activations(recipe: Recipe, layout: Layout, windows: int) -> Activations:
    rows, width, context = windows * recipe.context, recipe.width, recipe.context
    places: dict[str, Place] = {}
    end = 0

    def add(name: str, size: int) -> None:
        nonlocal end
        places[name] = Place(end, math.ceil(size / _ALIGNMENT) * _ALIGNMENT)
        end += places[name].size

    def add_unless_same(name: str, differs: bool, twin: str) -> None:
        if differs:
            add(name, rows * width)
        else:
            places[name] = places[twin]

    def add_entrance(prefix: str, convolves: bool) -> None:
        add(f"{prefix}.rstd", rows)
        add_unless_same(f"{prefix}.normed", recipe.norm == "layer", f"{prefix}.xhat")
        add_unless_same(f"{prefix}.a", convolves, f"{prefix}.normed")

    angles = context * recipe.head_size // 2 if recipe.positions == "rotary" else 0
    add("cosines", angles)
    add("sines", angles)
    add("recent", context // 2)  # two symbols to a float
    add("dtable", recipe.vocabulary * width if recipe.tied_head else 0)
    lasting = end

    add("symbols", rows // 2)
    add("targets", rows // 2)
    add("losses", rows)
    add("x", rows * width)
    # Attention's backward pass has no other use for `first`; each core needs a square of scores.
    add("first", max(rows * width, 2 * context * context))
    places["dscores"] = places["first"]
    add("second", rows * width)
    # The logits, then in each block dh, then dq, dk and dv.
    add("wide", rows * max(recipe.vocabulary, recipe.feed_forward, 3 * width))
    # The final norm's backward pass is over before any block needs `second`.
    places["final.xhat"] = places["second"]
    add_entrance("final", convolves=False)

    for index in range(recipe.blocks):
        for branch in ("attention", "feed_forward"):
            add(f"block{index}.{branch}.xhat", rows * width)
            add_entrance(f"block{index}.{branch}", convolves=recipe.conv_taps > 0)
        for name in ("q", "k", "v", "mixed"):
            add(f"block{index}.{name}", rows * width)
        add(f"block{index}.p", rows * recipe.heads * context)
        add(f"block{index}.h", rows * recipe.feed_forward)

    # The update comes after the last pass, so Muon works where the activations were.
    end = lasting
    matrices = [t.size + 2 * min(t.shape) ** 2 for t in layout.tensors if t.rule == "muon"]
    for core in range(2):
        add(f"muon{core}", max(matrices, default=0))
    return Activations(places)
