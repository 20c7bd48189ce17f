"""Random numbers with no state, bit for bit those of firmware/engine/random.h.

Each is a hash of a key and a counter. Either may be an array: they broadcast.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bits = NDArray[np.uint32]


class Stream(IntEnum):
    """A use's key is `random_bits(seed, its stream)`."""

    WEIGHTS = 1
    WINDOWS = 2
    LINES = 3
    SOURCE = 4
    EXTRA_LINES = 5
    DROPOUT = 6
    SAMPLES = 7


def random_bits(key: ArrayLike, counter: ArrayLike) -> Bits:
    with np.errstate(over="ignore"):  # all of this is arithmetic modulo 2^32
        return _mix(_mix(_as_bits(counter) + np.uint32(0x9E3779B9)) ^ _as_bits(key))


def uniform(key: ArrayLike, counter: ArrayLike) -> NDArray[np.float32]:
    """In [0, 1), in steps of 2^-24."""
    return (random_bits(key, counter) >> 8).astype(np.float32) * np.float32(2**-24)


def normal(key: ArrayLike, counter: ArrayLike) -> NDArray[np.float32]:
    """Nearly normal, with variance 1: the sum of twelve 16-bit uniforms, centred."""
    first = 6 * np.asarray(counter, np.int64)
    draws = (random_bits(key, first + i) for i in range(6))
    total = np.asarray(sum((bits >> 16) + (bits & 0xFFFF) for bits in draws), np.int32)
    return (total - 6 * 65535).astype(np.float32) * np.float32(2**-16)


def _mix(x: Bits) -> Bits:
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return x ^ x >> np.uint32(16)


def _as_bits(value: ArrayLike) -> Bits:
    return np.asarray(value).astype(np.uint32, copy=False)
