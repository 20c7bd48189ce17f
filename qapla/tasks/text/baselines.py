"""What simple models score on a corpus, how sure that score is, and how a run compares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qapla.model.arrays import BITS_PER_NAT, Floats
from qapla.model.counts import counts_for
from qapla.model.inference import symbol_losses
from qapla.model.recipe import Recipe
from qapla.progress import working
from qapla.tables import MISSING, Table
from qapla.tasks.task import Trained
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.ngram import KneserNey
from qapla.tasks.text.split import LONG_LINE

_RESAMPLES = 1000
_WORDS_A_LINE = 8
_LINE = re.compile(r".{0,1000}\n|.{1,1000}")  # A stream may be all one line.
# Of lines in order of hash, the first are a random sample. Of a stream, they are its start.
SCORED_CHARACTERS = 50_000


class Interval(NamedTuple):
    """Bits per character, with the ends of its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Score:
    """One model on both held-out splits. The arrays hold each character's surprise in bits."""

    name: str
    validation: Interval
    test: Interval | None  # None if there is no test text
    validation_bits: Floats
    test_bits: Floats


def bootstrap(bits: Floats, text: str) -> Interval:
    """The mean of `bits`, a value for each character of `text`, resampling whole lines.

    Characters within a line depend on each other, so resampling them singly would give too
    narrow an interval. Given the difference of two models' bits, this is a paired comparison.
    """
    lengths = np.array([len(line) for line in _LINE.findall(text)])
    totals = np.add.reduceat(np.asarray(bits, np.float64), lengths.cumsum() - lengths)
    random = np.random.default_rng(0)
    draws = (random.integers(len(totals), size=len(totals)) for _ in range(_RESAMPLES))
    means = [totals[draw].sum() / lengths[draw].sum() for draw in draws]
    low, high = np.percentile(means, [2.5, 97.5])
    return Interval(float(totals.sum() / lengths.sum()), float(low), float(high))


def score(name: str, corpus: Corpus, validation_bits: Floats, test_bits: Floats) -> Score:
    validation = bootstrap(validation_bits, corpus.validation)
    test = bootstrap(test_bits, corpus.test) if corpus.test else None
    return Score(name, validation, test, validation_bits, test_bits)


def scores_table(scores: Sequence[Score]) -> Table:
    rows = [[s.name, str(s.validation), str(s.test or MISSING)] for s in scores]
    return Table(["model", "validation bpc (95% interval)", "test bpc (95% interval)"], rows)


@working("scoring the baselines")
def baselines(corpus: Corpus, *, headwords: bool = False) -> list[Score]:
    """Uniform, unigram, 5-gram and 10-gram models. With `headwords`, two more: a 10-gram that has
    the headwords too, and the two 10-grams mixed.
    """

    def ngram(name: str, text: str, order: int) -> Score:
        model = KneserNey(text, corpus.alphabet, order, corpus.is_stream)
        return score(name, corpus, model.bits(corpus.validation), model.bits(corpus.test))

    guess = np.log2(len(corpus.alphabet))
    guesses = (np.full(len(part), guess) for part in (corpus.validation, corpus.test))
    scores = [score("uniform", corpus, *guesses), ngram("unigram", corpus.train, 1)]
    scores += [ngram(f"Kneser-Ney {order}-gram", corpus.train, order) for order in (5, 10)]
    if headwords and corpus.extra:
        # One headword a line would teach the n-gram that lines end after a word.
        words = corpus.extra.splitlines()
        lines = (words[at : at + _WORDS_A_LINE] for at in range(0, len(words), _WORDS_A_LINE))
        text = corpus.train + "".join(" ".join(line) + "\n" for line in lines)
        scores.append(ngram("Kneser-Ney 10-gram with headwords", text, 10))
        scores.append(score("those two 10-grams mixed", corpus, *_mixed(*scores[-2:])))
    return scores


def _mixed(first: Score, second: Score) -> tuple[Floats, Floats]:
    """Two models' probabilities averaged, in the proportion that does best on validation."""

    def mix(share: float, a: Floats, b: Floats) -> Floats:
        return -np.log2(share * np.exp2(-a) + (1 - share) * np.exp2(-b))

    validation = first.validation_bits, second.validation_bits
    share = min(np.linspace(0, 1, 21), key=lambda share: float(mix(share, *validation).mean()))
    return mix(share, *validation), mix(share, first.test_bits, second.test_bits)


@dataclass(frozen=True)
class Standing:
    model: Score
    baselines: list[Score]
    best_baseline: Score  # on validation
    lead: Interval  # Its bits per character less the model's: on the test text, if there is any.
    training: Interval  # The model on as much training text as there is validation text.
    is_sampled: bool

    def table(self) -> Table:
        return scores_table([*self.baselines, self.model])

    def summary(self) -> str:
        lead = self.lead
        side = "ahead of" if lead.mean > 0 else "behind"
        low, high = sorted(np.sign(lead.mean) * np.array([lead.low, lead.high]))
        strength = "too close to call" if low <= 0 <= high else "a clear difference"
        gap = self.model.validation.mean - self.training.mean
        sampled = f" Each split is scored on its first {SCORED_CHARACTERS:,} characters."
        part = "test" if self.model.test else "validation"
        return (
            f"On the {part} text the model is {abs(lead.mean):.3f} bpc {side} the best baseline "
            f"({self.best_baseline.name}). Compared line by line, the 95% interval is {low:.3f} to "
            f"{high:.3f}: {strength}. On its own training text it scores "
            f"{self.training.mean:.3f} bpc, so the gap to validation is {gap:.3f}."
            + (sampled if self.is_sampled else "")
        )


@working("scoring the model")
def standing(run: Trained) -> Standing:
    """The best model, computed by numpy from the board's weights, against the baselines."""
    whole = Corpus.of(run.examples)
    validation, test = (first_lines(p, SCORED_CHARACTERS) for p in (whole.validation, whole.test))
    corpus = replace(whole, validation=validation, test=test)
    name = f"{run.recipe.name}, {run.board_name}"
    model = score(name, corpus, surprise(run, validation), surprise(run, test))
    others = _usual_baselines(corpus, bool(run.recipe.headwords))
    best = min(others, key=lambda other: other.validation.mean)
    if test:
        lead = bootstrap(best.test_bits - model.test_bits, test)
    else:
        lead = bootstrap(best.validation_bits - model.validation_bits, validation)
    learned = first_lines(corpus.train, len(validation))
    training = bootstrap(surprise(run, learned, is_learned=True), learned)
    return Standing(model, others, best, lead, training, is_sampled=corpus != whole)


def surprise(run: Trained, text: str, *, is_learned: bool = False) -> Floats:
    """The bits that the run's best model spends on each character of `text`, after a newline."""
    corpus = Corpus.of(run.examples)
    symbols, counts = corpus.alphabet.encode(text), counts_for(run.recipe, corpus)
    nats = symbol_losses(run.weights, run.recipe, symbols, counts, is_learned=is_learned)
    return nats * BITS_PER_NAT


def first_lines(text: str, characters: int) -> str:
    """The fewest whole lines that hold that many characters, unless the last is very long."""
    longest = characters + LONG_LINE
    return text[: text.find("\n", characters - 1, longest) + 1 or longest]


def strongest(recipe: Recipe, corpus: Corpus) -> Score:
    """The baseline that does best on all of the validation text."""
    corpus = replace(corpus, test=first_lines(corpus.test, SCORED_CHARACTERS))
    return min(_usual_baselines(corpus, bool(recipe.headwords)), key=lambda s: s.validation.mean)


@lru_cache(maxsize=1)  # a report asks twice
def _usual_baselines(corpus: Corpus, headwords: bool) -> list[Score]:
    return baselines(corpus, headwords=headwords)
