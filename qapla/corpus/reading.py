"""The one way in for a user's text: corpora, scored files and prompts."""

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
        if folded != text:
            count = sum(a != b for a, b in zip(text, folded, strict=True))
            notes += (f"characters outside the alphabet read as its fold symbol: {count:,}",)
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
    return alphabet.fold(normalise_prompt(prompt), "The prompt")
