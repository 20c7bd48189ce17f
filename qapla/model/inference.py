"""Using a model: scoring text, drawing text, and looking at its attention.

`weights` is the flat array that a run stores. The arithmetic is float64, so results are the
engine's up to rounding.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from qapla.model.arrays import Floats, Integers, Tensors
from qapla.model.batches import NEWLINE
from qapla.model.layers.cross_entropy import cross_entropy_forward
from qapla.model.layers.softmax import softmax_forward
from qapla.model.layout import make_layout
from qapla.model.network import network_forward
from qapla.model.random import Stream, random_bits, uniform
from qapla.model.recipe import Recipe

# Below this temperature, the likeliest symbol is always taken.
GREEDY = 0.001
_POSITIONS_PER_PASS = 1024


def symbol_losses(weights: Floats, recipe: Recipe, text: Integers) -> Floats:
    """The loss of each symbol of `text` after a newline, in nats.

    Windows advance by half a context. The first scores all its targets, and each later one its
    second half, so that a symbol is scored once and with as much context as can be had cheaply.
    """
    tensors = _in_float64(weights, recipe)
    half = recipe.context // 2
    window_count = max(1, math.ceil(len(text) / half) - 1)
    padded = np.full((window_count + 1) * half + 1, NEWLINE, np.int64)
    padded[1 : len(text) + 1] = text
    windows = np.lib.stride_tricks.sliding_window_view(padded, recipe.context + 1)[::half]
    per_pass = _POSITIONS_PER_PASS // recipe.context
    scored = []
    for first in range(0, window_count, per_pass):
        some = windows[first : first + per_pass]
        logits, _ = network_forward(some[:, :-1], tensors, recipe)
        losses, _ = cross_entropy_forward(logits, some[:, 1:])
        if first == 0:
            scored.append(losses[0, :half])
        scored.append(losses[:, half:].ravel())
    return np.concatenate(scored)[: len(text)]


def bits_per_char(weights: Floats, recipe: Recipe, text: Integers) -> float:
    return float(symbol_losses(weights, recipe, text).mean()) / math.log(2)


def attention_weights(weights: Floats, recipe: Recipe, window: Integers) -> Floats:
    """window [T], no longer than the context -> [blocks, H, T, T]; each row sums to 1."""
    _, saved = network_forward(window[None], _in_float64(weights, recipe), recipe)
    return np.stack([block.p[0] for block in saved.blocks])


def sample_symbols(
    weights: Floats,
    recipe: Recipe,
    *,
    seed: int,
    choices: int,
    temperature: float = 1.0,
    prompt: Iterable[int] = (),
) -> Iterator[int]:
    """The symbols that follow a newline and the prompt, without end.

    Only the first `choices` are drawn: the alphabet may not fill the model's room for symbols.
    """
    tensors = _in_float64(weights, recipe)
    key = random_bits(seed, Stream.SAMPLES)
    window = [NEWLINE, *prompt]
    for draw in count():
        window = window[-recipe.context :]
        logits = network_forward(np.array([window]), tensors, recipe)[0][0, -1, :choices]
        if temperature < GREEDY:
            symbol = int(logits.argmax())
        else:
            running = softmax_forward(logits / temperature).cumsum()
            symbol = min(int((running <= uniform(key, draw)).sum()), choices - 1)
        window.append(symbol)
        yield symbol


def _in_float64(weights: Floats, recipe: Recipe) -> Tensors:
    return make_layout(recipe).views(np.asarray(weights, np.float64))
