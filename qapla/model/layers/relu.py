"""The rectifier."""

import numpy as np

from qapla.model.arrays import Floats


def relu_forward(x: Floats) -> Floats:
    """x [...] -> y [...]."""
    return np.maximum(x, 0)


def relu_backward(dy: Floats, y: Floats) -> Floats:
    """dy, y [...] -> dx [...]. y is positive exactly where x was; the slope at 0 is taken as 0."""
    return dy * (y > 0)
