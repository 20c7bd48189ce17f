"""The one plotting style, in Okabe and Ito's colours, which the colour-blind can tell apart."""

import io
from typing import Any

import matplotlib as mpl
from cycler import cycler
from matplotlib.figure import Figure

BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY = "#56B4E9"
YELLOW = "#F0E442"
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


def use_style() -> None:
    """Apply the style to every later figure."""
    mpl.rcParams.update(STYLE)


def show_whitespace(text: str) -> str:
    """Spaces and newlines as marks that a tick label can show."""
    return text.replace(" ", "\N{OPEN BOX}").replace(
        "\n", "\N{DOWNWARDS ARROW WITH CORNER LEFTWARDS}"
    )


def literal(text: str) -> str:
    """A user's text as a label: matplotlib would take $...$ for mathematics, and would leave a
    legend entry that starts with an underscore out.
    """
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def png_bytes(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()
