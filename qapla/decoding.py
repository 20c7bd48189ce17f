"""From a user's file to its characters, whatever program saved or typed it."""

import math
import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

import chardet
import regex

from qapla.errors import QaplaError

_MIB = 1 << 20
MAX_TEXT_BYTES = 4 * _MIB
# UTF-16 with Windows line ends can take four times the bytes of the text that it holds.
MAX_FILE_BYTES = 4 * MAX_TEXT_BYTES

SAVE_AS_TEXT = "Save or export it as plain text (UTF-8) and try again."
_NAME_ENCODING = (
    "If it is text and not binary, save it as UTF-8, or name its encoding with --encoding, "
    "such as cp1252 or utf-16-le."
)
DOCUMENTS = {
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "a rich text (RTF) document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
# A run of control characters other than white space, or of halves of surrogate pairs.
NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]+")
_UNMARKED = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
_UNICODE = (*_UNMARKED, "utf-8-sig", "utf-16", "utf-32")
_BYTE_ORDER_MARKS = tuple("\ufeff".encode(name) for name in _UNMARKED)
# Not the joiners U+200C and U+200D: Persian and the scripts of India spell with them.
_INVISIBLE = r"[\p{Bidi_Control}\xad\u200b\u2060\ufeff]"
# Mongolian spells with U+202F, which joins a suffix to its word. A prompt may stop right after it.
_OTHER_SPACE = r"[^\P{Zs} \u202f]|\u202f(?!\p{sc=Mongolian}|(?<=\p{sc=Mongolian}.)(?![\s\S]))"

# Pattern, replacement, and the note that counts them. The browser's page runs the same patterns,
# so they keep to what JavaScript also reads.
_Rule = tuple[str, str, str]
CHARACTER_RULES: tuple[_Rule, ...] = (
    (r"\r\n|[\r\v\f\x85\u2028\u2029]", "\n", "line endings made newlines"),
    (r"\x1b\[[0-9;]*m", "", "terminal colour codes removed"),
    (NOT_TEXT.pattern.removesuffix("+"), "", "control characters removed"),
    (_INVISIBLE, "", "invisible characters removed"),
    (_OTHER_SPACE, " ", "non-breaking and other spaces made plain spaces"),
    # Not U+02BB or U+02BC: those are letters that an orthography chose.
    (r"[\u2018-\u201b]", "'", "curly apostrophes made straight"),
    (r"[\u201c-\u201f]", '"', "curly quotation marks made straight"),
    (r"\u2026", "...", "ellipses made three dots"),
)
LAYOUT_RULES: tuple[_Rule, ...] = (
    (r"\t", " ", "tabs made spaces"),
    (r" {2,}", " ", "runs of spaces made one space"),
    (r"(?<![^\n]) | (?=\n)", "", "leading and trailing spaces removed"),
    (r"(?<![^\n])\n", "", "blank lines removed"),
)


def read_bytes(path: Path) -> bytes:
    """The file's bytes. A huge file is refused unread, and an endless one after MAX_FILE_BYTES."""
    if path.is_dir():
        raise QaplaError(f"{path} is a folder. Name a text file.")
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise _too_large(str(path), f"{size / _MIB:,.1f} MiB")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise QaplaError(f"There is no file {path}. Check the name and the folder.") from None
    except OSError as error:
        raise QaplaError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise _too_large(str(path), f"over {MAX_FILE_BYTES // _MIB} MiB")
    for signature, kind in DOCUMENTS.items():
        if data.startswith(signature):
            raise QaplaError(f"{path} is {kind}, not plain text.\n{SAVE_AS_TEXT}")
    return data


def check_size(size: int, source: str) -> None:
    if size > MAX_TEXT_BYTES:
        raise _too_large(source, f"{size:,} bytes")


def _too_large(source: str, size: str) -> QaplaError:
    return QaplaError(
        f"{source} is too large: {size}, where the limit is {MAX_TEXT_BYTES // _MIB} MiB "
        f"({MAX_TEXT_BYTES:,} bytes) of text as UTF-8.\nUse a part of it."
    )


def decode_file(
    path: Path, encoding: str | None = None, fix: str = _NAME_ENCODING
) -> tuple[str, list[str]]:
    """The file's text, and notes on how it was read. A legacy encoding is never guessed."""
    data = read_bytes(path)
    # A byte-order mark is certain, so one --encoding can serve a mixed set of files.
    if is_marked := data.startswith(_BYTE_ORDER_MARKS):
        fix = "It has a byte-order mark, so it is damaged or cut short. Save it again as UTF-8."
    if is_marked or not encoding:
        # Without the zeros that a crash can leave at the end, which would pass for UTF-16.
        sample = data[: 4 * math.ceil(len(data.rstrip(b"\0")) / 4)]
        found = chardet.detect(sample, include_encodings=_UNICODE, no_match_encoding="utf-8")
        encoding = (found["encoding"] or "utf-8").upper()
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        at = error.start + len(data) - len(error.object)  # which may lack the byte-order mark
        line = len((data[:at].decode(encoding, "replace") + ".").splitlines())
        raise QaplaError(
            f"{path} is not valid {encoding} text: byte 0x{data[at]:02X} at position {at} "
            f"(line {line}).\n{fix}"
        ) from None
    except (LookupError, ValueError):
        raise QaplaError(
            f"{encoding!r} is not a text encoding.\n"
            "Give --encoding a name such as utf-8, utf-16, cp1252, latin-1 or mac-roman."
        ) from None
    without_colours = text.replace("\x1b[", "")
    if len(NOT_TEXT.findall(without_colours)) > 2 + len(text) / 50:
        raise QaplaError(f"{path} is full of control codes.\n{fix}")
    notes = [] if encoding.startswith("UTF-8") else [f"read as {encoding}"]
    return text, notes + ["removed the byte-order mark"] * is_marked


def normalise_characters(text: str, notes: list[str]) -> str:
    """The changes that leave the layout as it is. Each kind is added to `notes`."""
    text = _substitute(CHARACTER_RULES, text, notes)
    if not unicodedata.is_normalized("NFC", text):
        text = unicodedata.normalize("NFC", text)
        notes.append("composed letters with their accents (NFC)")
    return text


def normalise_layout(text: str, notes: list[str]) -> str:
    """Non-empty lines with single spaces. An unended last line keeps a final space."""
    return _substitute(LAYOUT_RULES, text, notes)


def _substitute(rules: tuple[_Rule, ...], text: str, notes: list[str]) -> str:
    for pattern, replacement, note in rules:
        text, count = regex.subn(pattern, replacement, text, flags=regex.V1)
        if count:
            notes.append(f"{note}: {count:,}")
    return text


def read_settings(path: Path, hint: str) -> dict[str, Any]:
    """The file's keys and values. `hint` says how to write them, for a file that is not TOML."""
    text, _ = decode_file(path, fix=SAVE_AS_TEXT)
    try:
        # As written if possible: normalising would change the file names in it.
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        try:
            settings = tomllib.loads(normalise_characters(text, []))
        except tomllib.TOMLDecodeError as error:
            if "\\" in text:
                hint += " Put a Windows path in 'single quotes'."
            raise QaplaError(f"{path} is not valid TOML: {error}.\n{hint}") from None
    if not settings:
        raise QaplaError(f"{path} is empty: it sets no key.\n{hint}")
    for key, value in settings.items():
        if isinstance(value, dict):
            raise QaplaError(
                f"{path} has a section {key!r}, but its keys belong at the top level.\n"
                f"Remove the heading [{key}]."
            )
    return settings
