"""A notebook's figure as a picture."""

import io

import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageOps

from qapla.style import png_bytes


def ink_size(x, y):
    figure = Figure(figsize=(2, 2), layout="none")
    figure.text(x, y, "HH", size=30, ha="center", va="center")
    picture = Image.open(io.BytesIO(png_bytes(figure))).convert("RGB")
    return picture.crop(ImageOps.invert(picture).getbbox()).size


@pytest.mark.parametrize("place", [(0.05, 0.5), (0.95, 0.5), (0.5, 0), (0.5, 1)])
def test_a_label_that_crosses_the_figures_edge_is_kept_whole(place):
    assert ink_size(*place) == pytest.approx(ink_size(0.5, 0.5), abs=2)
