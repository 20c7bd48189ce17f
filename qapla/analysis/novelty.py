"""How much of a text is copied from the training text, in any language."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from qapla.analysis.ngram import Ints, find_keys

_CODE_POINTS = 0x110000


def words(lines: Iterable[str]) -> list[str]:
    """What spaces and punctuation separate. The apostrophe is a letter in many languages."""
    text = "\n".join(lines)
    marks = [c for c in set(text) if unicodedata.category(c).startswith("P") and c != "'"]
    return text.translate(dict.fromkeys(map(ord, marks), " ")).split()


def longest_copied_span(lines: Sequence[str], training_text: str) -> str:
    """The longest piece of any one line that `training_text` holds too."""
    text = "\n".join(lines) + "\n"
    ours, theirs = _code_points(text), _code_points(training_text + "\n")
    # Every span grows by a character a round, and is dropped once the other text lacks it.
    # Equal spans share a number.
    our_ends, their_ends = np.arange(len(ours)), np.arange(len(theirs))
    our_spans, their_spans = np.zeros_like(our_ends), np.zeros_like(their_ends)
    longest = ""
    while (in_line := ours[our_ends] != ord("\n")).any():
        our_ends, our_spans = our_ends[in_line], our_spans[in_line]
        keys, our_spans = np.unique(our_spans * _CODE_POINTS + ours[our_ends], return_inverse=True)
        their_spans, shared = find_keys(keys, their_spans * _CODE_POINTS + theirs[their_ends])
        their_ends, their_spans = their_ends[shared] + 1, their_spans[shared]
        copied = np.bincount(their_spans, minlength=len(keys))[our_spans] > 0
        our_ends, our_spans = our_ends[copied] + 1, our_spans[copied]
        if our_ends.size:
            longest = text[our_ends[0] - len(longest) - 1 : our_ends[0]]
    return longest


def _code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.int64)
