"""Whether a word is Klingon, and what it means, by the yajwiz morphological analyser."""

import re
from functools import cache
from typing import Any, NamedTuple

_CONSONANT = r"(?:tlh|ch|gh|ng|[bDHjlmnpqQrStvwy'])"
_SYLLABLES = re.compile(rf"(?:{_CONSONANT}[aeIou](?:w'|y'|rgh|{_CONSONANT})?)+")


class Gloss(NamedTuple):
    """The simplest reading of a word, chosen without regard to its sentence."""

    morphemes: tuple[str, ...]
    meanings: tuple[str, ...]


def has_valid_syllables(word: str) -> bool:
    """Each is a consonant, a vowel and perhaps an ending: a consonant, w', y' or rgh."""
    return bool(_SYLLABLES.fullmatch(word))


def syllable_count(word: str) -> int:
    return sum(map(word.count, "aeIou"))


def parses(word: str) -> bool:
    """Whether it is a dictionary word with known affixes in their proper order."""
    return bool(_analyses(word))


def gloss(word: str) -> Gloss | None:
    analyses = _analyses(word)
    if not analyses:
        return None

    def meaning(part: str) -> str:
        entry = _analyser().data["qawHaq"].get(part)
        return _plain(entry["definition"]["en"]) if entry else "?"

    def oddness(analysis: dict[str, Any]) -> tuple[bool, int, bool]:
        names_a_letter = meaning(analysis["BOQWIZ_ID"]).startswith(("the consonant", "the vowel"))
        return "UNGRAMMATICAL" in analysis, len(analysis["PARTS"]), names_a_letter

    parts = _with_rovers(word, min(analyses, key=oddness)["PARTS"])
    return Gloss(tuple(map(_spelling, parts)), tuple(map(meaning, parts)))


def _with_rovers(word: str, parts: list[str]) -> list[str]:
    """The analyser leaves out a -be' or -qu' that follows another suffix."""
    whole = []
    waiting = list(parts)
    while word:
        is_next = waiting and word.startswith(_spelling(waiting[0]).strip("-"))
        whole.append(waiting.pop(0) if is_next else f"-{word[:3]}:v")
        word = word[len(_spelling(whole[-1]).strip("-")) :]
    return whole


def _spelling(part: str) -> str:
    return part.partition(":")[0]


@cache
def _analyses(word: str) -> list[dict[str, Any]]:
    return list(_analyser().analyze(word))


@cache
def _analyser() -> Any:
    """Slow to import, and of no use for other languages."""
    from unittest import mock

    # yajwiz imports re.T and never uses it. Python 3.13 removed that name.
    with mock.patch.object(re, "T", re.NOFLAG, create=True):
        from yajwiz import analyzer
    return analyzer


def _plain(definition: str) -> str:
    """Without the dictionary's {word:tags} markup."""
    return re.sub(r"\{([^:{}]*)[^{}]*\}", r"\1", definition)
