"""Muon: momentum whose singular values are all pushed towards one before it is applied."""

import math

import numpy as np

from qapla.model.arrays import Floats

# Of the polynomial a s + b s^3 + c s^5 that one Newton-Schulz step applies to singular values s.
COEFFICIENTS = (3.4445, -4.7750, 2.0315)
EPSILON = 1e-7


def newton_schulz(x: Floats, steps: int) -> Floats:
    """x [rows, columns] -> the matrix with x's singular vectors and singular values near one."""
    if x.shape[0] > x.shape[1]:
        # The same result, from the smaller of the two Gram matrices.
        return newton_schulz(x.T, steps).T
    a, b, c = COEFFICIENTS
    x = x / math.sqrt(np.vdot(x, x) + EPSILON**2)
    for _ in range(steps):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x


def muon_update(
    w: Floats,
    m: Floats,
    g: Floats,
    rate: float,
    momentum: float,
    decay: float,
    newton_schulz_steps: int,
) -> None:
    """w, m, g [inputs, outputs]."""
    inputs, outputs = w.shape
    m *= momentum
    m += g
    x = newton_schulz(g + momentum * m, newton_schulz_steps)
    w *= 1 - rate * decay
    w -= rate * math.sqrt(max(1, outputs / inputs)) * x
