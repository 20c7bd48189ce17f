"""Clipping the gradient by its norm."""

import math

import numpy as np

from qapla.model.arrays import Floats


def gradient_norm(g: Floats) -> float:
    """The length of g, which holds every tensor's gradient end to end."""
    return math.sqrt(np.vdot(g, g))


def clip(g: Floats, norm: float, limit: float) -> None:
    """Shortens g in place, keeping its direction, if its norm exceeds the limit."""
    if norm > limit:
        g *= limit / norm
