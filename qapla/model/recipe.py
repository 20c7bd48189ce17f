"""A recipe: the shapes of a model and the settings that train it."""

import dataclasses
import difflib
import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Self, get_args, get_origin

from qapla.errors import QaplaError

if TYPE_CHECKING:
    from qapla.corpus import Corpus

# Kernels work on tiles of four floats, which also keeps every tensor 16-byte aligned.
TILE = 4

# These may change over serial, so they are no part of what a firmware image is built for.
RUN_SETTINGS = ("steps", "seed", "learning_rate", "muon_rate")

_RANGES: dict[str, tuple[float, float]] = {
    "blocks": (1, 16),
    "width": (4, 1024),
    "heads": (1, 64),
    "feed_forward": (4, 4096),
    "context": (4, 256),
    "symbols": (4, 1024),
    "rotary_base": (1, 1e6),
    "conv_taps": (0, 8),
    "bigram_rows": (0, 65536),
    "batch": (1, 1024),
    "steps": (1, 10_000_000),
    "seed": (0, 2**32 - 1),
    "learning_rate": (0, 1e30),
    "muon_rate": (0, 1e30),
    "momentum": (0, 0.9999),
    "beta1": (0, 0.9999),
    "beta2": (0, 0.9999),
    "newton_schulz_steps": (1, 10),
    "weight_decay": (0, 10),
    "clip": (0, 1e6),
    "warmup": (0, 0.9),
    "cooldown": (0.001, 1),
    "headwords": (0, 0.9),
    "dropout": (0, 0.9),
    "average": (0, 0.9999),
    "evaluations": (1, 1000),
}
_IN_TILES = ("width", "feed_forward", "context", "symbols")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Every field is described in docs/recipes.md. The defaults are the `classic` preset."""

    name: str = "classic"

    blocks: int = 1
    width: int = 160
    heads: int = 1
    feed_forward: int = 640
    context: int = 32
    symbols: int | None = None
    norm: Literal["layer", "rms"] = "layer"
    positions: Literal["learned", "rotary"] = "learned"
    rotary_base: float = 100.0
    conv_taps: int = 0
    bigram_rows: int = 0
    biases: bool = True
    tied_head: bool = True
    initialisation: Literal["small", "zero_outputs"] = "small"

    batch: int = 4
    steps: int = 5000
    seed: int = 1701
    optimiser: Literal["sgd", "adamw", "muon"] = "sgd"
    learning_rate: float = 0.025
    muon_rate: float = 0.02
    momentum: float = 0.9
    beta1: float = 0.9
    beta2: float = 0.99
    newton_schulz_steps: int = 3
    weight_decay: float = 0.0
    clip: float = 1.0
    schedule: Literal["cosine", "linear"] = "cosine"
    warmup: float = 0.0
    cooldown: float = 0.7

    order: Literal["windows", "lines"] = "windows"
    headwords: float = 0.0
    dropout: float = 0.0
    average: float = 0.0
    evaluations: int = 10

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _checked(field.name, field.type, getattr(self, field.name))
            object.__setattr__(self, field.name, value)
        if self.width % (self.heads * TILE):
            raise QaplaError(
                f"A width of {self.width} cannot be shared among {self.heads} heads: each head "
                f"needs a multiple of {TILE}. Make width a multiple of {self.heads * TILE}."
            )
        if self.conv_taps > self.context:
            raise QaplaError(
                f"conv_taps = {self.conv_taps} reaches further back than the context of "
                f"{self.context}. Use fewer taps or a longer context."
            )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls().replace(**fields)

    def to_dict(self) -> dict[str, Any]:
        """The fields as TOML and JSON can hold them: one that is unset is left out."""
        return {key: value for key, value in dataclasses.asdict(self).items() if value is not None}

    def replace(self, /, **changes: Any) -> Self:
        known = [field.name for field in dataclasses.fields(self)]
        for key in changes:
            if key not in known:
                close = difflib.get_close_matches(key, known, n=1)
                cure = f"Did you mean {close[0]!r}?" if close else f"Keys: {', '.join(known)}."
                raise QaplaError(f"A recipe has no key {key!r}. {cure}")
        return dataclasses.replace(self, **changes)

    def for_corpus(self, corpus: "Corpus") -> Self:
        """This recipe with `symbols` filled in, once it is clear that the text suits it."""
        characters = corpus.alphabet.characters
        symbols = self.symbols or math.ceil(len(characters) / TILE) * TILE
        if len(characters) > symbols:
            left_over = " ".join(repr(character) for character in characters[symbols:][:12])
            raise QaplaError(
                f"The text has {len(characters)} different characters and the recipe has room for "
                f"{symbols}. No room for: {left_over}.\n"
                "Raise the recipe's `symbols`, or fold rare characters into one (--fold-rare)."
            )
        if len(corpus.train) <= self.context:
            raise QaplaError(
                f"The training text has {len(corpus.train)} characters, and one window of this "
                f"recipe needs {self.context + 1}. Bring more text, or shorten `context`."
            )
        return self.replace(symbols=symbols, headwords=self.headwords if corpus.extra else 0.0)

    @property
    def vocabulary(self) -> int:
        """`symbols`, for code that cannot go on until it is known."""
        if self.symbols is None:
            raise QaplaError("The recipe's `symbols` is not set: call recipe.for_corpus(corpus).")
        return self.symbols

    @property
    def head_size(self) -> int:
        return self.width // self.heads

    @property
    def warmup_millionths(self) -> int:
        return round(self.warmup * 1_000_000)

    @property
    def warmup_steps(self) -> int:
        return self.steps * self.warmup_millionths // 1_000_000

    @property
    def evaluation_steps(self) -> tuple[int, ...]:
        every = math.ceil(self.steps / self.evaluations)
        return (*range(every, self.steps, every), self.steps)

    @property
    def sha256(self) -> str:
        """Identifies all that is fixed when the firmware is compiled.

        Fields at their defaults are left out, so that a new field changes no stored hash.
        """
        changed = self.to_dict().items() - Recipe().to_dict().items()
        fixed = {key: value for key, value in changed if key not in ("name", *RUN_SETTINGS)}
        return hashlib.sha256(json.dumps(fixed, sort_keys=True).encode()).hexdigest()


def _checked(key: str, kind: Any, value: Any) -> Any:
    def refusal(wanted: str) -> QaplaError:
        return QaplaError(f"The recipe's `{key}` is {value!r}, but must be {wanted}.")

    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            raise refusal(" or ".join(f'"{choice}"' for choice in get_args(kind)))
        return value
    if kind is bool:
        if not isinstance(value, bool):
            raise refusal("true or false")
        return value
    if kind is str:
        if not (isinstance(value, str) and 0 < len(value) <= 64 and value.isprintable()):
            raise refusal("one line of at most 64 characters")
        return value
    if value is None and type(None) in get_args(kind):
        return None
    low, high = _RANGES[key]
    whole = kind is not float
    number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
    if not (number and low <= value <= high):
        span = f"from {low:,} to {high:,}" if whole else f"from {low:g} to {high:g}"
        raise refusal(f"a whole number {span}" if whole else f"a number {span}")
    if key in _IN_TILES and value % TILE:
        raise refusal(f"a multiple of {TILE}, such as {math.ceil(value / TILE) * TILE}")
    return value if whole else float(value)
