"""Training a run again on the host, and whether the board, the engine and numpy agree."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from qapla.engine.engine import Engine
from qapla.model.arrays import BITS_PER_NAT
from qapla.model.training import Trainer, run_to_end
from qapla.runs import Run
from qapla.runs.curves import Curve, evaluations

EARLY_STEPS = 20
# In nats, by `products`. Where a last digit tips a number to the next byte, the loss moves by more.
EARLY_TOLERANCE = {"float32": 1e-4, "int8": 1e-2}
FINAL_TOLERANCE = 0.05  # bits
FLOAT32_LOSS = "float32_loss"  # a column of numpy's curve: the same run, all in float32
_FINAL_ROWS = 50
# Rounding explains a gap if numpy's own in float32 is a tenth as large, ten steps later at most.
_SHARE, _GRACE_STEPS = 0.1, 10
# With 8-bit products, it explains an early gap if both curves are a quarter as far from floats'.
_INT8_SHARE = 0.25

Paired = tuple[NDArray[np.int64], NDArray[Any], NDArray[Any]]


@dataclass(frozen=True)
class Verdict:
    passed: bool
    summary: str
    first_step: int | None = None  # The first step that is out of tolerance.
    drifted: bool = False  # Out of tolerance, but by rounding, which is no failure.

    def __str__(self) -> str:
        word = "DRIFT" if self.drifted else "PASS" if self.passed else "FAIL"
        return f"{word}: {self.summary}"


def paired(first: Curve, second: Curve) -> Paired:
    """The steps that both curves have, and each one's loss there. A long history is thinned."""
    steps, i, j = np.intersect1d(first["step"], second["step"], return_indices=True)
    return steps, first["loss"][i], second["loss"][j]


def compare_exactly(board: Curve, host: Curve, name: str = "board") -> Verdict:
    """Every loss that the board recorded must be the host engine's, to the bit."""
    steps, ours, theirs = paired(board, host)
    differences = _first_difference("loss", steps, ours, theirs)
    differences += _first_difference("validation loss", *_paired_evaluations(board, host))
    if differences:
        step, what = min(differences)
        summary = f"The {name} first differs from the host engine at step {step:,}: {what}."
        return Verdict(False, summary, step)
    if lacking := np.setdiff1d(board["step"], steps).tolist():
        summary = f"The {name} recorded step {lacking[0]:,}, which the host engine did not reach."
        return Verdict(False, summary, lacking[0])
    if not steps.size:
        return Verdict(False, f"The {name} has recorded no step, so there is nothing to compare.")
    every = "its one step" if len(steps) == 1 else f"all {len(steps):,} steps"
    summary = f"The {name} and the host engine are identical to the bit at {every}"
    return Verdict(True, f"{summary}." if len(steps) == steps[-1] else f"{summary} on record.")


def compare_closely(
    board: Curve, numpy: Curve, name: str = "board", products: str = "float32"
) -> Verdict:
    """numpy rounds differently, so it must start very close to the board and end close to it.

    Unless the run magnifies rounding, which numpy's own loss in float32 shows.
    """
    steps, ours, theirs = paired(board, numpy)
    if not steps.size:
        return Verdict(False, f"numpy and the {name} have no step in common.")
    gaps, limit = np.abs(ours - theirs)[steps <= EARLY_STEPS], EARLY_TOLERANCE[products]
    # Written so that a NaN counts as too far.
    too_far = steps[: len(gaps)][~(gaps <= limit)].tolist()
    ends = {"training loss": float(np.mean((ours - theirs)[-_FINAL_ROWS:])) * BITS_PER_NAT}
    _, our_scores, their_scores = _paired_evaluations(board, numpy)
    if our_scores.size:
        ends["validation"] = our_scores[-1] - their_scores[-1]
    early = "step" if len(gaps) == 1 else f"{len(gaps)} steps"
    is_whole = bool(steps[-1] == board["step"][-1])
    summary = (
        f"numpy differs from the {name} by at most {gaps.max(initial=0):.1e} nats over the first "
        f"{early} (limit {limit:.0e}), and "
        f"{'at the end' if is_whole else f'where it stopped, at step {steps[-1]:,},'} by "
        + " and ".join(f"{abs(gap):.4f} bits in {what}" for what, gap in ends.items())
        + f" (limit {FINAL_TOLERANCE})."
    )
    if not too_far and is_whole and all(abs(gap) <= FINAL_TOLERANCE for gap in ends.values()):
        return Verdict(True, summary)
    first = too_far[0] if too_far else None
    if first:
        summary += f" It first strays at step {first}."
    if FLOAT32_LOSS not in numpy:
        is_drift = is_whole and not first
        return Verdict(is_drift, summary, first, is_drift)
    in_floats = numpy[FLOAT32_LOSS][np.isin(numpy["step"], steps)]
    own = np.abs(in_floats - theirs)
    if first and products == "int8":  # a mistake in one would take only that one far from floats
        nearer = min(np.abs(in_floats - each)[: len(gaps)].max() for each in (ours, theirs))
        is_steady = nearer < _INT8_SHARE * gaps.max()
    elif first:
        is_steady = own[steps <= first + _GRACE_STEPS].max() < _SHARE * limit
    else:
        is_steady = own[-_FINAL_ROWS:].mean() < _SHARE * np.abs(ours - theirs)[-_FINAL_ROWS:].mean()
    if is_steady:
        return Verdict(False, f"{summary} Rounding does not explain that.", first)
    return Verdict(True, f"{summary} numpy strays from itself too in float32.", first, True)


def verdicts(run: Run) -> dict[str, Verdict]:
    """By source, a verdict for each of the `host` and `numpy` curves that the run has."""
    comparisons: dict[str, Callable[[Curve, Curve, str], Verdict]] = {
        "host": compare_exactly,
        "numpy": partial(compare_closely, products=run.recipe.products),
    }
    board, name = run.curve("board"), run.board_name
    found = {
        source: compare(board, run.curve(source), name)
        for source, compare in comparisons.items()
        if source in replays(run)
    }
    if run.manifest["state"] == "diverged" and "host" in found and not found["host"].first_step:
        step = run.manifest["step"] + 1
        if step in run.curve("host")["step"]:
            summary = f"The {name} diverged at step {step:,}, and the host engine did not."
            found["host"] = Verdict(False, summary, step)
    return found


def _paired_evaluations(first: Curve, second: Curve) -> Paired:
    (our_steps, ours), (their_steps, theirs) = evaluations(first), evaluations(second)
    return paired({"step": our_steps, "loss": ours}, {"step": their_steps, "loss": theirs})


def _first_difference(
    what: str, steps: NDArray[np.int64], ours: NDArray[Any], theirs: NDArray[Any]
) -> list[tuple[int, str]]:
    ours, theirs = ours.astype(np.float32), theirs.astype(np.float32)
    # Processors disagree on a NaN's bits, so any two count as the same.
    same = (ours.view(np.uint32) == theirs.view(np.uint32)) | (np.isnan(ours) & np.isnan(theirs))
    return [
        (int(steps[i]), f"its {what} is {ours[i]:.9g}, against {theirs[i]:.9g}")
        for i in np.flatnonzero(~same)[:1]
    ]


def replays(run: Run) -> list[str]:
    """The curves that it has beside its own."""
    return [
        source for source in ("host", "numpy") if run.has_curve(source) and not run.is_numpy_only
    ]


class Replay(NamedTuple):
    curve: Curve
    best_weights: NDArray[Any]  # with no evaluation, the first: a diverged board keeps those too


def steps_to_replay(run: Run) -> int:
    """For a run that diverged, one more: the host must fail at the same step."""
    return int(run.manifest["step"] + (run.manifest["state"] == "diverged"))


def replay_host(run: Run, on_step: Callable[[], object] = lambda: None) -> Replay:
    engine = run.task.engine(run.recipe, run.examples)
    engine.reset(run.init.weights if run.init else None)
    return _replay(run, engine, on_step)


def replay_numpy(run: Run, on_step: Callable[[], object] = lambda: None) -> Replay:
    """In float64 and, if that strays from the board, in float32 too, to see what rounding does."""
    first = run.init.weights if run.init else None
    trainer = Trainer(run.recipe, run.examples, np.float64, weights=first)
    curve, weights = _replay(run, trainer, on_step)
    verdict = compare_closely(run.curve("board"), curve, products=run.recipe.products)
    if verdict.drifted or not verdict.passed:
        in_floats = run.recipe.replace(products="float32")
        trainer = Trainer(in_floats, run.examples, np.float32, weights=first)
        rounded = _replay(run, trainer, lambda: None).curve["loss"][: len(curve["loss"])]
        missing = np.full(len(curve["loss"]) - len(rounded), np.nan)
        curve = {**curve, FLOAT32_LOSS: np.concatenate([rounded, missing])}
    return Replay(curve, weights)


def _replay(run: Run, learner: Engine | Trainer, on_step: Callable[[], object]) -> Replay:
    done = run_to_end(
        learner,
        learner.validation_bits,
        lambda step, loss: on_step(),
        last_step=steps_to_replay(run),
        # The board's own list: one pulled during an evaluation has not finished that one.
        evaluation_steps=set(evaluations(run.curve("board"))[0].tolist()),
    )
    return Replay(done.curve(), done.best_weights)
