"""The one plotting style, in Okabe and Ito's colours, which the colour-blind can tell apart."""

import io
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

import matplotlib as mpl
import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image, ImageOps

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
BLACK = "#222222"
GREY = "#777777"
LIGHT_GREY = "#DDDDDD"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, BLACK)
LINE_STYLES = ("-", "--", "-.", ":")

SEQUENTIAL = "Blues"  # For magnitudes: white is zero.
DIVERGING = "RdBu_r"  # For signed values: centre it on zero.
WIDTH = 8.0  # Inches; at DPI it fits a notebook's column.
DPI = 90

STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": DPI,
    "figure.facecolor": "white",
    "figure.figsize": (WIDTH, 3.4),
    "figure.titlesize": 12,
    "font.size": 10,
    "grid.color": "#EAEAEA",
    "image.cmap": SEQUENTIAL,
    "image.interpolation": "nearest",
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.6,
    "savefig.dpi": DPI,
}
# Monospaced with serifs on the I, so that Klingon's I and l differ.
TEXT_FONT = "DejaVu Sans Mono"
_DEFAULT_FONT = "DejaVu Sans"  # matplotlib brings it


def use_style() -> None:
    """Apply the style to every later figure, and in a notebook store each one compactly."""
    mpl.rcParams.update(STYLE)
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell and "inline" in mpl.get_backend():
        # Started now, or the first figure would start it and undo the next line.
        import_module("matplotlib.pyplot").switch_backend(mpl.get_backend())
        shell.display_formatter.formatters["image/png"].for_type(Figure, png_bytes)


def show_whitespace(text: str) -> str:
    """Spaces, tabs and newlines as marks that a tick label can show."""
    return text.translate(str.maketrans(" \t\n", "␣⇥↵"))


def literal(text: str) -> str:
    """A user's text as a label. matplotlib would take $...$ for mathematics, leave an entry that
    starts with an underscore out of a legend, and draw a box for a character that no font has.
    """
    spelt = "".join(map(drawable, text))
    return (" " if spelt.startswith("_") else "") + spelt.replace("$", r"\$")


def label_characters(axis: Axis, text: str, size: float = 9) -> None:
    """A tick for each character of `text`."""
    labels = [literal(character) for character in show_whitespace(text)]
    families = [TEXT_FONT, *families_for("".join(labels))]
    axis.set_ticks(range(len(text)), labels, family=families, size=size)
    axis.set_tick_params(length=0)
    axis.grid(False)
    if isinstance(axis, XAxis):
        for tick in axis.get_ticklabels():
            tick.set_rotation(90 if len(tick.get_text()) > 2 else 0)


class Plot(Figure):
    """A figure in the style that needs no pyplot, and shows when it ends a notebook's cell."""

    def __init__(self, height: float = 3.4, width: float = WIDTH, description: str = "") -> None:
        """`description` stands in for the picture where it cannot be seen."""
        mpl.rcParams.update(STYLE)
        super().__init__(figsize=(width, height))
        self.description = description

    def _repr_png_(self) -> bytes:
        return png_bytes(self)


def png_bytes(figure: Figure) -> bytes:
    """With a palette, which takes a third of the bytes."""
    add_fallback_fonts(figure)
    canvas = figure.canvas
    if not isinstance(canvas, FigureCanvasAgg):
        canvas = FigureCanvasAgg(figure)
    # Drawn once, where savefig would draw it twice and encode it.
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = canvas.buffer_rgba()  # type: ignore[no-untyped-call]
    picture = Image.fromarray(np.asarray(pixels)).convert("RGB")
    if not isinstance(figure, Plot):
        ink = ImageOps.invert(picture).getbbox()
        if ink and (0 in ink or ink[2] == picture.width or ink[3] == picture.height):
            # The layout can push a label off the canvas, and only savefig reaches beyond it.
            figure.savefig(whole := io.BytesIO(), dpi="figure", format="png", bbox_inches="tight")
            picture = Image.open(whole).convert("RGB")
        else:
            picture = ImageOps.expand(picture.crop(ink), 8, "white")
    buffer = io.BytesIO()
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(buffer, "png")
    return buffer.getvalue()


def drawable(character: str) -> str:
    """The character if some font has it, and otherwise its escape."""
    return character if _family(character) else ascii(character)[1:-1]


def families_for(text: str) -> list[str]:
    """The font families that between them draw `text`."""
    return list(dict.fromkeys(filter(None, [_DEFAULT_FONT, *map(_family, text)])))


def add_fallback_fonts(figure: Figure) -> None:
    """matplotlib falls back only on the families that a label lists."""
    for label in figure.findobj(Text):
        if others := families_for(label.get_text())[1:]:
            label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *others])))


@cache
def _family(character: str) -> str | None:
    if not character.isprintable():
        return None
    return next((font.name for font in _fonts() if _has(font.fname, character)), None)


def _has(file: str, character: str) -> bool:
    with suppress(OSError, RuntimeError):  # removed or damaged since it was listed
        return bool(font_manager.get_font(file).get_char_index(ord(character)))
    return False


@cache
def _fonts() -> list[font_manager.FontEntry]:
    """Sans-serif ones first. A "last resort" font has every character, but only as a box."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        if (font.weight, font.style) == (400, "normal")
        and "lastresort" not in font.name.lower().replace(" ", "")
    ]
    return sorted(fonts, key=lambda f: (f.name != _DEFAULT_FONT, "Sans" not in f.name, f.name))
