"""The two kinds of drawing that the derivations share: small matrices, and boxes with arrows."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle
from numpy.typing import ArrayLike

from qapla import style as style

# Colour is never the only sign: backward arrows are also dashed.
FORWARD = style.BLUE
BACKWARD = style.RED
NEUTRAL = style.GREY
_SIGNED = colormaps[style.DIVERGING].with_extremes(bad=style.LIGHT_GREY)

Point = tuple[float, float]


def show_figure(figure: Figure, alt: str) -> None:
    """As `plt.show()`, with words that stand in for the picture where it cannot be seen."""
    display(figure, metadata={"image/png": {"alt": alt}})
    plt.close(figure)


def letters(text: Iterable[str]) -> list[str]:
    """Tick labels for characters, with the two invisible ones made visible."""
    return [style.show_whitespace(character) for character in text]


def draw_matrix(
    ax: Axes,
    values: ArrayLike,
    title: str = "",
    *,
    rows: Sequence[object] | None = None,
    columns: Sequence[object] | None = None,
    xlabel: str = "",
    ylabel: str = "",
    digits: int | None = 2,
    limit: float | None = None,
    outline: Iterable[tuple[int, int]] = (),
) -> None:
    """A matrix as cells: red above zero, blue below, grey where it is not finite.

    Each cell shows its number unless `digits` is None. `limit` is the size that gets full colour,
    and `outline` lists the (row, column) cells to frame.
    """
    matrix = np.atleast_2d(np.asarray(values, np.float64))
    limit = limit or float(np.abs(matrix[np.isfinite(matrix)]).max(initial=0)) or 1.0
    # Cells with numbers stay pale enough for black text.
    reach = limit if digits is None else 1.8 * limit
    ax.imshow(np.ma.masked_invalid(matrix), cmap=_SIGNED, vmin=-reach, vmax=reach)
    if digits is not None:
        for (row, column), value in np.ndenumerate(matrix):
            ax.text(column, row, _number(value, digits), ha="center", va="center", fontsize=9)
    for row, column in outline:
        corner = (column - 0.5, row - 0.5)
        ax.add_patch(Rectangle(corner, 1, 1, fill=False, lw=1.8, ec="black", clip_on=False))
    for axis, labels in ((ax.yaxis, rows), (ax.xaxis, columns)):
        names = [] if labels is None else [str(label) for label in labels]
        axis.set_ticks(range(len(names)), names, family=style.TEXT_FONT)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.set_title(title, fontsize=10, parse_math=True)
    ax.tick_params(length=0)
    ax.grid(False)
    for spine in ax.spines.values():
        spine.set(visible=True, color="#BBBBBB")


def _number(value: float, digits: int) -> str:
    if np.isnan(value):
        return ""
    text = "0" if round(value, digits) == 0 else f"{value:.{digits}f}"
    return text.replace("inf", "∞").replace("-", "\N{MINUS SIGN}")


def canvas(width: float, height: float) -> Axes:
    """A blank figure for a diagram, whose coordinates are inches from the bottom left."""
    ax = plt.figure(figsize=(width, height), layout="none").add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, width), ylim=(0, height))
    ax.set_axis_off()
    return ax


def label(ax: Axes, at: Point, text: str, colour: str = "black", **options: Any) -> None:
    """Text on a canvas, centred by default. It may hold $mathematics$."""
    defaults: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": 10, "parse_math": True}
    ax.text(*at, text, color=colour, **(defaults | options))


def box(ax: Axes, at: Point, text: str, size: Point = (1.1, 0.4), colour: str = NEUTRAL) -> None:
    """A labelled box centred on `at`."""
    corner = (at[0] - size[0] / 2, at[1] - size[1] / 2)
    red, green, blue = (0.88 + 0.12 * part for part in to_rgb(colour))
    shape = "round,pad=0,rounding_size=0.06"
    ax.add_patch(FancyBboxPatch(corner, *size, shape, fc=(red, green, blue), ec=colour, zorder=2))
    label(ax, at, text)


def arrow(ax: Axes, *points: Point, backward: bool = False) -> None:
    """An arrow through `points`: solid blue for a value, dashed orange for a gradient."""
    colour = BACKWARD if backward else FORWARD
    path = np.array(points)
    last = path[-1] - path[-2]
    neck = path[-1] - 0.08 * last / np.hypot(*last)
    shaft = np.vstack([path[:-1], neck])
    ax.plot(*shaft.T, color=colour, lw=1.4, ls="--" if backward else "-", marker="", zorder=1)
    head = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 12}
    ax.annotate("", points[-1], tuple(neck), arrowprops=head)
