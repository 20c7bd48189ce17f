"""Rotary positions: within each head, channels i and i + S/2 turn by an angle that grows with t."""

import numpy as np

from qapla.model.arrays import Floats


def rotary_tables(context: int, head_size: int, base: float) -> tuple[Floats, Floats]:
    """-> cos, sin [T, S/2] of the angles t * base^(-2i/S), in float64."""
    frequencies = base ** (-2 * np.arange(head_size // 2) / head_size)
    angles = np.outer(np.arange(context), frequencies)
    return np.cos(angles), np.sin(angles)


def rotary_forward(x: Floats, cos: Floats, sin: Floats) -> Floats:
    """x [B, T, D], cos, sin [T, S/2] -> y [B, T, D]."""
    x1, x2, cos, sin = _halves(x, cos, sin)
    y1 = x1 * cos - x2 * sin
    y2 = x1 * sin + x2 * cos
    return np.concatenate([y1, y2], axis=-1).reshape(x.shape)


def rotary_backward(dy: Floats, cos: Floats, sin: Floats) -> Floats:
    """dy [B, T, D], cos, sin [T, S/2] -> dx [B, T, D]: the same turn, backwards."""
    dy1, dy2, cos, sin = _halves(dy, cos, sin)
    dx1 = dy1 * cos + dy2 * sin
    dx2 = dy2 * cos - dy1 * sin
    return np.concatenate([dx1, dx2], axis=-1).reshape(dy.shape)


def _halves(x: Floats, cos: Floats, sin: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Both halves of every head, [B, T, H, S/2], and the tables as [T, 1, S/2] in x's precision."""
    heads = x.reshape(*x.shape[:-1], -1, 2, cos.shape[-1])
    cos, sin = (table[:, None].astype(x.dtype) for table in (cos, sin))
    return heads[..., 0, :], heads[..., 1, :], cos, sin
