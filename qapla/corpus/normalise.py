"""One spelling for text that looks the same, whatever program saved or typed it."""

import re
import unicodedata

from qapla.corpus.decoding import NOT_TEXT

_SPACES = r"\t\xa0\u1680\u2000-\u200a\u202f\u205f\u3000"
# Not the joiners U+200C and U+200D: Persian and the scripts of India spell with them.
_INVISIBLE = r"\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff"

# Pattern, replacement, and the note that counts them.
_Rule = tuple[str, str, str]
_CHARACTER_RULES: tuple[_Rule, ...] = (
    (r"\r\n|[\r\v\f\x85\u2028\u2029]", "\n", "line endings made newlines"),
    (r"\x1b\[[0-9;]*m", "", "terminal colour codes removed"),
    (NOT_TEXT.pattern, "", "control characters removed"),
    (f"[{_INVISIBLE}]", "", "invisible characters removed"),
    (f"[{_SPACES}]", " ", "tabs, non-breaking and other spaces made plain spaces"),
    # Not U+02BB or U+02BC: those are letters that an orthography chose.
    (r"[\u2018-\u201b]", "'", "curly apostrophes made straight"),
    (r"[\u201c-\u201f]", '"', "curly quotation marks made straight"),
    (r"\u2026", "...", "ellipses made three dots"),
    (r" {2,}", " ", "runs of spaces made one space"),
)
_LINE_RULES: tuple[_Rule, ...] = (
    (r"(?m)^ | (?=\n)", "", "leading and trailing spaces removed"),
    (r"(?m)^\n", "", "blank lines removed"),
)


def normalise(text: str) -> tuple[str, list[str]]:
    """`text` as non-empty lines that each end in a newline, and a note for each kind of change."""
    notes: list[str] = []
    text = normalise_characters(text, notes)
    if text and not text.endswith("\n"):
        text += "\n"
        notes.append("added the final newline")
    return _apply(_LINE_RULES, text, notes), notes


def normalise_prompt(prompt: str) -> tuple[str, list[str]]:
    """The same for a line that is to be continued: no final newline, and a last space stays."""
    notes: list[str] = []
    return _apply(_LINE_RULES, normalise_characters(prompt, notes), notes).removesuffix("\n"), notes


def normalise_characters(text: str, notes: list[str]) -> str:
    """The changes that leave every line in its place. Each kind is added to `notes`."""
    text = _apply(_CHARACTER_RULES, text, notes)
    if not unicodedata.is_normalized("NFC", text):
        text = unicodedata.normalize("NFC", text)
        notes.append("composed letters with their accents (NFC)")
    return text


def _apply(rules: tuple[_Rule, ...], text: str, notes: list[str]) -> str:
    for pattern, replacement, note in rules:
        text, count = re.subn(pattern, replacement, text)
        if count:
            notes.append(f"{note}: {count:,}")
    return text
