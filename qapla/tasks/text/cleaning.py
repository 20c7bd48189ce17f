"""The one way in for a user's text: corpora, scored files and prompts."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import regex

from qapla.decoding import check_size, decode_file, normalise_characters, normalise_layout
from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import Alphabet, name_characters
from qapla.tasks.text.books import book_notes, unwrap_book

_LINES_NAMED = 20
# Unicode has no property for looking like an apostrophe, but its names tell.
_NAME = re.compile(
    r"APOSTROPHE|(MODIFIER LETTER|NKO \w+ TONE|ARMENIAN|FULLWIDTH) APOSTROPHE|GREEK (KORONIS|PSILI)"
    r"|MODIFIER LETTER ((TURNED|REVERSED) COMMA|PRIME|VERTICAL LINE)|LATIN SMALL LETTER SALTILLO"
    r"|(ARMENIAN )?MODIFIER LETTER (LEFT|RIGHT) HALF RING|HEBREW PUNCTUATION GERESH"
)


class CleanText(NamedTuple):
    """Normalised text, and what was changed to get it."""

    text: str
    notes: tuple[str, ...]


class ScoredText(NamedTuple):
    text: str
    notes: tuple[str, ...]
    skipped: int  # characters left out, because the alphabet lacks them


def read_clean_text(
    path: str | Path, *, encoding: str | None = None, is_stream: bool = False, unwrap: bool = False
) -> CleanText:
    """A file's normalised text, to be learned."""
    decoded, decoding_notes = decode_file(Path(path).expanduser(), encoding)
    text, notes = clean_text(decoded, str(path), is_stream=is_stream, unwrap=unwrap)
    return CleanText(text, (*decoding_notes, *notes))


def clean_text(
    text: str, source: str = "The text", *, is_stream: bool = False, unwrap: bool = False
) -> CleanText:
    """A stream keeps its layout. Other text becomes non-empty lines that end in a newline."""
    notes: list[str] = []
    text = normalise_characters(text, notes)
    if unwrap:
        text = unwrap_book(text, notes)
    else:
        notes += book_notes(text, is_stream=is_stream)
    return CleanText(_laid_out(text, source, is_stream, notes), tuple(notes))


def read_scored_text(
    path: str | Path, alphabet: Alphabet, *, encoding: str | None = None, is_stream: bool = False
) -> ScoredText:
    """A file's normalised text in `alphabet` alone. A few other characters are left out."""
    decoded, notes = decode_file(Path(path).expanduser(), encoding)
    text = _laid_out(normalise_characters(decoded, notes), str(path), is_stream, notes)
    text = _respell(text, alphabet, notes)
    unknown = sorted(set(text).difference(alphabet.characters), key=text.index)
    if not unknown:
        return ScoredText(text, tuple(notes), 0)
    kept = text.translate(dict.fromkeys(map(ord, unknown)))
    skipped = len(text) - len(kept)
    where = f"{name_characters(unknown)}, on {_lines_with(set(unknown), decoded, alphabet)}"
    if skipped > 5 + len(text) // 10 or kept.isspace() or not kept:
        raise QaplaError(
            f"The model's alphabet lacks {skipped:,} of the {len(text):,} characters of {path}: "
            f"{where}.\nA score of the rest would say little. Train on a text that has them."
        )
    notes.append(f"left out {skipped:,} of {len(text):,} characters, not in the alphabet: {where}")
    return ScoredText(kept, tuple(notes), skipped)


def read_prompt(prompt: str, alphabet: Alphabet, *, is_stream: bool = False) -> CleanText:
    """A prompt, normalised like a file and in `alphabet` alone. It may be empty."""
    # Python passes on a byte of the command line that it cannot decode as half a surrogate pair.
    if stray := re.search("[\udc80-\udcff]", prompt):
        raise QaplaError(
            f"The prompt is not valid UTF-8: byte 0x{ord(stray[0]) & 0xFF:02X} at position "
            f"{stray.start()}.\nSet the terminal or the script to UTF-8."
        )
    notes: list[str] = []
    prompt = normalise_characters(prompt, notes)
    prompt = prompt if is_stream else normalise_layout(prompt, notes)
    return CleanText(alphabet.fold(_respell(prompt, alphabet, notes), "The prompt"), tuple(notes))


def _laid_out(text: str, source: str, is_stream: bool, notes: list[str]) -> str:
    if not is_stream:
        if not text.endswith("\n"):
            text += "\n"
            notes.append("added the final newline")
        text = normalise_layout(text, notes)
    if not text or text.isspace():
        raise QaplaError(f"{source} is empty, or holds only white space. Give a file with text.")
    check_size(len(text.removesuffix("\n").encode()), source)  # The final newline may be ours.
    return text


def _respell(text: str, alphabet: Alphabet, notes: list[str]) -> str:
    """Characters that `alphabet` lacks become the like ones that it has, or its fold symbol."""
    text = respell_apostrophes(text, alphabet.characters, notes)
    for space in "\t\N{NARROW NO-BREAK SPACE}":
        if space in text and space not in alphabet and " " in alphabet:
            notes.append(f"{name_characters(space)} read as a space: {text.count(space):,}")
            text = text.replace(space, " ")
    if alphabet.fold_symbol is None:
        return text
    if count := sum(character not in alphabet for character in text):
        notes.append(f"characters outside the alphabet read as its fold symbol: {count:,}")
    return alphabet.fold(text)


def _lines_with(characters: set[str], saved: str, alphabet: Alphabet) -> str:
    """Numbered as an editor does, for which a form feed or a Unicode separator ends no line."""
    text = normalise_characters(re.sub("[\v\f\x85\u2028\u2029]", " ", saved), [])
    lines = _respell(text, alphabet, []).split("\n")
    numbers = [str(n) for n, line in enumerate(lines, 1) if not characters.isdisjoint(line)]
    more = f" and {len(numbers) - _LINES_NAMED:,} more" if numbers[_LINES_NAMED:] else ""
    return f"{'line' if len(numbers) == 1 else 'lines'} {', '.join(numbers[:_LINES_NAMED])}{more}"


def apostrophes(characters: Iterable[str]) -> list[str]:
    """The different ones among `characters`, with ' first if it is there."""
    return sorted(c for c in set(characters) if _NAME.fullmatch(unicodedata.name(c, "")))


def unify_apostrophes(text: str, notes: list[str]) -> str:
    """' becomes the text's own letter if the same words are spelt with both.

    Otherwise they may well be two letters, or a letter and a quotation mark, and both stay.
    """
    found = apostrophes(text)
    if len(found) == 2 and found[0] == "'" and _spell_the_same_words(text, found[1]):
        notes.append(_note("'", found[1], text))
        return text.replace("'", found[1])
    if len(found) > 1:
        notes.append(
            f"kept as different symbols: {name_characters(found)}. If they are one letter, "
            "replace the others in the file"
        )
    return text


def respell_apostrophes(text: str, known: Iterable[str], notes: list[str]) -> str:
    """For a model that knows one apostrophe: ' becomes its letter, or any letter its '."""
    targets = apostrophes(known)
    if len(targets) != 1:
        return text
    (target,) = targets
    for found in apostrophes(text):
        if found != target and "'" in (found, target):
            notes.append(_note(found, target, text))
            text = text.replace(found, target)
    return text


def _spell_the_same_words(text: str, letter: str) -> bool:
    """Whether most words with the rarer of ' and `letter` are also found with the other."""
    counts = Counter(word[0].lower() for word in regex.finditer(rf"[\w'{letter}]+", text))
    rarer, other = sorted(("'", letter), key=text.count)
    words = [word for word in counts if rarer in word]
    shared = [word for word in words if word.replace(rarer, other) in counts]
    return 2 * sum(counts[word] for word in shared) > sum(counts[word] for word in words)


def _note(old: str, new: str, text: str) -> str:
    return f"{name_characters(old)} read as {name_characters(new)}: {text.count(old):,}"
