"""A text, split and ready to train on."""

import hashlib
import json
import math
import struct
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from qapla.engine.descriptor import Descriptor
from qapla.engine.examples import Examples, framed
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.model.batches import batches
from qapla.model.counts import counts_for
from qapla.model.inference import bits_per_char
from qapla.model.network import Batch
from qapla.model.recipe import SYMBOL_HEADS, TILE, Recipe
from qapla.tasks.text.alphabet import Alphabet

# With few examples of each symbol a network learns them by heart, unless its weights decay fast.
_DECAY_AT_ONE_EXAMPLE = 20

IMAGE_MAGIC = b"QPTX"
# symbols, fold symbol, bytes, characters, bytes of `about`, flags
IMAGE_COUNTS = struct.Struct("<II4I4III")
STREAM_FLAG = 1
_NO_FOLD = 0xFFFFFFFF
PARTS = ("train", "validation", "test", "extra")


@dataclass(frozen=True)
class Corpus(Examples):
    """Each part is in the alphabet alone. `test` may be empty.

    A part is a run of non-empty lines that end in a newline, and that may be read in any order,
    unless `is_stream`: then it is any stretch of text, whose order matters.
    `extra` is more text that a recipe may train on: Klingon's headwords, and otherwise empty.
    `notes` say what was changed on the way in, and `own_parts` came from files of their own.
    `former_split` is the same split before any held-out text that training has was left out.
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
    former_split: "Corpus | None" = field(default=None, compare=False, repr=False)

    noun = "text"
    commands = "`qapla generate` or `qapla score`"
    must_be_built_in = True

    @cached_property
    def sha256(self) -> str:  # type: ignore[override]
        content = ["".join(self.alphabet.characters), *(getattr(self, part) for part in PARTS)]
        content += ["stream"] if self.is_stream else []
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()

    @cached_property
    def format(self) -> int:  # type: ignore[override]
        return 2 if self.is_stream or not self.test else 1

    @property
    def split(self) -> str:
        return "stream" if self.is_stream else "lines"

    @property
    def is_default(self) -> bool:
        return self.is_klingon

    def describe(self) -> str:
        stream = ", as a stream" if self.is_stream else ""
        return f"{self.name}: {len(self.train):,} training characters{stream}"

    def manifest_keys(self) -> dict[str, Any]:
        return super().manifest_keys() | {"split": self.split}

    def metadata(self) -> dict[str, str]:
        return {"alphabet": "".join(self.alphabet.characters)}

    def learned(self, recipe: Recipe) -> str:
        """All the text that the recipe's batches are drawn from."""
        return self.train + (self.extra if recipe.headwords else "")

    def fit(self, recipe: Recipe) -> Recipe:
        if recipe.head not in SYMBOL_HEADS:
            raise QaplaError(
                f"The recipe {recipe.name!r} cannot learn text: its head is {recipe.head}."
            )
        characters = self.alphabet.characters
        symbols = recipe.symbols or math.ceil(len(characters) / TILE) * TILE
        if len(characters) > symbols:
            left_over = " ".join(repr(character) for character in characters[symbols:][:12])
            raise QaplaError(
                f"The text has {len(characters)} different characters and the recipe has room for "
                f"{symbols}. No room for: {left_over}.\n"
                "Raise the recipe's `symbols`. For a text file, --fold-rare also makes room."
            )
        if len(self.train) <= recipe.context:
            raise QaplaError(
                f"The training text has {len(self.train)} characters, and one window of this "
                f"recipe needs {recipe.context + 1}. Bring more text, or shorten `context`."
            )
        headwords = recipe.headwords if self.extra else 0.0
        steps_an_epoch = len(self.train) / (recipe.batch * recipe.context * (1 - headwords))
        steps = min(math.ceil(recipe.epochs * steps_an_epoch), recipe.most_steps) or recipe.steps
        decay = recipe.weight_decay
        if recipe.least_decay is not None:
            wanted = _DECAY_AT_ONE_EXAMPLE * len(characters) / len(self.train)
            decay = max(recipe.least_decay, min(round(wanted, 2), 5.0))
        return replace(
            recipe, symbols=symbols, headwords=headwords, steps=steps, weight_decay=decay
        )

    def batches(self, recipe: Recipe) -> Iterator[Batch]:
        return batches(recipe, self)

    def validation_bits(self, weights: Floats, recipe: Recipe) -> float:
        symbols = self.alphabet.encode(self.validation)
        return bits_per_char(weights, recipe, symbols, counts_for(recipe, self))

    def ram_bytes(self, recipe: Recipe) -> dict[str, int]:
        library = load_library()
        model, extra = library.model(Descriptor(recipe, 1)), self.extra if recipe.headwords else ""
        texts = [self.train, self.validation, self.test, extra]
        packed = sum(library.c.qp_text_bytes(model, len(part)) for part in texts)
        counts = library.c.qp_counts_bytes(model, len(self.train) + len(extra))
        return {"text": packed + 4 * recipe.vocabulary, "counts": counts}

    def how_to_shrink(self, fits: Callable[[Self], bool]) -> str:
        """In whole thousands, of a text that is split in the same shares and held-out files."""
        parts = {name: getattr(self, name) for name in PARTS[:3] if name not in self.own_parts}
        # Lines are shared out by hash, so chance may give training more of a shorter text.
        whole = int(sum(map(len, parts.values())) * (1 if self.is_stream else 0.97))

        def is_too_many(characters: int) -> bool:
            cut = {name: part[: len(part) * characters // whole] for name, part in parts.items()}
            return not fits(replace(self, **cut))

        most = 1000 * bisect_left(range(1000, whole, 1000), True, key=is_too_many)
        return f"less text (up to {most:,} characters would fit)" if most else "less text"

    def image(self) -> bytes:
        texts = (self.train, self.validation, self.test, self.extra)
        encoded = [text.encode() for text in texts]
        # The notes stay out: they tell how the file was saved, which must not change the hash.
        about = json.dumps({"name": self.name, "is_klingon": self.is_klingon}).encode()
        alphabet = self.alphabet
        fold = _NO_FOLD if alphabet.fold_symbol is None else alphabet.fold_symbol
        sizes = (*map(len, encoded), *map(len, texts), len(about))
        counts = IMAGE_COUNTS.pack(
            len(alphabet), fold, *sizes, STREAM_FLAG if self.is_stream else 0
        )
        body = b"".join([counts, "".join(alphabet.characters).encode("utf-32-le"), *encoded, about])
        return framed(IMAGE_MAGIC, self.format, body)
