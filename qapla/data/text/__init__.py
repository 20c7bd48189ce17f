"""Text in: reading and normalising it, its alphabet, its split, and the Klingon corpus."""

from qapla.data.text.alphabet import FOLD_CHARACTER, MAX_SYMBOLS, Alphabet
from qapla.data.text.corpus import Corpus
from qapla.data.text.files import MAX_TEXT_BYTES
from qapla.data.text.klingon import KLINGON_NOTICE, KLINGON_SHA256
from qapla.data.text.load import corpus_from_text, load_corpus
from qapla.data.text.overlap import TrainingText, without_overlap
from qapla.data.text.reading import (
    CleanText,
    clean_text,
    read_clean_text,
    read_prompt,
    read_scored_text,
)
from qapla.data.text.settings import read_settings
from qapla.data.text.store import load_saved_corpus, save_corpus

__all__ = [
    "FOLD_CHARACTER",
    "KLINGON_NOTICE",
    "KLINGON_SHA256",
    "MAX_SYMBOLS",
    "MAX_TEXT_BYTES",
    "Alphabet",
    "CleanText",
    "Corpus",
    "TrainingText",
    "clean_text",
    "corpus_from_text",
    "load_corpus",
    "load_saved_corpus",
    "read_clean_text",
    "read_prompt",
    "read_scored_text",
    "read_settings",
    "save_corpus",
    "without_overlap",
]
