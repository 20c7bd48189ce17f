"""The one way in for a user's text: corpora, scored files and prompts."""

import re
from pathlib import Path
from typing import NamedTuple

from qapla.corpus.alphabet import Alphabet
from qapla.corpus.decoding import MAX_TEXT_BYTES, decode, read_bytes, too_large
from qapla.corpus.normalise import normalise, normalise_prompt
from qapla.errors import QaplaError


class CleanText(NamedTuple):
    """Non-empty lines that each end in a newline, and what was changed to get them."""

    text: str
    notes: tuple[str, ...]


def read_clean_text(
    path: str | Path, *, encoding: str | None = None, alphabet: Alphabet | None = None
) -> CleanText:
    """A file's normalised text; with `alphabet`, in that alphabet alone, ready to be scored."""
    source = str(path)
    decoded, decoding_notes = decode(read_bytes(Path(path).expanduser()), source, encoding)
    text, notes = clean_text(decoded, source)
    if alphabet is not None:
        folded = alphabet.fold(text, source)
        notes += _fold_notes(text, folded)
        text = folded
    return CleanText(text, (*decoding_notes, *notes))


def read_text(path: str | Path, encoding: str | None = None) -> str:
    """A file's normalised text alone."""
    return read_clean_text(path, encoding=encoding).text


def clean_text(text: str, source: str = "The text") -> CleanText:
    """Normalise a string as `read_text` does a file."""
    text, notes = normalise(text)
    if not text:
        raise QaplaError(f"{source} is empty, or holds only white space. Give a file with text.")
    size = len(text.encode()) - 1  # The final newline may be ours.
    if size > MAX_TEXT_BYTES:
        raise too_large(source, f"{size:,} bytes")
    return CleanText(text, tuple(notes))


def read_prompt(prompt: str, alphabet: Alphabet) -> str:
    """A prompt, normalised like a file and in `alphabet` alone. It may be empty."""
    # Python passes on a byte of the command line that it cannot decode as half a surrogate pair.
    if stray := re.search("[\udc80-\udcff]", prompt):
        raise QaplaError(
            f"The prompt is not valid UTF-8: byte 0x{ord(stray[0]) & 0xFF:02X} at position "
            f"{stray.start()}.\nSet the terminal or the script to UTF-8."
        )
    return alphabet.fold(normalise_prompt(prompt)[0], "The prompt")


def prompt_notes(prompt: str, alphabet: Alphabet) -> tuple[str, ...]:
    """What `read_prompt` changes."""
    text, notes = normalise_prompt(prompt)
    return (*notes, *_fold_notes(text, read_prompt(prompt, alphabet)))


def _fold_notes(text: str, folded: str) -> tuple[str, ...]:
    count = 0 if text == folded else sum(a != b for a, b in zip(text, folded, strict=True))
    note = f"characters outside the alphabet read as its fold symbol: {count:,}"
    return (note,) if count else ()
