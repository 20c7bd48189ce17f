"""Multiply-adds that an emulation could get wrong."""

import numpy as np

EACH_KIND = 200_000


def hard_multiply_adds():
    rng, count = np.random.default_rng(0), EACH_KIND
    anything = rng.integers(2**32, size=(3, count), dtype=np.uint32).view(np.float32)
    # Products that are half-way between two floats, and addends too small for a double to hold.
    odd = 2 * rng.integers(2048, 2896, size=(2, count)) + 1
    halves = np.float32([*odd, rng.choice([-1e-30, 0, 1e-30], count)])
    # Denormal addends, and products that fall short of half their last place by as little.
    short = rng.integers(1, 4000, count) * 2.0**-23
    tiny = np.float32([1 + short, 1 - short, rng.integers(2**23, size=count) * 2.0**-74])
    tiny *= np.float32(2.0**-75)
    special = rng.choice(np.float32([0, -0.0, 1, -1, 3e38, np.inf, -np.inf]), (3, 2000))
    return np.hstack([anything, halves, -halves, tiny, special])
