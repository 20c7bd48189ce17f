"""A run's model scored beside the baselines, on the same text."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from qapla.analysis.baselines import Interval, Score, baselines, bootstrap, score
from qapla.analysis.ngram import Floats
from qapla.analysis.run_data import BITS_PER_NAT, RunData, board_name
from qapla.analysis.table import Table
from qapla.model.inference import symbol_losses

# Lines are in order of hash, so the first of a split are a random sample of it.
SCORED_CHARACTERS = 50_000


@dataclass(frozen=True)
class Standing:
    model: Score
    baselines: list[Score]
    rival: Score  # The baseline that does best on validation.
    lead: Interval  # The rival's test bits per character less the model's.
    training: Interval  # The model on as much training text as there is validation text.
    is_sampled: bool

    def table(self) -> Table:
        scores = (*self.baselines, self.model)
        rows = [[s.name, str(s.validation), str(s.test)] for s in scores]
        return Table(["model", "validation bpc (95% interval)", "test bpc (95% interval)"], rows)

    def summary(self) -> str:
        lead = self.lead
        side = "ahead of" if lead.mean > 0 else "behind"
        low, high = sorted(np.sign(lead.mean) * np.array([lead.low, lead.high]))
        strength = "too close to call" if low <= 0 <= high else "a clear difference"
        gap = self.model.validation.mean - self.training.mean
        sampled = f" Each split is scored on a sample of {SCORED_CHARACTERS:,} characters."
        return (
            f"On the test text the model is {abs(lead.mean):.3f} bpc {side} the best baseline "
            f"({self.rival.name}). Compared line by line, the 95% interval is {low:.3f} to "
            f"{high:.3f}: {strength}. On its own training text it scores "
            f"{self.training.mean:.3f} bpc, so the gap to validation is {gap:.3f}."
            + (sampled if self.is_sampled else "")
        )


def standing(run: RunData) -> Standing:
    """The best model, computed by numpy from the board's weights, against the baselines."""
    corpus = dataclasses.replace(
        run.corpus,
        validation=first_lines(run.corpus.validation, SCORED_CHARACTERS),
        test=first_lines(run.corpus.test, SCORED_CHARACTERS),
    )
    name = f"{run.recipe.name}, {board_name(run)}"
    model = score(name, corpus, surprise(run, corpus.validation), surprise(run, corpus.test))
    others = baselines(corpus, headwords=bool(run.recipe.headwords))
    rival = min(others, key=lambda other: other.validation.mean)
    learned = first_lines(corpus.train, len(corpus.validation))
    return Standing(
        model,
        others,
        rival,
        lead=bootstrap(rival.test_bits - model.test_bits, corpus.test),
        training=bootstrap(surprise(run, learned), learned),
        is_sampled=corpus != run.corpus,
    )


def surprise(run: RunData, text: str) -> Floats:
    """The bits that the run's best model spends on each character of `text`, after a newline."""
    nats = symbol_losses(run.weights, run.recipe, run.corpus.alphabet.encode(text))
    return np.asarray(nats, np.float64) * BITS_PER_NAT


def first_lines(text: str, characters: int) -> str:
    """The fewest whole lines that hold that many characters."""
    return text[: text.find("\n", characters - 1) + 1] or text
