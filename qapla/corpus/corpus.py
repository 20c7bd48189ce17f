"""A text, split and ready to train on."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

from qapla.corpus.alphabet import (
    FOLD_CHARACTER,
    MAX_SYMBOLS,
    Alphabet,
    find_alphabet,
    name_characters,
)
from qapla.corpus.reading import CleanText, clean_text
from qapla.corpus.split import cut_long_lines, split_lines

PARTS = ("train", "validation", "test", "extra")


@dataclass(frozen=True)
class Corpus:
    """Each part is a run of non-empty lines that end in a newline, in the alphabet alone.

    `extra` is more text that a recipe may train on: Klingon's headwords, and otherwise empty.
    `notes` say what was changed on the way in.
    """

    name: str
    train: str = field(repr=False)
    validation: str = field(repr=False)
    test: str = field(repr=False)
    extra: str = field(repr=False)
    alphabet: Alphabet = field(repr=False)
    is_klingon: bool = False
    notes: tuple[str, ...] = field(default=(), compare=False)

    @cached_property
    def sha256(self) -> str:
        """Of all that training sees, so not of the name or of how the file was saved."""
        content = ["".join(self.alphabet.characters), *(getattr(self, part) for part in PARTS)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def corpus_from_text(
    text: str | CleanText,
    name: str = "text",
    *,
    fold_rare: bool = False,
    capacity: int = MAX_SYMBOLS,
    base_alphabet: Alphabet | None = None,
) -> Corpus:
    """Normalise and split `text`, and find its alphabet. The options are `load_corpus`'s."""
    clean = clean_text(text) if isinstance(text, str) else text
    notes = list(clean.notes)
    alphabet = find_alphabet(clean.text, fold_rare=fold_rare, capacity=capacity, base=base_alphabet)
    if folded := sorted(set(clean.text).difference(alphabet.characters)):
        notes.append(f"rare characters folded into {FOLD_CHARACTER}: {name_characters(folded)}")
    lines, cut = cut_long_lines(alphabet.fold(clean.text)[:-1].split("\n"))
    if cut:
        notes.append(f"long lines cut into sentences: {cut:,}")
    if repeats := len(lines) - len(set(lines)):
        notes.append(f"repeated lines dropped: {repeats:,}")
    train, validation, test = split_lines(lines)
    return Corpus(name, train, validation, test, "", alphabet, notes=tuple(notes))
