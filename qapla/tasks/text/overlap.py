"""Finding held-out text that training has seen, and leaving it out of the evaluation."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from qapla.errors import QaplaError
from qapla.model.arrays import Mask
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.split import cut_long_lines, sentences, without_punctuation

PASSAGE = 50  # characters: unrelated texts seldom share so many in a row
TOLERATED = 1 / 20  # of a held-out part: any text repeats itself a little

_CHUNK = 1 << 17  # passages hashed at once, which bounds the memory
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class TrainingText:
    """Tells which characters of another text lie in a passage or a line that it has too."""

    def __init__(self, text: str, is_stream: bool) -> None:
        self._text, self._is_stream = text, is_stream
        keys = (key for line in re.finditer(r".+", text) for key in _sentence_keys(line[0]))
        self._sentences = np.fromiter(keys, np.int64)

    def seen(self, text: str) -> Mask:
        return self._seen_passages(text) | self._seen_lines(text)

    def _seen_passages(self, text: str) -> Mask:
        if len(text) < PASSAGE:
            return np.zeros(len(text), bool)
        passages, at = np.unique(np.concatenate([*_passage_hashes(text)]), return_inverse=True)
        found = np.zeros(len(passages), bool)
        for hashes in map(np.sort, _passage_hashes(self._text)):
            places = np.searchsorted(passages, hashes) % len(passages)
            found[places[passages[places] == hashes]] = True
        return np.convolve(found[at], np.ones(PASSAGE, bool)).astype(bool)

    def _seen_lines(self, text: str) -> Mask:
        """Most lines are shorter than a passage. Punctuation and layout make no difference."""
        lines, _ = cut_long_lines([line for line in text.split("\n") if line.strip()])
        counts = Counter(lines)
        keys = {line: _sentence_keys(line) for line in counts}
        wanted = np.fromiter(itertools.chain(*keys.values()), np.int64)
        known = set(wanted[np.isin(wanted, self._sentences)].tolist())
        seen, end = np.zeros(len(text), bool), 0
        for line in lines:
            start = text.index(line, end)
            end = start + len(line)
            # A line that recurs in a stream is part of its form, as a speaker's name is.
            if known.issuperset(keys[line]) and not (self._is_stream and counts[line] > 1):
                while text[end : end + 1] == "\n":
                    end += 1
                seen[start:end] = True
        return seen


def without_overlap(corpus: Corpus, learned: str = "", learner: str = "") -> Corpus:
    """Leaves out of each held-out part what training has seen, if that is over a twentieth.

    That is the corpus's own training, or else the text `learned` by the model named `learner`.
    """
    training = TrainingText(learned or corpus.train + corpus.extra, corpus.is_stream)
    whose = f" of {learner}" if learner else ""
    parts, notes = {"validation": corpus.validation, "test": corpus.test}, list(corpus.notes)
    for part, text in parts.items():
        seen = training.seen(text)
        share = seen.sum() / max(len(text), 1)
        found = f"{share:.1%} of the {part} text is in the training text{whose} too"
        found += f", such as {text[seen.argmax() :][:PASSAGE]!r}" if share else ""
        if share <= TOLERATED:
            notes += [found] if part in corpus.own_parts and not learner else []
            continue
        parts[part] = kept = _cut(text, seen) if corpus.is_stream else _cut_lines(text, seen)
        if len(kept.strip()) < TOLERATED * len(text):
            fix = f"Give each text only once, or name other text with --{part}."
            if learner:
                fix = "Start from another model, or train on a text that it has not learned."
            raise QaplaError(f"{found}.\nToo little is left to measure a loss on. {fix}")
        notes.append(f"{found}; characters left out of it: {len(text) - len(kept):,}")
    cut = replace(corpus, validation=parts["validation"], test=parts["test"], notes=tuple(notes))
    return cut if cut == corpus else replace(cut, former_split=corpus)


def _cut(text: str, seen: Mask) -> str:
    return "".join(itertools.compress(text, ~seen))


def _cut_lines(text: str, seen: Mask) -> str:
    """A line that is mostly seen goes whole. One that a passage only reaches into stays whole."""
    kept = []
    for line in re.finditer(r".+", text):
        own = seen[line.start() : line.end()]
        if own.mean() < 0.5:
            kept.append(_cut(line[0], own).strip(" ") if own.sum() >= PASSAGE else line[0])
    return "".join(f"{line}\n" for line in kept)


def _sentence_keys(line: str) -> list[int]:
    return [hash(without_punctuation(piece)) for piece in sentences(" ".join(line.split()))]


def _passage_hashes(text: str) -> Iterator[NDArray[np.uint64]]:
    """A polynomial hash of the passage at each character. Where lines wrap makes no difference."""
    for start in range(0, len(text) - PASSAGE + 1, _CHUNK):
        chunk = text[start : start + _CHUNK + PASSAGE - 1].replace("\n", " ")
        codes = np.frombuffer(chunk.encode("utf-32-le"), "<u4").astype(np.uint64)
        hashes = np.zeros(len(codes) - PASSAGE + 1, np.uint64)
        for offset in range(PASSAGE):
            hashes *= _MULTIPLIER
            hashes += codes[offset : offset + len(hashes)]
        yield hashes
