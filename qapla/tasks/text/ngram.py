"""An interpolated, modified Kneser-Ney model of characters: the baseline that is hard to beat."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qapla.model.arrays import Floats, Integers
from qapla.tasks.text.alphabet import Alphabet

_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


@dataclass(frozen=True)
class _Level:
    """The counts for contexts of one length. A context's number is its place in `contexts`."""

    contexts: Integers  # Sorted keys: the shorter context's number * symbols + the symbol before.
    grams: Integers  # Sorted keys: the context's number * symbols + the next symbol.
    kept: Floats  # For each gram, its discounted share of its context's count.
    backoff: Floats  # For each context, the share that discounting hands to the shorter one.


class KneserNey:
    """Predicts a character from up to `order` - 1 before it, back to the start of its line.

    In a stream it sees the lines before too.
    """

    def __init__(self, text: str, alphabet: Alphabet, order: int, is_stream: bool = False) -> None:
        self.alphabet = alphabet
        self.order = order
        symbols = alphabet.encode("\n" + text).astype(np.int64)
        self._levels = _count(symbols, len(alphabet), order, is_stream)

    def bits(self, text: str) -> Floats:
        """The surprise of each character of `text`, read after a newline."""
        symbols = self.alphabet.encode("\n" * self.order + text)
        windows = np.lib.stride_tricks.sliding_window_view(symbols, self.order)[1:]
        return -np.log2(self._probabilities(windows[:, :-1], windows[:, -1:]))[:, 0]

    def distributions(self, before: NDArray[np.uint16]) -> Floats:
        """[n, symbols]: what follows each of n beginnings of a line, which start at its newline."""
        recent = np.pad(before[:, -self.order :], ((0, 0), (self.order, 0)))
        return self._probabilities(recent, np.arange(len(self.alphabet), dtype=np.uint16)[None])

    def _probabilities(self, before: NDArray[np.uint16], targets: NDArray[np.uint16]) -> Floats:
        symbols = len(self.alphabet)
        probabilities = np.full((len(before), targets.shape[1]), 1 / symbols)
        context = np.zeros((len(before), 1), np.int64)
        seen = np.ones_like(context, bool)
        for length, level in enumerate(self._levels):
            if length:
                context, found = find_keys(level.contexts, context * symbols + before[:, [-length]])
                seen &= found
            gram, found = find_keys(level.grams, context * symbols + targets)
            mixed = level.kept[gram] * found + level.backoff[context] * probabilities
            probabilities = np.where(seen, mixed, probabilities)
        return probabilities


def find_keys(keys: Integers, wanted: Integers) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where each of `wanted` is in the sorted `keys`, and whether it is there at all."""
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return places, keys[places] == wanted


def _count(text: Integers, symbols: int, order: int, is_stream: bool) -> list[_Level]:
    levels = []
    positions = np.arange(1, len(text))
    contexts, context = np.zeros(1, np.int64), np.zeros(len(positions), np.int64)
    for length in range(order):
        grams, gram = np.unique(context * symbols + text[positions], return_inverse=True)
        # A gram whose context cannot grow counts as often as it occurs. Any other counts once for
        # each different character seen before it: that is Kneser and Ney's idea.
        grows = np.full(len(positions), length < order - 1)
        if length:
            grows &= positions > length if is_stream else text[positions - length] != 0
        positions = positions[grows]
        earlier = text[positions - length - 1]
        pairs = np.sort(gram[grows] * symbols + earlier)  # np.unique is several times slower.
        extended = pairs[np.diff(pairs, prepend=-1) != 0] // symbols
        counts = np.bincount(np.concatenate([gram[~grows], extended]), minlength=len(grams))
        levels.append(_discount(contexts, grams, counts, symbols))
        if not positions.size:
            break
        contexts, context = np.unique(context[grows] * symbols + earlier, return_inverse=True)
    return levels


def _discount(contexts: Integers, grams: Integers, counts: Integers, symbols: int) -> _Level:
    discounts = np.array(_estimate_discounts(counts))[np.minimum(counts, 3) - 1]
    context = grams // symbols
    totals = np.bincount(context, counts)
    kept = (counts - discounts) / totals[context]
    return _Level(contexts, grams, kept, np.bincount(context, discounts) / totals)


def _estimate_discounts(counts: Integers) -> tuple[float, ...]:
    """Chen and Goodman's discounts for grams counted once, twice and more often."""
    n = np.bincount(np.minimum(counts, 5), minlength=6).tolist()
    if not all(n[1:5]):
        return _FALLBACK_DISCOUNTS
    y = n[1] / (n[1] + 2 * n[2])
    discounts = tuple(k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3))
    return discounts if min(discounts) > 0 else _FALLBACK_DISCOUNTS
