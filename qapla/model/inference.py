"""Using a model: scoring text, drawing text, and looking at its attention.

`weights` is the flat array that a run stores. The arithmetic is float64, so results are the
engine's up to rounding. A blend needs its `counts` too.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import count

import numpy as np

from qapla.model.arrays import Floats, Integers, Tensors
from qapla.model.counts import NEWLINE, Counts, Evidence
from qapla.model.head.blend import blend_head_loss, blend_logits
from qapla.model.layout import make_layout
from qapla.model.network import Batch, batch_losses, network_forward
from qapla.model.random import Stream, random_bits, uniform
from qapla.model.recipe import Recipe
from qapla.model.trunk.softmax import softmax_forward

# Below this temperature, the likeliest symbol is always taken.
GREEDY = 0.001
_POSITIONS_PER_PASS = 1024


def symbol_losses(
    weights: Floats,
    recipe: Recipe,
    text: Integers,
    counts: Counts | None = None,
    *,
    is_learned: bool = False,
) -> Floats:
    """The loss of each symbol of `text` after a newline, in nats.

    Windows advance by half a context. The first scores all its targets, and each later one its
    second half, so that a symbol is scored once and with as much context as can be had cheaply.
    If `text` `is_learned`, it starts the training text, and the counts must not give its answers.
    """
    if not len(text):
        return np.zeros(0)
    targets: Integers | Evidence = text
    if counts:
        places = np.arange(len(text))
        targets = counts.training_evidence(text, places) if is_learned else counts.evidence(text)
    tensors = _in_float64(weights, recipe)
    half = recipe.context // 2
    window_count = max(1, math.ceil(len(text) / half) - 1)
    inputs = np.insert(text, 0, NEWLINE).astype(np.int64)
    per_pass = _POSITIONS_PER_PASS // recipe.context
    scored = []
    for first in range(0, window_count, per_pass):
        starts = half * np.arange(first, min(first + per_pass, window_count))
        # Rows past the end repeat the last, and are dropped.
        rows = np.minimum(starts[:, None] + np.arange(recipe.context), len(text) - 1)
        losses = batch_losses(Batch(inputs[rows], targets[rows]), tensors, recipe)
        if first == 0:
            scored.append(losses[0, :half])
        scored.append(losses[:, half:].ravel())
    return np.concatenate(scored)[: len(text)]


def bits_per_char(
    weights: Floats, recipe: Recipe, text: Integers, counts: Counts | None = None
) -> float:
    return float(symbol_losses(weights, recipe, text, counts).mean()) / math.log(2)


def next_logits(
    before: Integers, tensors: Tensors, recipe: Recipe, counts: Counts | None = None
) -> Floats:
    """before [n, t], each from a newline on -> [n, V]: what a sample's next symbol is drawn by."""
    outputs = network_forward(before[:, -recipe.context :], tensors, recipe)[0][:, -1]
    return blend_logits(outputs, counts.after(before), tensors, recipe) if counts else outputs


def attention_weights(weights: Floats, recipe: Recipe, window: Integers) -> Floats:
    """window [T], no longer than the context -> [blocks, H, T, T]; each row sums to 1."""
    _, saved = network_forward(window[None], _in_float64(weights, recipe), recipe)
    return np.stack([branch.p[0] for branch in saved.trunk.branches("attention")])


def gate_weights(
    weights: Floats, recipe: Recipe, text: Integers, counts: Counts
) -> tuple[Floats, Floats]:
    """A blend's trust in each expert before each symbol, and the credit after: [n, experts]."""
    tensors, inputs = _in_float64(weights, recipe), np.insert(text, 0, NEWLINE)
    evidence, found = counts.evidence(text), []
    for end in range(1, len(text) + 1):
        outputs, _ = network_forward(inputs[None, :end][:, -recipe.context :], tensors, recipe)
        found.append(blend_head_loss(outputs[0, -1:], evidence[end - 1 : end], tensors, recipe)[1])
    return np.vstack([saved.w for saved in found]), np.vstack([saved.r for saved in found])


def sample_symbols(
    weights: Floats,
    recipe: Recipe,
    *,
    seed: int,
    choices: int,
    temperature: float = 1.0,
    prompt: Iterable[int] = (),
    counts: Counts | None = None,
) -> Iterator[int]:
    """The symbols that follow a newline and the prompt, without end.

    Only the first `choices` are drawn: the alphabet may not fill the model's room for symbols.
    """
    tensors = _in_float64(weights, recipe)
    key = random_bits(seed, Stream.SAMPLES)
    window = [NEWLINE, *prompt]
    for draw in count():
        logits = next_logits(np.array([window]), tensors, recipe, counts)[0, :choices]
        if temperature < GREEDY:
            symbol = int(logits.argmax())
        else:
            running = softmax_forward(logits / temperature).cumsum()
            symbol = min(int((running <= uniform(key, draw)).sum()), choices - 1)
        window.append(symbol)
        yield symbol


def _in_float64(weights: Floats, recipe: Recipe) -> Tensors:
    return make_layout(recipe).views(np.asarray(weights, np.float64))
