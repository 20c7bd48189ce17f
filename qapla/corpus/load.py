"""Choosing the corpus: Klingon, or a user's file."""

from pathlib import Path

from qapla.corpus.alphabet import MAX_SYMBOLS, Alphabet
from qapla.corpus.corpus import Corpus, corpus_from_text
from qapla.corpus.klingon import klingon_corpus
from qapla.corpus.reading import read_clean_text


def load_corpus(
    path: str | Path | None = None,
    *,
    encoding: str | None = None,
    fold_rare: bool = False,
    capacity: int = MAX_SYMBOLS,
    base_alphabet: Alphabet | None = None,
) -> Corpus:
    """Read, normalise and split a text file; with no `path`, the Klingon corpus as it is.

    The alphabet may have `capacity` symbols. Characters that do not fit are refused by name,
    unless `fold_rare` folds the rare ones into one symbol. The characters of `base_alphabet`
    keep their numbers, so that a model trained with it can go on learning from this text.
    """
    if path is None:
        return klingon_corpus()
    return corpus_from_text(
        read_clean_text(path, encoding=encoding),
        Path(path).stem,
        fold_rare=fold_rare,
        capacity=capacity,
        base_alphabet=base_alphabet,
    )
