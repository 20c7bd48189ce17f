"""A text, split and ready to train on."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from qapla.data.text.alphabet import Alphabet

PARTS = ("train", "validation", "test", "extra")


@dataclass(frozen=True)
class Corpus:
    """Each part is in the alphabet alone. `test` may be empty.

    A part is a run of non-empty lines that end in a newline, and that may be read in any order,
    unless `is_stream`: then it is any stretch of text, whose order matters.
    `extra` is more text that a recipe may train on: Klingon's headwords, and otherwise empty.
    `notes` say what was changed on the way in, and `own_parts` came from files of their own.
    `with_overlap` is the same split before any held-out text that training has was left out.
    """

    name: str
    train: str = field(repr=False)
    validation: str = field(repr=False)
    test: str = field(repr=False)
    extra: str = field(repr=False)
    alphabet: Alphabet = field(repr=False)
    is_klingon: bool = False
    is_stream: bool = False
    notes: tuple[str, ...] = field(default=(), compare=False)
    own_parts: tuple[str, ...] = field(default=(), compare=False)
    with_overlap: "Corpus | None" = field(default=None, compare=False, repr=False)

    job: ClassVar[None] = None  # as against the job of readings

    @cached_property
    def sha256(self) -> str:
        """Of all that training sees, so not of the name or of how the file was saved."""
        content = ["".join(self.alphabet.characters), *(getattr(self, part) for part in PARTS)]
        content += ["stream"] if self.is_stream else []
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    @property
    def split(self) -> str:
        return "stream" if self.is_stream else "lines"

    @property
    def format(self) -> int:
        """The oldest version of the stored formats that can hold it."""
        return 2 if self.is_stream or not self.test else 1
