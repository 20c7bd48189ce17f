"""Clipping the gradient's length, taken over all tensors as if they were one vector."""

import math
from collections.abc import Iterable

import numpy as np

from qapla.model.arrays import Floats


def gradient_norm(gradients: Iterable[Floats]) -> float:
    return math.sqrt(sum(float(np.vdot(dw, dw)) for dw in gradients))


def clip_scale(norm: float, limit: float) -> float:
    """What to multiply every gradient by. A limit of 0 turns clipping off."""
    return limit / norm if 0 < limit < norm else 1.0
