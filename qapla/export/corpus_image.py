"""The corpus as a board holds it, compiled in or uploaded. docs/formats.md gives the bytes."""

import itertools
import json
import struct
import zlib

from qapla.corpus import Alphabet, Corpus
from qapla.errors import QaplaError

_START = struct.Struct("<4sIII")  # magic, version, size, hash
_COUNTS = struct.Struct("<II4I4II4x")  # symbols, fold symbol, bytes, characters, bytes of `about`
_MAGIC, _VERSION = b"QPTX", 1
_NO_FOLD = 0xFFFFFFFF


def corpus_image(corpus: Corpus) -> bytes:
    texts = (corpus.train, corpus.validation, corpus.test, corpus.extra)
    encoded = [text.encode() for text in texts]
    # The notes stay out: they tell how the file was saved, which must not change the hash.
    about = json.dumps({"name": corpus.name, "is_klingon": corpus.is_klingon}).encode()
    alphabet = corpus.alphabet
    fold = _NO_FOLD if alphabet.fold_symbol is None else alphabet.fold_symbol
    counts = _COUNTS.pack(len(alphabet), fold, *map(len, encoded), *map(len, texts), len(about))
    body = b"".join([counts, "".join(alphabet.characters).encode("utf-32-le"), *encoded, about])
    return _START.pack(_MAGIC, _VERSION, _START.size + len(body), zlib.crc32(body)) + body


def text_hash(image: bytes) -> int:
    """The number by which a board knows this image."""
    return zlib.crc32(image[_START.size :])


def corpus_from_image(image: bytes) -> Corpus:
    """The inverse of `corpus_image`."""
    try:
        return _parse(image)
    except (ValueError, KeyError, TypeError, struct.error) as error:
        raise QaplaError(
            f"The board's text cannot be read: {error}.\nFlash the board or upload the text again."
        ) from error


def _parse(image: bytes) -> Corpus:
    magic, version, size, stated_hash = _START.unpack_from(image)
    if (magic, version) != (_MAGIC, _VERSION):
        raise ValueError(f"it is not a corpus image of version {_VERSION}")
    if (size, stated_hash) != (len(image), text_hash(image)):
        raise ValueError("it is damaged")
    symbols, _, *counts, about_size = _COUNTS.unpack_from(image, _START.size)
    sizes = (4 * symbols, *counts[:4], about_size)
    edges = itertools.accumulate(sizes, initial=_START.size + _COUNTS.size)
    characters, *texts, about = (image[start:end] for start, end in itertools.pairwise(edges))
    train, validation, test, extra = (text.decode() for text in texts)
    alphabet = Alphabet(tuple(characters.decode("utf-32-le")))
    facts = json.loads(about)
    name, is_klingon = str(facts["name"]), bool(facts["is_klingon"])
    return Corpus(name, train, validation, test, extra, alphabet, is_klingon)
