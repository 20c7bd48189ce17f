"""Text in: reading and normalising it, its alphabet, its split, and the Klingon corpus."""

from qapla.corpus.alphabet import FOLD_CHARACTER, MAX_SYMBOLS, Alphabet
from qapla.corpus.corpus import Corpus, corpus_from_text
from qapla.corpus.decoding import MAX_TEXT_BYTES
from qapla.corpus.klingon import KLINGON_NOTICE, KLINGON_SHA256
from qapla.corpus.load import load_corpus
from qapla.corpus.reading import (
    CleanText,
    clean_text,
    prompt_notes,
    read_clean_text,
    read_prompt,
    read_text,
)
from qapla.corpus.settings import read_settings
from qapla.corpus.store import load_saved_corpus, save_corpus

__all__ = [
    "FOLD_CHARACTER",
    "KLINGON_NOTICE",
    "KLINGON_SHA256",
    "MAX_SYMBOLS",
    "MAX_TEXT_BYTES",
    "Alphabet",
    "CleanText",
    "Corpus",
    "clean_text",
    "corpus_from_text",
    "load_corpus",
    "load_saved_corpus",
    "prompt_notes",
    "read_clean_text",
    "read_prompt",
    "read_settings",
    "read_text",
    "save_corpus",
]
