"""Sharing lines between the training, validation and test splits."""

import hashlib
import re
from collections.abc import Iterable
from typing import NamedTuple

from qapla.errors import QaplaError

MIN_LINES = 10
LONG_LINE = 1000
_SHORTEST_CUT = 80
_LONGEST_PIECE = 250
_FAIR_SHARE = (0.05, 0.2)
# After . ! ? or their Arabic and Indic kin and a space; after the CJK ones, which take none.
_SENTENCE_END = re.compile(r"(?<=[.!?\u061f\u06d4\u0964]) |(?<=[\u3002\uff01\uff1f])")
_WORD = re.compile(r"[\w']+")


class Splits(NamedTuple):
    train: str
    validation: str
    test: str


def line_hash(line: str) -> bytes:
    return hashlib.sha256(line.encode()).digest()


def without_punctuation(line: str) -> str:
    """What two lines share when they differ only in punctuation. The apostrophe is a letter."""
    return " ".join(_WORD.findall(line)) or line


def join_lines(lines: Iterable[str]) -> str:
    """In order of hash: any meaningful order would let a line give away the next."""
    return "".join(f"{line}\n" for line in sorted(lines, key=line_hash))


def sentences(passage: str) -> list[str]:
    return [piece.strip() for piece in _SENTENCE_END.split(passage) if piece.strip()]


def cut_long_lines(lines: list[str]) -> tuple[list[str], int]:
    """Cut lines too long to share out fairly into sentences. Also returns how many were cut."""
    limit = min(LONG_LINE, max(_SHORTEST_CUT, sum(map(len, lines)) // 20))
    width = min(limit, _LONGEST_PIECE)
    pieces = []
    for line in lines:
        if len(line) <= limit:
            pieces.append(line)
        else:
            pieces += [piece for sentence in sentences(line) for piece in _wrap(sentence, width)]
    return pieces, sum(len(line) > limit for line in lines)


def _wrap(sentence: str, width: int) -> list[str]:
    """At the last space that fits; in a script without spaces, at the width."""
    pieces = re.findall(rf"\S.{{0,{width - 1}}}(?= |$)|\S.{{{width - 1}}}", sentence)
    return [piece.strip() for piece in pieces]


def split_lines(lines: Iterable[str]) -> Splits:
    """About 80, 10 and 10%: the first byte of a line's SHA-256, modulo 10, is 0 for test and 1
    for validation. Lines that differ only in punctuation stay together; exact repeats count once.
    """
    alike: dict[str, list[str]] = {}
    for line in sorted(set(lines), key=line_hash):
        alike.setdefault(without_punctuation(line), []).append(line)
    groups = list(alike.values())
    if len(groups) < MIN_LINES:
        raise QaplaError(
            f"The text is too short to split into training, validation and test parts: it needs "
            f"{MIN_LINES} different lines or sentences and has {len(groups)}.\n"
            "Give more text; a few thousand characters is a useful least."
        )
    buckets = [min(line_hash(group[0])[0] % 10, 2) for group in groups]
    sizes = [sum(len(line) + 1 for line in group) for group in groups]
    if not _is_fair(buckets, sizes):
        buckets = _buckets_by_size(sizes)
    parts: list[list[str]] = [[], [], []]
    for group, bucket in zip(groups, buckets, strict=True):
        parts[bucket] += group
    test, validation, train = map(join_lines, parts)
    return Splits(train, validation, test)


def _is_fair(buckets: list[int], sizes: list[int]) -> bool:
    least, most = (share * sum(sizes) for share in _FAIR_SHARE)
    return all(
        least <= sum(size for size, b in zip(sizes, buckets, strict=True) if b == held_out) <= most
        for held_out in (0, 1)
    )


def _buckets_by_size(sizes: list[int]) -> list[int]:
    """With few lines chance can starve a split. Fill test, then validation, to a tenth each."""
    tenth = sum(sizes) / 10
    buckets = [2] * len(sizes)
    for held_out in (0, 1):
        filled = 0
        for index, size in enumerate(sizes):
            if buckets[index] == 2 and filled + size / 2 <= tenth:
                buckets[index] = held_out
                filled += size
    return buckets
