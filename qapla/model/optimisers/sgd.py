"""Stochastic gradient descent with momentum."""

from qapla.model.arrays import Floats


def sgd_update(w: Floats, m: Floats, g: Floats, rate: float, momentum: float, decay: float) -> None:
    """w, m, g of one shape. m is the sum of past gradients, each fading by `momentum` a step."""
    m *= momentum
    m += g
    w *= 1 - rate * decay
    w -= rate * m
