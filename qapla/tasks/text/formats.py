"""A corpus as it is stored: in a run's folder, and on a board."""

import itertools
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qapla.engine.examples import IMAGE_START, text_hash
from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.tasks.text.alphabet import MAX_SYMBOLS, Alphabet
from qapla.tasks.text.corpus import IMAGE_COUNTS, IMAGE_MAGIC, PARTS, STREAM_FLAG, Corpus

FORMATS = (1, 2)
DESCRIPTION = "corpus.json"
_ALPHABET_START = IMAGE_START.size + IMAGE_COUNTS.size
ALPHABET_END = _ALPHABET_START + 4 * MAX_SYMBOLS  # at the latest


def save_corpus(corpus: Corpus, folder: Path) -> None:
    """Write train.txt, validation.txt, test.txt, extra.txt and, last, corpus.json."""
    for part in PARTS:
        write_text(folder / f"{part}.txt", getattr(corpus, part))
    description = {
        "format": corpus.format,
        "name": corpus.name,
        "alphabet": "".join(corpus.alphabet.characters),
        "is_klingon": corpus.is_klingon,
        "is_stream": corpus.is_stream,
        "notes": corpus.notes,
        "sha256": corpus.sha256,
    }
    write_text(folder / DESCRIPTION, json.dumps(description, indent=2) + "\n")


def load_saved_corpus(folder: Path) -> Corpus:
    """The corpus that `save_corpus` wrote, checked against its hash."""
    fix = "Restore the folder from a copy, or start again from the original text."
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if saved["format"] not in FORMATS:
            raise QaplaError(
                f"The text in {folder} is stored in format {saved['format']!r}, and this version "
                f"reads up to format {FORMATS[-1]}. Upgrade qapla."
            )
        # Text mode undoes the line ends that git may add on Windows.
        parts: dict[str, Any] = {p: (folder / f"{p}.txt").read_text("utf-8") for p in PARTS}
        corpus = Corpus(
            name=saved["name"],
            alphabet=Alphabet(tuple(saved["alphabet"])),
            is_klingon=saved["is_klingon"],
            is_stream=saved.get("is_stream", False),
            notes=tuple(saved["notes"]),
            **parts,
        )
        is_intact = corpus.sha256 == saved["sha256"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise QaplaError(f"Cannot read the text saved in {folder}: {error}\n{fix}") from None
    if not is_intact:
        raise QaplaError(f"The text in {folder} has changed since it was saved.\n{fix}")
    return corpus


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, struct.error) as error:
        raise QaplaError(
            f"The board's text cannot be read: {error}.\nFlash the board or upload the text again."
        ) from error


@_reading()
def alphabet_from_image(image: bytes) -> Alphabet:
    """Needs no more than the image's first ALPHABET_END bytes."""
    magic, version, *_ = IMAGE_START.unpack_from(image)
    if magic != IMAGE_MAGIC:
        raise QaplaError("The board's run is not on text.\nUse `qapla monitor`.")
    if version not in FORMATS:
        raise ValueError(f"it is not a corpus image of a version up to {FORMATS[-1]}")
    symbols = IMAGE_COUNTS.unpack_from(image, IMAGE_START.size)[0]
    code_points = image[_ALPHABET_START : _ALPHABET_START + 4 * symbols]
    return Alphabet(tuple(code_points.decode("utf-32-le")))


@_reading()
def is_stream_image(image: bytes) -> bool:
    """Needs only the image's header."""
    return bool(IMAGE_COUNTS.unpack_from(image, IMAGE_START.size)[-1] & STREAM_FLAG)


@_reading()
def corpus_from_image(image: bytes) -> Corpus:
    """The inverse of `Corpus.image`."""
    alphabet = alphabet_from_image(image)
    if IMAGE_START.unpack_from(image)[2:] != (len(image), text_hash(image)):
        raise ValueError("it is damaged")
    symbols, _, *counts, about_size, _ = IMAGE_COUNTS.unpack_from(image, IMAGE_START.size)
    edges = itertools.accumulate((*counts[:4], about_size), initial=_ALPHABET_START + 4 * symbols)
    parts = (image[start:end].decode() for start, end in itertools.pairwise(edges))
    train, validation, test, extra, about = parts
    facts = json.loads(about)
    name, is_klingon = str(facts["name"]), bool(facts["is_klingon"])
    return Corpus(
        name, train, validation, test, extra, alphabet, is_klingon, is_stream_image(image)
    )
