"""The board's display as a picture."""

import numpy as np
from numpy.typing import NDArray

from qapla.analysis.style import DPI, Plot, literal

WIDTH, HEIGHT = 128, 64
_SCALE = 4  # Picture pixels a side for each of the display's.
_MARGIN = 4
_CAPTION = 26
_DARK, _LIT = (8, 12, 20), (200, 235, 255)


def screen_pixels(frame: bytes) -> NDArray[np.uint8]:
    """[64, 128] of 0 and 1. Byte page * 128 + x holds rows 8 * page onwards, lowest bit on top."""
    pages = np.frombuffer(frame, np.uint8).reshape(HEIGHT // 8, 1, WIDTH)
    return np.unpackbits(pages, axis=1, bitorder="little").reshape(HEIGHT, WIDTH)


def plot_screen(frame: bytes, board_kind: str) -> Plot:
    """Pixel for pixel, with a fine dark grid as on the glass."""
    dot = np.pad(np.ones((_SCALE - 1, _SCALE - 1)), (0, 1), constant_values=0.6)
    light = np.kron(np.pad(screen_pixels(frame), _MARGIN), dot)[..., None]
    picture = (np.array(_DARK) + light * np.subtract(_LIT, _DARK)).astype(np.uint8)
    height, width = picture.shape[:2]
    figure = Plot(height=(height + _CAPTION) / DPI, width=width / DPI)
    figure.figimage(picture, yo=_CAPTION, origin="upper")
    caption = f"The 128 × 64 display, as drawn by the {literal(board_kind)} board"
    figure.text(0.5, 0.025, caption, ha="center")
    return figure
