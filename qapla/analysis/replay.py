"""Training a run again on the host, as far as its board got."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qapla.analysis.run_data import Curve, RunData, evaluations
from qapla.engine import HostEngine
from qapla.model.inference import bits_per_char
from qapla.model.training import Trainer


class Replay(NamedTuple):
    curve: Curve
    best_weights: NDArray[Any] | None


def steps_to_replay(run: RunData) -> int:
    """For a run that diverged, one more: the host must fail at the same step."""
    return int(run.manifest["step"] + (run.manifest["state"] == "diverged"))


def replay_host(run: RunData, on_step: Callable[[], object] = lambda: None) -> Replay:
    engine = HostEngine(run.recipe, run.corpus)
    return _replay(run, engine, engine.bits_per_char, on_step)


def replay_numpy(run: RunData, on_step: Callable[[], object] = lambda: None) -> Replay:
    trainer = Trainer(run.recipe, run.corpus)

    def score(symbols: NDArray[np.uint16]) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # A diverging run scores NaN.
            return bits_per_char(trainer.model_weights, run.recipe, symbols)

    return _replay(run, trainer, score, on_step)


def _replay(
    run: RunData,
    learner: HostEngine | Trainer,
    score: Callable[[NDArray[np.uint16]], float],
    on_step: Callable[[], object],
) -> Replay:
    validation = run.corpus.alphabet.encode(run.corpus.validation)
    # The board's own list: one pulled during an evaluation has not finished that one.
    evaluated = set(evaluations(run.curve("board"))[0].tolist())
    losses, scores = [], []
    best_score, best_weights = math.inf, None
    for step in range(1, steps_to_replay(run) + 1):
        loss = learner.step()
        if learner.diverged:
            break
        losses.append(loss)
        scores.append(score(validation) if step in evaluated else math.nan)
        if scores[-1] < best_score:
            best_score, best_weights = scores[-1], learner.model_weights.copy()
        on_step()
    steps = np.arange(1, len(losses) + 1)
    return Replay(
        {"step": steps, "loss": np.array(losses), "val_bpc": np.array(scores)}, best_weights
    )
