"""The two large diagrams: the whole network, and a memory plan drawn to scale."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from qapla import style
from qapla.course.drawing import BACKWARD, FORWARD, NEUTRAL, arrow, box, canvas, label
from qapla.engine.layers import activation_offsets
from qapla.engine.memory import KIB, MemoryPlan, Profile
from qapla.model.layout import Layout


class _Row(NamedTuple):
    name: str
    output: str
    weights: str = ""
    saved: str = ""


_STREAM = "[B, T, D]"
_NORM = _Row("norm", _STREAM, "gain*, bias* [D]", "xhat, rstd")
_CONVOLUTION = _Row("convolution*", f"a {_STREAM}", "taps [K, D]", "its input")
_DROPOUT = _Row("dropout*", _STREAM, saved="its key")
_JOIN = _Row("add", f"x {_STREAM}")

_BEFORE = (
    _Row("symbols", "[B, T]"),
    _Row(
        "look-ups", f"x {_STREAM}", "embedding [V, D]\nposition* [T, D]\nbigram* [R, D]", "symbols"
    ),
    _DROPOUT,
)
_BRANCHES = (
    (
        _NORM,
        _CONVOLUTION,
        _Row("three linear layers", f"q, k, v {_STREAM}", "wq, wk, wv [D, D]", "a"),
        _Row("rotary* on q and k", _STREAM),
        _Row("attention, H heads", f"mixed {_STREAM}", saved="q, k, v,\np [B, H, T, T]"),
        _Row("linear", _STREAM, "wo [D, D]", "mixed"),
        _DROPOUT,
    ),
    (
        _NORM,
        _CONVOLUTION,
        _Row("linear", "[B, T, F]", "w_up [D, F]\nb_up* [F]", "a"),
        _Row("ReLU", "h [B, T, F]", saved="h"),
        _Row("linear", _STREAM, "w_down [F, D]\nb_down* [D]", "h"),
        _DROPOUT,
    ),
)
_AFTER = (
    _NORM._replace(output=f"a {_STREAM}"),
    _Row("head", "logits [B, T, V]", "head* [V, D], or\nthe embedding", "a"),
    _Row("cross-entropy", "L, one number", saved="p [B, T, V]"),
)

# All in inches.
_WIDTH, _PITCH, _BOX = 8.6, 0.5, (1.5, 0.28)
_STREAM_X, _BRANCH_X = 1.15, 2.75
_COLUMNS = {"puts out": 3.85, "weights": 5.55, "backward needs": 7.2}
_APART = 0.06  # from a path's centre line to each of its two arrows


def draw_network() -> None:
    """Every layer, its shapes and what its backward pass needs, on a new figure."""
    rows = [(row, _STREAM_X) for row in _BEFORE]
    for branch in _BRANCHES:
        rows += [*((row, _BRANCH_X) for row in branch), (_JOIN, _STREAM_X)]
    rows += [(row, _STREAM_X) for row in _AFTER]

    height = _PITCH * (len(rows) + 2)
    ax = canvas(_WIDTH, height)
    levels = [height - _PITCH * (index + 1.3) for index in range(len(rows))]
    for heading, x in _COLUMNS.items():
        label(ax, (x, height - 0.25), heading, ha="left", weight="bold")

    for (row, x), y in zip(rows, levels, strict=True):
        box(ax, (x, y), row.name, _BOX, FORWARD if x == _STREAM_X else NEUTRAL)
        ax.hlines(
            y - _PITCH / 2, _COLUMNS["puts out"], _WIDTH - 0.15, style.LIGHT_GREY, linewidth=0.6
        )
        for text, column in zip(row[1:], _COLUMNS.values(), strict=True):
            label(ax, (column, y), text, ha="left", fontsize=9)

    on_stream = [y for (_, x), y in zip(rows, levels, strict=True) if x == _STREAM_X]
    for upper, lower in pairwise(on_stream):
        _link(ax, _STREAM_X, upper, lower, gradient=upper != levels[0])  # symbols have none
        if branch_levels := [y for y in levels if lower < y < upper]:
            _branch(ax, branch_levels, lower)

    top, bottom = levels[len(_BEFORE)] + _PITCH / 2, levels[-len(_AFTER)] + _PITCH / 2
    ax.add_patch(
        Rectangle((0.3, bottom), _WIDTH - 0.35, top - bottom, fill=False, ec=NEUTRAL, ls=":")
    )
    label(ax, (0.15, (top + bottom) / 2), "one block, repeated", NEUTRAL, rotation=90)
    label(ax, (0.3, 0.3), "solid: values", FORWARD, ha="left")
    label(ax, (1.6, 0.3), "dashed: gradients, added where they meet", BACKWARD, ha="left")
    label(ax, (5.55, 0.3), "* only in some recipes", NEUTRAL, ha="left")


def _link(ax: Axes, x: float, upper: float, lower: float, gradient: bool = True) -> None:
    """The two arrows between boxes that stand one above the other."""
    start, end = upper - _BOX[1] / 2, lower + _BOX[1] / 2
    arrow(ax, (x - _APART, start), (x - _APART, end))
    if gradient:
        arrow(ax, (x + _APART, end), (x + _APART, start), backward=True)


def _branch(ax: Axes, levels: list[float], join: float) -> None:
    """The arrows out of the stream, down a branch's boxes, and back in at `join`."""
    first, last = levels[0], levels[-1] - _BOX[1] / 2
    entrance, exit_ = _BRANCH_X - _BOX[0] / 2, _STREAM_X + _BOX[0] / 2
    arrow(ax, (_STREAM_X - _APART, first + _APART), (entrance, first + _APART))
    arrow(ax, (entrance, first - _APART), (_STREAM_X + _APART, first - _APART), backward=True)
    for upper, lower in pairwise(levels):
        _link(ax, _BRANCH_X, upper, lower)
    left, right = _BRANCH_X - _APART, _BRANCH_X + _APART
    arrow(ax, (left, last), (left, join + _APART), (exit_, join + _APART))
    arrow(ax, (exit_, join - _APART), (right, join - _APART), (right, last), backward=True)


_COLOURS = {"activations": style.ORANGE, "weights": style.BLUE}
# Shares of a strip's length: what a line of upright text takes, and a letter of level text.
_LINE = 0.016
_LETTER = 0.0115


class _Piece(NamedTuple):
    name: str
    start: int  # in bytes
    size: int
    colour: str


def draw_memory_map(plan: MemoryPlan, layout: Layout, profile: Profile) -> Figure:
    """One strip for each kind of RAM in use, one for the weights and one for the activations."""
    strips = [
        (f"{name} that a run may use on an {profile.name}", pieces, capacity)
        for name, internal, capacity in (
            ("Internal RAM", True, profile.internal_bytes),
            ("PSRAM", False, profile.usable_psram_bytes),
        )
        if (pieces := _regions(plan, internal))
    ]
    tensors = [_Piece(t.name, 4 * t.offset, 4 * t.size, style.BLUE) for t in layout.tensors]
    strips.append(("Inside the weights", tensors, plan["weights"].bytes))
    strips.append(("Inside the activations", _places(plan), plan["activations"].bytes))
    figure, axes = plt.subplots(len(strips), figsize=(style.WIDTH, 2.05 * len(strips)))
    for ax, (title, pieces, length) in zip(axes, strips, strict=True):
        _draw_strip(ax, pieces, length)
        ax.set(title=title, xlabel="KiB from the start")
    return figure


def _regions(plan: MemoryPlan, internal: bool) -> list[_Piece]:
    pieces, start = [], 0
    for region in plan.regions:
        if region.bytes and region.internal == internal:
            colour = _COLOURS.get(region.name, style.GREY)
            pieces.append(_Piece(region.name, start, region.bytes, colour))
            start += region.bytes
    return pieces


def _places(plan: MemoryPlan) -> list[_Piece]:
    """A place with several names goes by its first. Muon's scratch lies over the others."""
    names = {start: name for name, start in reversed(activation_offsets(plan.descriptor).items())}
    starts = sorted(names)
    ends = [*starts[1:], plan["activations"].bytes]
    return [_Piece(names[a], a, b - a, style.ORANGE) for a, b in zip(starts, ends, strict=True)]


def _draw_strip(ax: Axes, pieces: Sequence[_Piece], length: int) -> None:
    end = pieces[-1].start + pieces[-1].size
    for name, start, size, colour in [*pieces, _Piece("spare", end, length - end, "white")]:
        owner, _, field = name.partition(".") if name.startswith("block") else ("", "", name)
        shade = 0.2 if not owner else 0.55 if int(owner.removeprefix("block")) % 2 == 0 else 0.38
        face = to_rgba(colour, shade)
        ax.barh(0, size / KIB, 1, start / KIB, fc=face, ec=style.GREY, lw=0.5)
        if size > _LINE * length:
            level = size > _LETTER * length * (len(field) + 1)
            middle = (start + size / 2) / KIB
            ax.text(middle, 0, field, ha="center", va="center", size=8, rotation=90 * (not level))
    ax.set(xlim=(0, length / KIB), ylim=(-0.5, 0.5), yticks=[])
    ax.grid(False)
