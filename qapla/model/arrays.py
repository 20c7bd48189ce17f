"""The array types of the numpy model."""

import math
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

# Every function computes in the precision of its arguments: float64 to check, float32 to compare.
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# Weights, their gradients or an optimiser's state, by the layout's tensor names.
Tensors = dict[str, Floats]


BITS_PER_NAT = 1 / math.log(2)


class Encoder(Protocol):
    def __contains__(self, character: object) -> bool: ...

    def encode(self, text: str) -> Integers: ...


class Text(Protocol):
    """What batches and counts are made from. A corpus is one."""

    def __hash__(self) -> int: ...

    @property
    def train(self) -> str: ...

    @property
    def extra(self) -> str: ...

    @property
    def is_stream(self) -> bool: ...

    @property
    def alphabet(self) -> Encoder: ...


def as_rows(x: Floats) -> Floats:
    """[..., D] -> [N, D]: one row for each position of each window."""
    return x.reshape(-1, x.shape[-1])


def tensors_under(tensors: Tensors, prefix: str) -> Tensors:
    """Those whose names begin so, without that: under "block0.", "block0.wq" is "wq"."""
    return {name.removeprefix(prefix): w for name, w in tensors.items() if name.startswith(prefix)}
