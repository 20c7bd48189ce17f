"""A corpus as a folder of text files, and back again exactly."""

import json
from pathlib import Path

from qapla.data.text.alphabet import Alphabet
from qapla.data.text.corpus import PARTS, Corpus
from qapla.errors import QaplaError
from qapla.files import write_text

FORMATS = (1, 2)
DESCRIPTION = "corpus.json"


def save_corpus(corpus: Corpus, folder: Path) -> None:
    """Write train.txt, validation.txt, test.txt, extra.txt and, last, corpus.json."""
    save_parts(corpus, folder)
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
    cure = "Restore the folder from a copy, or start again from the original text."
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if saved["format"] not in FORMATS:
            raise QaplaError(
                f"The text in {folder} is stored in format {saved['format']!r}, and this version "
                f"reads up to format {FORMATS[-1]}. Upgrade qapla."
            )
        corpus = Corpus(
            name=saved["name"],
            alphabet=Alphabet(tuple(saved["alphabet"])),
            is_klingon=saved["is_klingon"],
            is_stream=saved.get("is_stream", False),
            notes=tuple(saved["notes"]),
            own_parts=(),
            with_overlap=None,
            **load_parts(folder),
        )
        is_intact = corpus.sha256 == saved["sha256"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise QaplaError(f"Cannot read the text saved in {folder}: {error}\n{cure}") from None
    if not is_intact:
        raise QaplaError(f"The text in {folder} has changed since it was saved.\n{cure}")
    return corpus


def save_parts(corpus: Corpus, folder: Path) -> None:
    for part in PARTS:
        write_text(folder / f"{part}.txt", getattr(corpus, part))


def load_parts(folder: Path) -> dict[str, str]:
    # Text mode undoes the line ends that git may add on Windows.
    return {part: (folder / f"{part}.txt").read_text(encoding="utf-8") for part in PARTS}
