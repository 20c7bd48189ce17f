"""How a run's alarm, and each baseline's, does on a machine's later running."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qapla.model.arrays import Floats, Integers
from qapla.model.head.gaussian import gaussian_forward
from qapla.tables import Table, percent
from qapla.tasks.machine.detector import Detector, Verdicts
from qapla.tasks.machine.frames import MachineReadings, Scaling
from qapla.tasks.task import MODEL, Trained

TIE = 0.01  # in area under the ROC curve
_LOUDER = 1.25
_MOSTLY = 0.9
_MOST_FALSE_ALARMS = 0.05
_AMPLE_FRAMES = 400  # with fewer, the least spreads are over an eighth wider


class Stretch(NamedTuple):
    """A stretch of running, with the scores that the model and the baselines give it."""

    name: str
    frames: Floats
    verdicts: Verdicts
    scores: dict[str, Floats]  # for each of the verdicts' windows
    judged: float  # the share of its frames that lie in a window


@dataclass(frozen=True)
class Evaluation:
    readings: MachineReadings
    learned: Stretch
    healthy: Stretch
    test: Stretch | None
    contrasts: list[tuple[Stretch, Stretch]]  # each a healthy stretch and a faulty one

    def areas(self) -> dict[str, dict[str, float]]:
        """Under the ROC curve, by contrast and then by method."""
        return {
            other.name: {
                name: area_under_roc(scores, other.scores[name])
                for name, scores in healthy.scores.items()
            }
            for healthy, other in self.contrasts
            if len(healthy.verdicts.ends) and len(other.verdicts.ends)
        }

    def table(self) -> Table:
        areas = self.areas()
        rows = [[name, *(f"{a[name]:.3f}" for a in areas.values())] for name in self.learned.scores]
        return Table(["area under the ROC curve", *areas], rows)

    def alarms(self) -> Table:
        """A baseline's threshold is its highest score on the running that was learned."""
        stretches = [self.healthy, *filter(None, [self.test])]
        limits = {name: float(scores.max()) for name, scores in self.learned.scores.items()}
        limits[MODEL] = self.learned.verdicts.threshold
        rows = [
            [name, *(_share_above(stretch.scores[name], limit) for stretch in stretches)]
            for name, limit in limits.items()
        ]
        return Table(["windows with an alarm", *(stretch.name for stretch in stretches)], rows)

    def summary(self) -> list[str]:
        alarms = self.healthy.verdicts.alarms
        if not len(alarms):
            return ["The later running holds no whole window, so nothing was evaluated."]
        said = [
            f"False alarms in the {self.healthy.name}: {alarms.sum()} of {len(alarms)} windows."
        ]
        if alarms.mean() > _MOST_FALSE_ALARMS:
            said[0] += " That is too many: record longer, in every state that is healthy."
        elif len(self.learned.frames) < _AMPLE_FRAMES:
            said[0] += " With so little to learn from, the alarm is set high and misses more."
        # An area of 1 says nothing of whether the fault reaches the threshold.
        if self.test and len(raised := self.test.verdicts.alarms):
            said[0] += f" Alarms in the {self.test.name}: {raised.sum()} of {len(raised)}."
        for stretch in filter(None, (self.healthy, self.test)):
            if stretch.judged < _MOSTLY and np.isnan(stretch.frames).any():
                said[0] += f" Only {stretch.judged:.0%} of the {stretch.name} could be judged."
        for contrast, areas in self.areas().items():
            ours, theirs = areas[MODEL], {name: a for name, a in areas.items() if name != MODEL}
            name, best = max(theirs.items(), key=lambda item: item[1])
            outcome = "it is a tie"
            if abs(ours - best) > TIE:
                outcome = "the model wins" if ours > best else "the baseline wins"
            if max(ours, best) < 0.7:
                outcome = "nothing tells it from healthy running"
            said.append(
                f"{contrast[0].upper()}{contrast[1:]}: {outcome}, with an ROC area of {ours:.3f} "
                f"for the model and {best:.3f} for the {name}."
            )
        return said


def evaluate(run: Trained) -> Evaluation:
    """Two faults are made up from the healthy running, so that any recording has something to find.

    Backwards, every frame is healthy and only their order is not.
    """
    readings = MachineReadings.of(run.examples)
    engine = Detector(run.recipe, readings)

    def stretch(name: str, frames: Floats) -> Stretch:
        verdicts = engine.detect(frames, run.weights)
        theirs = baseline_scores(engine.learned, frames, verdicts.ends, run.recipe.context)
        ours = verdicts.scores.astype(np.float64)
        return Stretch(
            name,
            frames,
            verdicts,
            {MODEL: ours, **theirs},
            verdicts.share_of(len(frames), run.recipe.context),
        )

    def at_equal_rms(name: str, frames: Floats) -> Stretch:
        return stretch(name, frames + 2 * np.log(rms(engine.learned) / rms(frames)))

    if readings.kept:
        healthy = stretch("validation part", engine.learned[readings.split.validation :])
    else:
        healthy = stretch("later healthy running", engine.frames_of(readings.later))
    test, contrasts = None, []
    if readings.test is not None:
        test = stretch("test recording", engine.frames_of(readings.test))
        if len(test.verdicts.ends) and len(healthy.verdicts.ends):
            levelled = at_equal_rms("test at equal RMS", test.frames)
            contrasts += [(healthy, test), (at_equal_rms(healthy.name, healthy.frames), levelled)]
    contrasts += [
        (healthy, stretch("made a quarter louder", healthy.frames + 2 * np.log(_LOUDER))),
        (healthy, stretch("played backwards", healthy.frames[::-1])),
    ]
    return Evaluation(readings, stretch("learned", engine.learned), healthy, test, contrasts)


def _share_above(scores: Floats, limit: float) -> str:
    return percent(int((scores > limit).sum()), len(scores))


def baseline_scores(
    learned: Floats, frames: Floats, ends: Integers, context: int
) -> dict[str, Floats]:
    """By baseline, a score for each window: the `context` frames before each of `ends`."""
    windows = frames[ends[:, None] + np.arange(-context, 0)]
    white = Scaling.of(learned, least_variance=1e-4).whitened(windows)
    loudness = np.sqrt(np.exp(windows).sum(axis=2).mean(axis=1))
    return {
        "Mahalanobis distance of each frame": np.sqrt((white**2).mean(axis=(1, 2))),
        "Mahalanobis distance of the mean": np.sqrt((white.mean(axis=1) ** 2).mean(axis=1)),
        "distance from the healthy RMS": np.abs(np.log(loudness / rms(learned))),
    }


def rms(frames: Floats) -> float:
    """Of all channels together, but for a constant factor: by Parseval, the bands' energy is it."""
    return float(np.sqrt(np.nanmean(np.exp(frames).sum(axis=1))))


def area_under_roc(healthy: Floats, faulty: Floats) -> float:
    """The chance that a faulty window outscores a healthy one. A tie counts a half."""
    ordered = np.sort(healthy)
    below = np.searchsorted(ordered, faulty, "left") + np.searchsorted(ordered, faulty, "right")
    return float(below.mean() / (2 * len(healthy)))


def previous_frame_bits(readings: MachineReadings) -> float:
    """The validation loss if each band is predicted from its last value, by least squares."""
    first, validation, end = readings.split
    inputs, targets = readings.rows(end)
    training = first + np.flatnonzero(np.isfinite(targets[first : validation - 1, 0]))
    x, y = inputs[training], targets[training]
    slope = (x * y).sum(axis=0) / np.maximum((x * x).sum(axis=0), 1e-12)
    scale = np.maximum(np.sqrt(((y - slope * x) ** 2).mean(axis=0)), 1e-3)
    scored = readings.validation_rows()
    losses = gaussian_forward(slope * inputs[scored], np.log(scale), targets[scored])
    return float(losses.mean()) / math.log(2)
