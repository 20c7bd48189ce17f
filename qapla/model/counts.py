"""What followed each context in the training text: the counts of firmware/data/counts.c.

A context is the last k symbols, for each k of ORDERS. In a text of lines it reaches back to the
newline before its line and no further; a stream is all one line. Counts are exact, and corrected
near the symbol that is being predicted, so that training sees what scoring will:

- in training, that symbol and the rest of its line are left out;
- in scoring and sampling, the earlier part of its line is added.

Either correction stops after REACH symbols.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from qapla.model.arrays import Integers, Text
from qapla.model.recipe import Recipe

NEWLINE = 0
ORDERS = (1, 2, 3, 4, 5, 7, 10)
LONGEST = ORDERS[-1]
REACH = 256
_OUTSIDE = 0xFFFF  # of the text, or of the line: it matches nothing
_ROWS_AT_ONCE = 512

# A row of a blend's targets: qp_evidence.
_TALLY = [("hits", "<u4"), ("total", "<u4"), ("kinds", "<u4")]
EVIDENCE = np.dtype([("symbol", "<u4"), ("position", "<u4"), ("tallies", _TALLY, len(ORDERS))])
NOWHERE = 0xFFFFFFFF  # the position of a row for which nothing is looked up
Evidence = NDArray[np.void]


class Counts:
    """Of a newline, then `train`, then `extra`."""

    def __init__(self, train: Integers, extra: Integers, vocabulary: int, is_stream: bool) -> None:
        self.vocabulary, self.is_stream = vocabulary, is_stream
        self._passages = _passages(train, LONGEST, REACH)
        text = np.concatenate([[NEWLINE], train, extra, np.full(LONGEST, _OUTSIDE)])
        suffixes = np.sort(_keys(sliding_window_view(text, LONGEST + 1)))
        suffixes = suffixes.view(">u2").reshape(-1, LONGEST + 1)
        self._grams = [_distinct(suffixes[suffixes[:, k] != _OUTSIDE, : k + 1]) for k in ORDERS]

    def training_evidence(self, symbols: Integers, positions: Integers) -> Evidence:
        """For these symbols, at these positions of the training text."""
        return _evidence(symbols, positions, self.in_training)

    def evidence(self, text: Integers) -> Evidence:
        """For each symbol of another text, which follows a newline."""
        before = _passages(text, LONGEST + REACH, 0)
        return _evidence(text, np.arange(len(text)), lambda some: self.after(before[some]))

    def in_training(self, positions: Integers) -> Integers:
        """[n] -> [n, orders, vocabulary]: what followed the contexts of these positions."""
        return self._corrected(self._passages[positions], LONGEST, -1)

    def after(self, before: Integers) -> Integers:
        """The same for the ends of before [n, t], each of which begins with a newline."""
        before = before[:, -(LONGEST + REACH) :].astype(np.uint16)
        passages = np.pad(before, ((0, 0), (LONGEST, 0)), constant_values=_OUTSIDE)
        return self._corrected(passages, passages.shape[1], +1)

    def _corrected(self, passages: Integers, here: int, sign: int) -> Integers:
        """Each row's context ends before column `here`."""
        if not self.is_stream:
            passages = _own_line(passages, here)
        counts = np.zeros((len(passages), len(ORDERS), self.vocabulary), np.int64)
        first = here if sign < 0 else max(here - REACH, LONGEST)
        rows, columns = np.nonzero(passages[:, first:] != _OUTSIDE)
        columns += first
        for k in range(1, LONGEST + 1):
            symbols = passages[rows, here - k]
            match = (passages[rows, columns - k] == symbols) & (symbols != _OUTSIDE)
            rows, columns = rows[match], columns[match]
            if k in ORDERS:
                order = ORDERS.index(k)
                self._look_up(counts[:, order], passages[:, here - k : here], order)
                np.add.at(counts[:, order], (rows, passages[rows, columns]), sign)
        return counts

    def _look_up(self, counts: Integers, contexts: Integers, order: int) -> None:
        grams, followers, times = self._grams[order]
        low, high = (
            np.searchsorted(grams, _keys(np.insert(contexts, contexts.shape[1], last, axis=1)))
            for last in (0, _OUTSIDE)
        )
        rows = np.repeat(np.arange(len(contexts)), high - low)
        found = np.arange(len(rows)) + (high - (high - low).cumsum())[rows]
        counts[rows, followers[found]] = times[found]


def counts_for(recipe: Recipe, corpus: Text) -> Counts | None:
    """What the recipe's head consults, if anything. No held-out text goes in."""
    if recipe.head != "blend":
        return None
    return _counts_of(corpus, recipe.vocabulary, bool(recipe.headwords))


@lru_cache(maxsize=1)  # a report asks several times
def _counts_of(corpus: Text, vocabulary: int, with_extra: bool) -> Counts:
    extra = corpus.extra.replace("\n", " " if " " in corpus.alphabet else "\n") * with_extra
    encode = corpus.alphabet.encode
    return Counts(encode(corpus.train), encode(extra), vocabulary, corpus.is_stream)


def _evidence(
    symbols: Integers, positions: Integers, count: Callable[[Integers], Integers]
) -> Evidence:
    rows = np.zeros(symbols.size, EVIDENCE)
    rows["symbol"], rows["position"], tallies = symbols.ravel(), positions.ravel(), rows["tallies"]
    wanted = np.flatnonzero(rows["position"] != NOWHERE)
    for first in range(0, len(wanted), _ROWS_AT_ONCE):
        some = wanted[first : first + _ROWS_AT_ONCE]
        counts = count(rows["position"][some])
        tallies["hits"][some] = counts[np.arange(len(some)), :, rows["symbol"][some]]
        tallies["total"][some] = counts.sum(axis=-1)
        tallies["kinds"][some] = np.count_nonzero(counts, axis=-1)
    return rows.reshape(symbols.shape)


def _keys(rows: Integers) -> NDArray[Any]:
    """Each row as one string of bytes, which sorts as the row does."""
    return np.ascontiguousarray(rows, ">u2").view(f"S{2 * rows.shape[1]}")[:, 0]


def _distinct(rows: Integers) -> tuple[NDArray[Any], Integers, Integers]:
    """Sorted rows -> the keys of the different ones, their last symbols, and how often each is."""
    keys = _keys(rows)
    firsts = np.flatnonzero(np.insert(keys[1:] != keys[:-1], 0, True)[: len(keys)])
    return keys[firsts], rows[firsts, -1], np.diff(firsts, append=len(keys)).astype(np.uint32)


def _passages(text: Integers, back: int, ahead: int) -> Integers:
    """Row t is text[t - back : t + ahead], where a newline stands before the text."""
    text = np.insert(text.astype(np.uint16), 0, NEWLINE)
    padded = np.pad(text, (back - 1, ahead), constant_values=_OUTSIDE)
    return sliding_window_view(padded, back + ahead)


def _own_line(passages: Integers, here: int) -> Integers:
    """Blanks all but column `here`'s line and the newlines on both sides of it."""
    is_end = passages == NEWLINE
    behind, ahead = is_end[:, :here][:, ::-1], is_end[:, here:]
    ends_between = np.hstack([behind.cumsum(axis=1)[:, ::-1], ahead.cumsum(axis=1)]) - is_end
    return np.where(ends_between, _OUTSIDE, passages)
