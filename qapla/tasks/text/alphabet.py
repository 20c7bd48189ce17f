"""The characters that a model knows, and their symbol numbers."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from qapla.errors import QaplaError

MAX_SYMBOLS = 1024
FOLD_CHARACTER = "\N{REPLACEMENT CHARACTER}"
RARE_BELOW = 5
_NAMED = 5  # characters, in one message


@dataclass(frozen=True)
class Alphabet:
    """Symbol i is `characters[i]`. Symbol 0 is the newline; the rest need not be sorted.

    An alphabet that holds FOLD_CHARACTER reads every character it lacks as that one.
    """

    characters: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.characters[:1] != ("\n",):
            raise QaplaError("An alphabet must start with the newline.")
        distinct = {character for character in self.characters if len(character) == 1}
        if len(distinct) != len(self) or len(self) > MAX_SYMBOLS:
            raise QaplaError(f"An alphabet is at most {MAX_SYMBOLS:,} different single characters.")

    def __len__(self) -> int:
        return len(self.characters)

    def __contains__(self, character: object) -> bool:
        return character in self._symbols

    @cached_property
    def _symbols(self) -> dict[str, int]:
        return {character: symbol for symbol, character in enumerate(self.characters)}

    @property
    def fold_symbol(self) -> int | None:
        """The symbol that stands for all rare characters, if there is one."""
        return self._symbols.get(FOLD_CHARACTER)

    def fold(self, text: str, source: str = "The text") -> str:
        """`text` in this alphabet alone. With no fold symbol, other characters are refused."""
        unknown = set(text).difference(self.characters)
        if not unknown:
            return text
        if self.fold_symbol is None:
            in_order = sorted(unknown, key=text.index)
            known = "".join(self.characters[1:])
            raise QaplaError(
                f"{source} has {name_characters(in_order)}, which the model's alphabet lacks.\n"
                f"The alphabet is {known[:120]!r}{' and more' if known[120:] else ''}.\n"
                "Use only those characters, or train on a text that has the others."
            )
        return text.translate(dict.fromkeys(map(ord, unknown), FOLD_CHARACTER))

    def encode(self, text: str) -> NDArray[np.uint16]:
        """The symbol of each character."""
        symbols = map(self._symbols.__getitem__, self.fold(text))
        return np.fromiter(symbols, np.uint16, len(text))

    def decode(self, symbols: Iterable[int | np.integer]) -> str:
        """The character of each symbol; FOLD_CHARACTER for a spare one past the alphabet's end."""
        size = len(self)
        return "".join(self.characters[s] if 0 <= s < size else FOLD_CHARACTER for s in symbols)


def find_alphabet(
    text: str, *, fold_rare: bool = False, capacity: int = MAX_SYMBOLS, base: Alphabet | None = None
) -> Alphabet:
    """The alphabet of `text`, in code point order after the symbols of `base`, which keep theirs.

    `fold_rare` leaves out characters seen fewer than RARE_BELOW times, and then the rarest of
    the others until the alphabet fits `capacity`.
    """
    known = base.characters if base else ("\n",)
    capacity = min(capacity, MAX_SYMBOLS)
    room = capacity - len(known)
    counts = Counter(text)
    new = sorted(counts.keys() - set(known), key=lambda character: (-counts[character], character))
    common = [c for c in new if counts[c] >= RARE_BELOW and c != FOLD_CHARACTER]
    if fold_rare and FOLD_CHARACTER in known:
        new = common[: max(room, 0)]
    elif fold_rare and room > 0:
        new = [*common[: room - 1], FOLD_CHARACTER]
    if len(new) > room:
        fix = (
            "There is no spare symbol to fold them into: remove them from the text"
            if fold_rare
            else "Pass --fold-rare to fold the rarest into one symbol, or remove them from the text"
        )
        larger = ", or raise the recipe's `symbols`" if capacity < MAX_SYMBOLS else ""
        if base and larger:  # a board's model cannot grow in place
            can_fold = room > 0 or FOLD_CHARACTER in known
            fix = fix if can_fold or fold_rare else "Remove them from the text"
            larger = (
                ", or pull the run and grow its model with `qapla train --init RUN --corpus FILE`"
            )
        missing = new[max(room, 0) :]
        raise QaplaError(
            f"The alphabet would need {len(counts.keys() | set(known)):,} symbols, and there is "
            f"room for {capacity:,}.\nThese do not fit: {name_characters(missing)}.\n"
            f"{fix}{larger}."
        )
    return Alphabet((*known, *sorted(new)))


def name_characters(characters: Sequence[str]) -> str:
    """Characters as a message shows them: `'ŋ' (U+014B LATIN SMALL LETTER ENG) and 3 more`."""
    names = []
    for character in characters[:_NAMED]:
        formal = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
        names.append(f"{character!r} ({formal})")
    more = len(characters) - _NAMED
    return ", ".join(names) + (f" and {more:,} more" if more > 0 else "")
