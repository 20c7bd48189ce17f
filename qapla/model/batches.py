"""What each step sees: the windows of firmware/data/text.c, and dropout's masks."""

import itertools
from collections.abc import Iterator

import numpy as np

from qapla.model.arrays import Integers, Mask, Text
from qapla.model.counts import NEWLINE, NOWHERE, counts_for
from qapla.model.network import Batch
from qapla.model.random import Bits, Stream, random_bits, uniform
from qapla.model.recipe import Recipe


def batches(recipe: Recipe, corpus: Text) -> Iterator[Batch]:
    """The batches of steps 1, 2, ... without end."""
    seed, context = recipe.seed, recipe.context
    train = corpus.alphabet.encode(corpus.train)
    counts = counts_for(recipe, corpus)
    lines = _line_windows(train, context, random_bits(seed, Stream.LINES))
    headwords = _headword_windows(recipe, corpus)
    share = np.float32(recipe.headwords if corpus.extra else 0)
    source_key, window_key = random_bits(seed, [Stream.SOURCE, Stream.WINDOWS])
    for step in itertools.count(1):
        numbers = (step - 1) * recipe.batch + np.arange(recipe.batch)
        from_extra = uniform(source_key, numbers) < share
        starts = random_bits(window_key, numbers) % (len(train) - context)
        windows = np.empty((recipe.batch, context + 1), np.int64)
        positions = np.full(windows.shape, NOWHERE)
        for place, start in enumerate(starts):
            if from_extra[place]:
                windows[place] = next(headwords)
                continue
            in_lines = recipe.order == "lines" and not corpus.is_stream
            positions[place] = next(lines) if in_lines else start + np.arange(context + 1)
            windows[place] = train[positions[place]]
        symbols = windows[:, 1:]
        targets = counts.training_evidence(symbols, positions[:, 1:]) if counts else symbols
        yield Batch(windows[:, :-1], targets, dropout_masks(recipe, step))


def dropout_masks(recipe: Recipe, step: int) -> Mask | None:
    """[sites, B, T, D]. Site 0 follows the look-ups; block i has sites 2i + 1 and 2i + 2."""
    if not recipe.dropout:
        return None
    shape = (recipe.batch, recipe.context, recipe.width)
    step_key = random_bits(random_bits(recipe.seed, Stream.DROPOUT), step)
    keys = random_bits(step_key, np.arange(2 * recipe.blocks + 1))
    draws = uniform(keys[:, None], np.arange(np.prod(shape)))
    return (draws >= np.float32(recipe.dropout)).reshape(-1, *shape)


def shuffled(key: Bits, count: int) -> Integers:
    """The permutation of 0 ... count - 1 that the engine computes an entry at a time."""
    half = max(1, ((count - 1).bit_length() + 1) // 2)
    mask = (1 << half) - 1
    values = np.arange(count, dtype=np.uint32)
    pending = np.ones(count, bool)
    # Four Feistel rounds permute 0 ... 4^half - 1. Values that land beyond `count` go round again.
    while pending.any():
        high, low = values[pending] >> half, values[pending] & mask
        for round_number in range(4):
            high, low = low, high ^ (random_bits(key, round_number << 16 | low) & mask)
        values[pending] = high << half | low
        pending = values >= count
    return values


def _line_windows(text: Integers, context: int, key: Bits) -> Iterator[Integers]:
    """Runs of context + 1 positions along a newline and then the lines, reshuffled each epoch."""
    lines = np.split(np.arange(len(text)), np.flatnonzero(text == NEWLINE)[:-1] + 1)
    stream = lines[-1][-1:]
    for epoch in itertools.count():
        order = shuffled(random_bits(key, epoch), len(lines))
        stream = np.concatenate([stream, *(lines[line] for line in order)])
        while len(stream) > context:
            yield stream[: context + 1]
            stream = stream[context:]


def _headword_windows(recipe: Recipe, corpus: Text) -> Iterator[Integers]:
    """The same along the extra text, with spaces for newlines: a headword is not a sentence."""
    extra, (space,) = corpus.alphabet.encode(corpus.extra), corpus.alphabet.encode(" ")
    key = random_bits(recipe.seed, Stream.EXTRA_LINES)
    for positions in _line_windows(extra, recipe.context, key):
        yield np.where(extra[positions] == NEWLINE, space, extra[positions])
