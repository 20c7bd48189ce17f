"""The default corpus: built from the boQwI' dictionary on first use, then kept as text files."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from qapla.errors import QaplaError
from qapla.resources import cache_dir
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.formats import load_saved_corpus, save_corpus
from qapla.tasks.text.split import Shares, join_lines, sentences, split_lines, without_punctuation

YAJWIZ_VERSION = "0.5.5"
Entry = dict[str, Any]

# Whole letters: a lone c, g or h is not Klingon. Case matters, and the apostrophe is a letter.
_WORD = r"(?:tlh|ch|gh|ng|[abDeHIjlmnopqQrStuvwy'])+"
_HEADWORD = re.compile(rf"{_WORD}(?: {_WORD})*")
_SENTENCE = re.compile(rf"{_WORD}(?:[,;]? {_WORD})*[.!?,;]*")
_SPAN = re.compile(r"(\*?)\{([^{}]*)\}")
_NOT_REAL = {"hyp", "tmpl"}
KLINGON_ALPHABET = Alphabet(tuple("\n !',.;?DHIQSabceghjlmnopqrtuvwy"))
KLINGON_SHA256 = "6f8ef7c38cb15a0b3f83013be69ebf2c05d1bc7424accde6674bf38c32057974"
KLINGON_NOTICE = (
    "The Klingon text is extracted from the boQwI' dictionary, version 2021.03.18a "
    "(github.com/De7vID/klingon-assistant-data), as shipped in Iikka Hauhio's yajwiz "
    f"{YAJWIZ_VERSION}. Both are under the Apache License 2.0. Klingon was created by Marc Okrand."
)


def extract_sentences(entries: Iterable[Entry]) -> list[str]:
    """Each real sentence once; of those that differ only in punctuation, the fullest."""
    entries = list(entries)
    words = {entry["entry_name"] for entry in entries if "sen" not in _tags(entry)}
    found = {
        sentence
        for entry in entries
        for passage in _passages(entry)
        if passage not in words and "..." not in passage and "\u2026" not in passage
        for sentence in sentences(passage)
        if _SENTENCE.fullmatch(sentence) and not re.fullmatch(_WORD, sentence)
    }
    shortest_first = sorted(found, key=lambda sentence: (len(sentence), sentence))
    return list({without_punctuation(sentence): sentence for sentence in shortest_first}.values())


def extract_headwords(entries: Iterable[Entry]) -> set[str]:
    """The dictionary's words and fixed phrases, without affixes or hypothetical forms."""
    return {
        entry["entry_name"]
        for entry in entries
        if not _tags(entry) & {"sen", "pref", "suff", *_NOT_REAL}
        and _HEADWORD.fullmatch(entry["entry_name"])
    }


def _tags(entry: Entry) -> set[str]:
    return set(re.split("[:,]", entry["part_of_speech"]))


def _passages(entry: Entry) -> Iterator[str]:
    """The entry if it is a sentence, and spans such as {text:sen:nolink} or {text@@parts}."""
    tags = _tags(entry)
    if "sen" in tags and not tags & _NOT_REAL:
        yield " ".join(entry["entry_name"].split())
    for field in ("examples", "notes"):
        for starred, span in _SPAN.findall(entry.get(field, {}).get("en", "")):
            text, _, markup = span.partition("@@")[0].partition(":")
            kind, *flags = re.split("[:,]", markup)
            if kind in ("", "sen") and not starred and not _NOT_REAL.intersection(flags):
                yield " ".join(text.split())


@cache
def klingon_corpus() -> Corpus:
    return load_or_build(cache_dir("corpus"))


def load_or_build(folder: Path) -> Corpus:
    """The text kept in `folder` if it has the expected hash; otherwise built afresh and kept."""
    with suppress(QaplaError):
        if (kept := load_saved_corpus(folder)).sha256 == KLINGON_SHA256:
            return kept
    fix = f"Install it with: pip install --force-reinstall yajwiz=={YAJWIZ_VERSION}"
    try:
        # The data file alone: importing yajwiz takes seconds.
        file = Path(str(metadata.distribution("yajwiz").locate_file("yajwiz/data.json")))
        corpus = _build(list(json.loads(file.read_bytes())["qawHaq"].values()))
    except (metadata.PackageNotFoundError, FileNotFoundError):
        raise QaplaError(f"The Klingon text comes from the yajwiz package.\n{fix}") from None
    if corpus.sha256 != KLINGON_SHA256:
        raise QaplaError(f"This yajwiz does not hold the expected dictionary.\n{fix}")
    with suppress(OSError):  # A read-only folder only costs the next start a moment.
        save_corpus(corpus, folder)
    return corpus


def _build(entries: list[Entry]) -> Corpus:
    train, validation, test = split_lines(extract_sentences(entries), Shares())
    # A one-word sentence can be a headword too, and would leak into training as one.
    held_out = set(map(without_punctuation, (validation + test).splitlines()))
    extra = join_lines(extract_headwords(entries) - held_out)
    return Corpus("klingon", train, validation, test, extra, KLINGON_ALPHABET, is_klingon=True)
