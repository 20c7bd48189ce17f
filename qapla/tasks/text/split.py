"""Cutting a text into sentences and lines, and sharing those out among its parts."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from qapla.errors import QaplaError

LONG_LINE = 1000
_SHORTEST_CUT = 80
_LONGEST_PIECE = 250

# A character of a script that puts no spaces between words.
UNSPACED = r"[\p{Line_Break=ID}\p{Line_Break=CJ}\p{Line_Break=SA}]"
# Unicode counts the stops of Tibetan, Thai and Hebrew only as terminal punctuation. Greek's
# question mark normalises to a semicolon. The stops of Armenian, Ethiopic and the scripts that use
# the danda are often typed as a colon, two colons or word spaces, and a bar.
_STOP = (
    r"(?:[\p{Sentence_Terminal}[\p{Terminal_Punctuation}&&[\p{Tibetan}\p{Thai}\p{Hebrew}]]]"
    r"|;(?<=\p{Greek}.)|:(?<=\p{Armenian}.)|[:\u1361]{2}(?<=\p{Ethiopic} ?..)"
    r"|\|{1,2}(?<=[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}] ?\|+))"
)
_CLOSER = r"""(?:[\p{Pe}\p{Pf}\p{Pi}"']| »(?!\S))"""
_ENDING = regex.compile(
    rf"(?P<stops>{_STOP}(?: ?{_STOP}){{0,50}})(?P<closers>{_CLOSER}{{0,9}})", regex.V1
)
# A dot also stands within numbers and abbreviations, so it needs a space after, or Chinese or
# Japanese. Other ASCII stops also stand within addresses and code.
_NO_END = regex.compile(
    r"(?<=\p{Sentence_Break=ATerm})(?! |$|(?=[\p{L}\p{Ps}])\p{East_Asian_Width=Wide})"
    r"|(?<=\p{ASCII})(?! |$|(?=[\p{L}\p{Ps}])\P{ASCII})"
)
_CONTINUES = regex.compile(r" ?[\p{Lowercase}\p{Sentence_Break=SContinue}]")
# The apostrophe is a letter, and a sign or a decimal point is a part of its number.
_PUNCTUATION = regex.compile(r"(?: |[\p{P}--['_]](?!\d))+", regex.V1)
_NEEDLESS_SPACE = regex.compile(rf" (?={UNSPACED})(?<={UNSPACED}.)")
MIN_LINES = 10
_TENTH = Fraction(1, 10)
_TEST, _VALIDATION, _TRAIN = range(3)


def sentences(passage: str) -> list[str]:
    """The sentences of one line, each with its stop and its closing quotation marks."""
    edges = [0, *_sentence_ends(passage)]
    pieces = (passage[start:end] for start, end in zip(edges, [*edges[1:], None], strict=True))
    return [sentence for piece in pieces if (sentence := piece.strip(" "))]


def _sentence_ends(passage: str) -> Iterator[int]:
    quotes = counted = 0
    for ending in _ENDING.finditer(passage):
        end = ending.end()
        quotes, counted = quotes + passage.count('"', counted, end), end
        is_open = ending[0][-1] == '"' and quotes % 2 == 1
        if is_open and passage[end : end + 1] not in ("", " "):
            end -= 1  # That mark opens the next sentence.
        elif ending["closers"] and _CONTINUES.match(passage, end):
            continue  # "Stop!" she said.
        if not _NO_END.match(ending["stops"][-1] + passage[end : end + 1], 1):
            yield end


def ends_sentence(line: str) -> bool:
    return any(ending.end() == len(line) for ending in _ENDING.finditer(line))


def without_punctuation(line: str) -> str:
    """What two lines share when they differ only in punctuation."""
    words = _PUNCTUATION.sub(" ", line).strip(" ")
    return (words if words.isascii() else _NEEDLESS_SPACE.sub("", words)) or line


def cut_long_lines(lines: list[str]) -> tuple[list[str], int]:
    """Cut lines too long to share out fairly into sentences. Also returns how many were cut."""
    limit = min(LONG_LINE, max(_SHORTEST_CUT, sum(map(len, lines)) // 20))
    width = min(limit, _LONGEST_PIECE)
    # At the last space that fits; with none, at the width, but not between a letter and its marks.
    fitting = rf"[^ ].{{0,{width - 1}}}"
    piece = regex.compile(rf"{fitting}(?= |$)|{fitting}(?!\p{{M}})|{fitting}")
    pieces = []
    for line in lines:
        if len(line) <= limit:
            pieces.append(line)
        else:
            pieces += [p.strip(" ") for whole in sentences(line) for p in piece.findall(whole)]
    return pieces, sum(len(line) > limit for line in lines)


class Parts(NamedTuple):
    train: str
    validation: str
    test: str


class Shares(NamedTuple):
    """The fractions of a text that are held out. The rest is for training."""

    validation: Fraction = _TENTH
    test: Fraction = _TENTH


def read_shares(shares: str | Sequence[float] | None) -> Shares:
    """From "90/10", "80/10/10" or (0.9, 0.1): training, validation and, if any, test."""
    if shares is None:
        return Shares()
    text = "/".join(map(str, shares)) if isinstance(shares, list | tuple) else str(shares)
    words = re.split(r"\s*[/,:]\s*|\s+", text.replace("%", "").strip())
    are_numbers = all(re.fullmatch(r"\d{1,3}(\.\d{0,20})?|\.\d{1,20}", word) for word in words)
    numbers = [Fraction(word) for word in words] if are_numbers else []
    if len(numbers) not in (2, 3) or sum(numbers) not in (1, 100) or not numbers[0]:
        raise QaplaError(
            f"--shares is {shares!r}, but must be the percentages for training, validation and "
            "test, which add up to 100.\nWrite 80/10/10, or 90/10 for no test text."
        )
    validation, test = (*numbers[1:], Fraction(0))[:2]
    return Shares(validation / sum(numbers), test / sum(numbers))


def split_stream(text: str, shares: Shares) -> Parts:
    """Training, validation and test text in that order, cut at a character, rounding down."""
    first, second = (int(len(text) * (1 - held_out)) for held_out in (sum(shares), shares.test))
    return Parts(text[:first], text[first:second], text[second:])


def split_lines(lines: Sequence[str], shares: Shares) -> Parts:
    """Each line once, in order of hash. Lines that differ only in punctuation stay together.

    For tenths, the first byte of a line's SHA-256, modulo 10, is 0 for test and 1 for validation.
    """
    # In arrays: a Python object more for each of half a million short lines costs 50 MB.
    ordered = [lines[int(at)] for at in np.unique(_hashes(lines), return_index=True)[1]]
    firsts, groups = _group_alike(ordered)
    if len(firsts) < MIN_LINES and any(shares):
        cause = ".\nGive more text: at least a few thousand characters."
        if repeats := len(lines) - len(ordered):
            cause = (
                f", after {repeats:,} repeats were dropped.\n"
                "Keep the repeats, in their order, with --split stream, or give more varied text."
            )
        raise QaplaError(
            "The text is too short to split into training, validation and test parts: it needs "
            f"{MIN_LINES} different lines or sentences and has {len(firsts)}{cause}"
        )
    sizes = np.bincount(groups, np.fromiter(map(len, ordered), np.int64) + 1).astype(np.int64)
    digits = np.fromiter((_line_hash(ordered[first])[0] % 10 for first in firsts), np.int64)
    parts = _share_out(digits, sizes, {_TEST: shares.test, _VALIDATION: shares.validation})[groups]
    chosen = (itertools.compress(ordered, parts == part) for part in (_TRAIN, _VALIDATION, _TEST))
    return Parts(*("\n".join([*part, ""]) for part in chosen))


def join_lines(lines: Iterable[str]) -> str:
    """In order of hash: any meaningful order would let a line give away the next."""
    return "".join(f"{line}\n" for line in sorted(lines, key=_line_hash))


def _line_hash(line: str) -> bytes:
    return hashlib.sha256(line.encode()).digest()


def _hashes(lines: Iterable[str]) -> NDArray[np.bytes_]:
    return np.fromiter(map(_line_hash, lines), "S12")


def _group_alike(lines: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For lines that differ only in punctuation: each group's first line, and each line's group."""
    keys = _hashes(map(without_punctuation, lines))
    unique, firsts = np.unique(keys, return_index=True)
    first_of_line = firsts[np.searchsorted(unique, keys)]
    firsts.sort()
    return firsts, np.searchsorted(firsts, first_of_line)


def _share_out(
    digits: NDArray[np.int64], sizes: NDArray[np.int64], shares: dict[int, Fraction]
) -> NDArray[np.int64]:
    """The part of each group of lines."""
    wanted = {part: float(share * int(sizes.sum())) for part, share in shares.items() if share}
    parts = np.where(np.isin(digits, list(wanted)), digits, _TRAIN)
    if all(
        shares[part] == _TENTH and size / 2 <= sizes[parts == part].sum() <= size * 2
        for part, size in wanted.items()
    ):
        return parts
    # Other shares, or so few lines that chance starved a part: fill each, in order of hash.
    parts[:] = _TRAIN
    for part, room in wanted.items():
        filled = 0
        for group in np.flatnonzero(parts == _TRAIN):
            if filled + sizes[group] / 2 <= room:
                parts[group] = part
                filled += sizes[group]
    return parts
