"""Adam with decoupled weight decay."""

import numpy as np

from qapla.model.arrays import Floats

EPSILON = 1e-8


def adamw_update(
    w: Floats,
    m: Floats,
    v: Floats,
    g: Floats,
    rate: float,
    beta1: float,
    beta2: float,
    decay: float,
    step: int,
) -> None:
    """w, m, v, g of one shape. m and v are running means of the gradient and of its square."""
    m *= beta1
    m += (1 - beta1) * g
    v *= beta2
    v += (1 - beta2) * g * g
    mhat = m / (1 - beta1**step)
    vhat = v / (1 - beta2**step)
    w *= 1 - rate * decay
    # With epsilon under the root, the C needs one reciprocal square root and no division.
    w -= rate * mhat / np.sqrt(vhat + EPSILON**2)
