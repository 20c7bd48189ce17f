"""Measuring a text under a run's best model."""

import math
from dataclasses import dataclass
from pathlib import Path

from qapla.analysis.run_data import learned_text
from qapla.commands.shared.inputs import say_notes
from qapla.data.text import TrainingText, read_scored_text
from qapla.engine import text_model_for
from qapla.runs import Run


@dataclass(frozen=True)
class Score:
    bits_per_char: float
    characters: int  # of the normalised text, line ends included
    nats_per_char: float
    skipped: int  # characters left out, because the model's alphabet lacks them
    in_training: int  # characters that lie in a passage or a line of the run's training text


def score(run: Run | str | Path, file: str | Path, *, encoding: str | None = None) -> Score:
    """How well the run's best model predicts a text file, measured as validation is."""
    run = Run.of(run)
    alphabet, is_stream = run.corpus.alphabet, run.corpus.is_stream
    text, notes, skipped = read_scored_text(file, alphabet, encoding=encoding, is_stream=is_stream)
    say_notes(Path(file).name, notes)
    engine = text_model_for(run.recipe, run.corpus)
    bits = engine.bits_per_char(alphabet.encode(text), run.weights)
    seen = TrainingText(learned_text(run), is_stream).seen(text)
    return Score(bits, len(text), bits * math.log(2), skipped, int(seen.sum()))
