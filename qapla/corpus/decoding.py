"""From a file's bytes to a string: its size, its encoding, and whether it is text at all."""

import codecs
import re
from pathlib import Path

from qapla.errors import QaplaError

MIB = 1 << 20
MAX_TEXT_BYTES = 4 * MIB
# UTF-16 with Windows line ends can take four times the bytes of the text that it holds.
MAX_FILE_BYTES = 4 * MAX_TEXT_BYTES

# Control characters other than white space, and halves of surrogate pairs.
NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff]")
_BINARY_SHARE = 0.02
_BYTE_ORDER_MARKS = (  # UTF-32's first: it begins with UTF-16's.
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF8, "UTF-8"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
)
_SIGNATURES = {
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive or an office document",
    b"\xd0\xcf\x11\xe0": "an office document",
    b"{\\rtf": "a rich text (RTF) document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
}
_SAVE_AS_TEXT = "Save or export it as plain text (UTF-8) and try again."
_DAMAGED = (
    "Its byte-order mark rules out any other --encoding, so it is damaged or cut short there."
)
_NAME_ENCODING = (
    "Name its encoding, for example --encoding cp1252 (Windows, western Europe), cp1250, "
    "cp1251 or mac-roman, or save it as UTF-8."
)


def read_bytes(path: Path) -> bytes:
    """The file's bytes. A huge file is refused unread, and an endless one after MAX_FILE_BYTES."""
    if path.is_dir():
        raise QaplaError(f"{path} is a folder. Name one text file.")
    try:
        size = path.stat().st_size
        if size > MAX_FILE_BYTES:
            raise too_large(str(path), f"{size / MIB:,.1f} MiB")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except FileNotFoundError:
        raise QaplaError(f"There is no file {path}. Check the name and the folder.") from None
    except OSError as error:
        raise QaplaError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large(str(path), f"over {MAX_FILE_BYTES // MIB} MiB")
    return data


def too_large(source: str, size: str) -> QaplaError:
    return QaplaError(
        f"{source} is too large: {size}, where the limit is {MAX_TEXT_BYTES // MIB} MiB "
        f"({MAX_TEXT_BYTES:,} bytes) of text as UTF-8.\nUse a part of it."
    )


def decode(
    data: bytes, source: str, encoding: str | None = None, *, can_name_encoding: bool = True
) -> tuple[str, list[str]]:
    """The text in `data`, and notes on how it was read. A legacy encoding is never guessed."""
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise QaplaError(f"{source} is {kind}, not plain text.\n{_SAVE_AS_TEXT}")
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    # A byte-order mark is certain, so one --encoding can serve a mixed set of files.
    chosen = marked or encoding or _unmarked_wide_encoding(data) or "UTF-8"
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        if chosen == "UTF-8" and _is_binary(data.decode("ascii", "replace")):
            raise _binary(source, data, can_name_encoding) from None
        cure = _DAMAGED if marked else _NAME_ENCODING if can_name_encoding else _SAVE_AS_TEXT
        raise _undecodable(source, data, chosen, error.start, cure) from None
    except (LookupError, ValueError):
        raise QaplaError(
            f"{chosen!r} is not a text encoding.\n"
            "Give --encoding a name such as utf-8, utf-16, cp1252, latin-1 or mac-roman."
        ) from None
    if _is_binary(text):
        raise _binary(source, data, can_name_encoding)
    notes = [] if chosen == "UTF-8" else [f"read as {chosen}"]
    if marked:
        notes.append("removed the byte-order mark")
    return text.removeprefix("\ufeff"), notes


def _unmarked_wide_encoding(data: bytes) -> str | None:
    """UTF-16 and UTF-32 give themselves away: spaces and line ends hold zero bytes."""
    if b"\0" not in data:
        return None
    spaces = {}
    for encoding in ("UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE"):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if not _is_binary(text):
            spaces[encoding] = sum(map(text.count, " \r\n"))
    # A stray zero after a space in a UTF-8 file must not pass for UTF-16.
    plausible = [name for name, count in spaces.items() if count * 1000 >= len(data)]
    return max(plausible, key=spaces.__getitem__, default=None)


def _is_binary(text: str) -> bool:
    start = text[:65536]
    return "\0" in text or len(NOT_TEXT.findall(start)) > 2 + _BINARY_SHARE * len(start)


def _binary(source: str, data: bytes, can_name_encoding: bool) -> QaplaError:
    sign = f"a zero byte at position {data.find(0)}" if 0 in data else "many control codes"
    other = (
        " If it is text already, name its encoding with --encoding." if can_name_encoding else ""
    )
    return QaplaError(f"{source} looks like a binary file: it has {sign}.\n{_SAVE_AS_TEXT}{other}")


def _undecodable(source: str, data: bytes, encoding: str, at: int, cure: str) -> QaplaError:
    line = len((data[:at].decode(encoding) + ".").splitlines())
    return QaplaError(
        f"{source} is not valid {encoding}: byte 0x{data[at]:02X} at position {at} "
        f"(line {line}).\n{cure}"
    )
