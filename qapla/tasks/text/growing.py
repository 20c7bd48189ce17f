"""Fitting an earlier model to a new text, whose alphabet may be larger."""

import math
import unicodedata
from dataclasses import replace

import numpy as np

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.initialise import initial_weights
from qapla.model.input.embedding import bigram_index
from qapla.model.layout import make_layout
from qapla.model.recipe import TILE, Recipe
from qapla.progress import say
from qapla.tasks.task import Earlier
from qapla.tasks.text.alphabet import MAX_SYMBOLS, Alphabet, find_alphabet, name_characters
from qapla.tasks.text.cleaning import apostrophes, respell_apostrophes
from qapla.tasks.text.corpus import PARTS, Corpus
from qapla.tasks.text.overlap import without_overlap

_TABLES = ("embedding", "head")  # these have a row for each symbol
_UNSEEN = 2.0**-40  # the count of a pair that the new text lacks: it gets only a row left free
_SEED = 0  # of new rows, so that runs of any seed start alike


def alphabet_of(earlier: Earlier) -> Alphabet | None:
    if (characters := earlier.metadata.get("alphabet")) is None:
        return None
    try:
        if control := [
            c for c in characters if unicodedata.category(c) == "Cc" and c not in "\n\t"
        ]:
            raise QaplaError(f"No text can have {name_characters(control)}.")
        return Alphabet(tuple(characters))
    except QaplaError as error:
        raise QaplaError(f"The `alphabet` of {earlier.name} is not valid. {error}") from None


def grow(earlier: Earlier, recipe: Recipe, corpus: Corpus) -> tuple[Recipe, Corpus, Tensors]:
    """The model's characters keep their rows, and each new one gets a row as at a random start."""
    tensors = dict(earlier.tensors)
    if (known := alphabet_of(earlier)) is None:
        say(
            f"{earlier.name} names no alphabet, so its rows are taken to be this text's characters."
        )
        return corpus.fit(recipe), corpus, tensors
    corpus = _in_alphabet(corpus, known)
    if earlier.recipe and isinstance(earlier.examples, Corpus) and earlier.examples != corpus:
        corpus = without_overlap(corpus, earlier.examples.learned(earlier.recipe), earlier.name)
    corpus = replace(corpus, former_split=None)
    embedding = tensors.get("embedding", np.zeros(0))
    rows = len(embedding) if embedding.ndim == 2 else len(known)  # its shape is checked later
    if not len(known) <= rows <= MAX_SYMBOLS:
        raise QaplaError(
            f"The embedding of {earlier.name} has {rows:,} rows, and needs one for each of its "
            f"{len(known):,} characters, and at most {MAX_SYMBOLS:,}."
        )
    symbols = math.ceil(max(rows, len(corpus.alphabet), recipe.symbols or 0) / TILE) * TILE
    recipe = corpus.fit(recipe.replace(symbols=symbols))

    layout, new = make_layout(recipe), slice(len(known), len(corpus.alphabet))
    fresh = layout.views(initial_weights(layout, _SEED).astype(np.float64))
    for name in tensors.keys() & fresh.keys() & set(_TABLES):
        if tensors[name].shape == (rows, recipe.width):
            table = np.concatenate([tensors[name], fresh[name][rows:]])
            table[new] = fresh[name][new]  # a spare row has learned that it never comes
            tensors[name] = table
    bigram = tensors.get("bigram", np.zeros(0))
    if rows != recipe.vocabulary and bigram.shape == (recipe.bigram_rows, recipe.width):
        tensors["bigram"] = _rehashed(bigram, rows, recipe.vocabulary, corpus, len(known))
    if added := corpus.alphabet.characters[new]:
        say(f"The model gains the characters {name_characters(added)}.")
    return recipe, corpus, tensors


def _in_alphabet(corpus: Corpus, known: Alphabet) -> Corpus:
    """The same text, in an alphabet that begins with `known`."""
    parts = [getattr(corpus, part) for part in PARTS]
    notes: list[str] = []
    characters = "".join(corpus.alphabet.characters)
    if len(apostrophes(characters)) == 1:
        characters = respell_apostrophes(characters, known.characters, [])
        parts = respell_apostrophes("\f".join(parts), known.characters, notes).split("\f")
    return replace(
        corpus,
        **dict(zip(PARTS, parts, strict=True)),
        alphabet=find_alphabet(characters, base=known),
        notes=(*corpus.notes, *notes),
    )


def _rehashed(bigram: Floats, before: int, after: int, corpus: Corpus, known: int) -> Floats:
    """A pair's row depends on the number of symbols, so other pairs now share each row.

    The row becomes the mean of their old ones, weighted by how often the text has each pair.
    """
    symbols = corpus.alphabet.encode(corpus.train).astype(np.int64)
    seen = np.bincount(symbols[:-1] * after + symbols[1:], minlength=after**2)
    counts = seen.reshape(after, after)[:known, :known].ravel() + _UNSEEN
    pairs = np.indices((known, known)).reshape(2, -1).T
    old, new = (bigram_index(pairs, size, len(bigram))[:, 1] for size in (before, after))
    shares = counts / np.bincount(new, counts)[new]
    return np.stack([np.bincount(new, shares * column[old], len(bigram)) for column in bigram.T], 1)
