"""Small arrays and tables, printed for reading, and what a layer costs at the presets' sizes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from IPython.display import Markdown
from numpy.typing import ArrayLike
from tabulate import tabulate

from qapla.model.presets import BEST, CLASSIC, QUICK
from qapla.model.recipe import Recipe
from qapla.tasks.text.load import load_corpus


def show(**arrays: ArrayLike) -> None:
    """Print each array beside its name, to four decimals."""
    for name, values in arrays.items():
        array = np.asarray(values)
        if array.dtype.kind == "f":
            array = array.astype(np.float64).round(4) + 0.0  # adding zero turns -0 into 0
        prefix = f"{name} = "
        print(prefix + np.array2string(array, 100, 4, suppress_small=True, prefix=prefix))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markdown:
    """A table to end a cell with. Cells are Markdown; integers get thousands separators."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in rows]
    align = ["left"] + ["right"] * (len(header) - 1)
    return Markdown(tabulate(cells, header, "pipe", disable_numparse=True, colalign=align))


class Sizes(NamedTuple):
    """A recipe's sizes, under the letters that the equations use."""

    recipe: Recipe
    T: int  # positions in a window
    N: int  # positions in a batch
    V: int  # symbols
    D: int  # width
    F: int  # width inside the feed-forward layer
    H: int  # heads
    K: int  # taps of the convolution


def _sizes(recipe: Recipe) -> Sizes:
    positions = recipe.context, recipe.batch * recipe.context
    widths = recipe.vocabulary, recipe.width, recipe.feed_forward
    return Sizes(recipe, *positions, *widths, recipe.heads, recipe.conv_taps)


def cost(title: str, counts: Callable[[Sizes], Mapping[str, object]]) -> Markdown:
    """A table, to end a cell with, of the named `counts` for three presets on Klingon."""
    corpus = load_corpus()
    columns = {r.name: counts(_sizes(corpus.fit(r))) for r in (CLASSIC, QUICK, BEST)}
    names = next(iter(columns.values()))
    rows = [[name, *(column[name] for column in columns.values())] for name in names]
    return table([title, *columns], rows)
