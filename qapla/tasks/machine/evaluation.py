"""How a machine's alarm, and each baseline's, does on running that it has not learned.

A run learns every healthy frame, so none is left to count false alarms on. They are counted in a
trial instead: the same recipe learns all but the last fifth of each file.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qapla.model.arrays import Floats
from qapla.model.head.gaussian import gaussian_forward
from qapla.progress import working
from qapla.tables import Table, percent
from qapla.tasks.machine.node import THRESHOLD, Node, Verdicts
from qapla.tasks.machine.readings import MachineReadings
from qapla.tasks.readings.node import CannotLearn
from qapla.tasks.task import MODEL, Trained

WITHOUT_NETWORK = "the model without its network"
HELD_OUT, TEST = "held-out healthy running", "test recording"
_LARGER = 1.25
_RISES_OF_A_TOTAL = 30  # a setting that was turned up a few times is none
_MOSTLY = 0.9
_MOST_FALSE_ALARMS = 0.05


@dataclass(frozen=True)
class Stretch:
    """A stretch of running, with each method's scores. Any above THRESHOLD is an alarm."""

    name: str
    frames: Floats
    verdicts: Verdicts
    scores: dict[str, Floats]
    judged: float  # the share of its frames that lie in a window

    def alarms(self, method: str = MODEL) -> int:
        return int((self.scores[method] > THRESHOLD).sum())

    def __len__(self) -> int:
        return len(self.verdicts.ends)


class Judges:
    """A node, and the baselines. Each of those alarms above its highest score on `learned`."""

    def __init__(self, node: Node, learned: Floats, context: int) -> None:
        self.node, self.context = node, context
        present = learned[np.isfinite(learned[:, 0])]
        self.mean, variances = present.mean(axis=0), present.var(axis=0)
        ridge = np.diag(1e-4 * variances + (1e-4 * self.mean) ** 2 + 1e-24)
        covariance = np.atleast_2d(np.cov(present.T, ddof=0)) + ridge
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        self.loudness = (
            np.log(np.exp(present).sum(axis=1).mean()) if node.readings.spectra else None
        )
        scores = self._baselines(learned)
        self.highest = {name: float(np.nanmax(each)) for name, each in scores.items()}

    def _baselines(self, frames: Floats) -> dict[str, Floats]:
        """A score for the window that begins at each frame."""

        def means(values: Floats) -> Floats:
            padded = np.concatenate([values, np.full((self.context, *values.shape[1:]), np.nan)])
            return np.asarray(sliding_window_view(padded, self.context, axis=0).mean(axis=-1))

        white = (frames - self.mean) @ self.whitening
        scores = {
            "Mahalanobis distance of each frame": np.sqrt(means((white**2).sum(axis=1))),
            "Mahalanobis distance of the mean": np.linalg.norm(means(white), axis=1),
        }
        if self.loudness is not None:  # by Parseval, the bands' energy is the mean square
            louder = np.log(means(np.exp(frames).sum(axis=1))) - self.loudness
            scores["distance from the healthy RMS"] = np.abs(louder)
        return scores

    def judge(self, name: str, frames: Floats) -> Stretch:
        verdicts = self.node.watch(frames)
        scores = {MODEL: verdicts.scores, WITHOUT_NETWORK: verdicts.distances}
        for method, each in self._baselines(frames).items():
            scores[method] = each[verdicts.ends - self.context] / max(self.highest[method], 1e-9)
        return Stretch(name, frames, verdicts, scores, verdicts.share_of(len(frames), self.context))


@dataclass(frozen=True)
class Evaluation:
    readings: MachineReadings
    node: Node  # the run's own
    learned: Stretch
    test: Stretch | None  # by that node
    held_out: Stretch | None  # by the trial's, as the faults are
    faults: list[Stretch]

    def alarms(self) -> Table:
        """The test's are those of the run itself."""
        stretches = [self.held_out, self.test, *(s for s in self.faults if s.name != TEST)]
        shown = [stretch for stretch in stretches if stretch]
        rows = [
            [method, *(percent(stretch.alarms(method), len(stretch)) for stretch in shown)]
            for method in self.learned.scores
        ]
        return Table(["windows with an alarm", *(stretch.name for stretch in shown)], rows)

    def areas(self) -> Table:
        assert self.held_out
        rows = [
            [method, *(f"{area_under_roc(healthy, s.scores[method]):.3f}" for s in self.faults)]
            for method, healthy in self.held_out.scores.items()
        ]
        return Table(["area under the ROC curve", *(stretch.name for stretch in self.faults)], rows)

    def summary(self) -> list[str]:
        said = [self._knowledge(), self._false_alarms()]
        said += [] if self.readings.spectra else self._poor_channels()
        if test := self.test:
            baselines = [method for method in test.scores if method not in (MODEL, WITHOUT_NETWORK)]
            best = max(baselines, key=test.alarms)
            said.append(
                f"Alarms in the {TEST}: {test.alarms()} of {len(test)} windows; "
                f"{test.alarms(WITHOUT_NETWORK)} without the network, and {test.alarms(best)} by "
                f"the best baseline, the {best}."
            )
        for stretch in (self.held_out, self.test):
            if stretch and stretch.judged < _MOSTLY and np.isnan(stretch.frames).mean() > 0.02:
                said.append(f"Only {stretch.judged:.0%} of the {stretch.name} could be judged.")
        if self.test is not None and not len(self.test):
            said.append(f"The {TEST} holds no whole window, so it was not evaluated.")
        return said

    def _poor_channels(self) -> list[str]:
        names = self.readings.recording.columns
        steps = np.nan_to_num(np.diff(self.learned.frames, axis=0))
        is_total = (steps >= 0).all(axis=0) & ((steps > 0).sum(axis=0) > _RISES_OF_A_TOTAL)
        return [
            f"{names[index]!r} wanders so far that even doubling it would raise no alarm."
            for index in self.node.unheard
        ] + [
            f"{names[index]!r} only rises, as a running total does, so it will raise an alarm in "
            "the end. Leave it out, or log its increase instead."
            for index in np.flatnonzero(is_total)
        ]

    def _knowledge(self) -> str:
        node = self.node
        said = f"It holds {node.states} healthy state{'s' * (node.states > 1)}"
        if not self.readings.taught:
            said += f", and caught {node.planted_caught:.0%} of the faults that it planted"
        if not node.vote:
            return f"{said}. The network found no rhythm, so it has no vote."
        return f"{said}. The network has earned a vote of {node.vote:.0%}."

    def _false_alarms(self) -> str:
        if not (held := self.held_out):
            return "There is too little running to hold any out, so false alarms were not counted."
        said = f"False alarms with the last fifth held out: {held.alarms()} of {len(held)} windows."
        if held.alarms() > _MOST_FALSE_ALARMS * len(held):
            said += (
                " That part has been learned since, but the machine was still showing new states:"
                " record for longer."
            )
        return said


@working("evaluating the alarm")
def evaluate(run: Trained) -> Evaluation:
    """Two faults are made from the held-out running, so that any recording has something to find.

    Backwards, every frame is healthy and only their order is not.
    """
    readings, context = MachineReadings.of(run.examples), run.recipe.context
    own = Judges(readings.node(run), readings.healthy, context)
    test = readings.exact_frames(readings.test) if readings.test else None
    found = Evaluation(
        readings,
        own.node,
        own.judge("learned", readings.healthy),
        None if test is None else own.judge(TEST, test),
        None,
        [],
    )
    earlier, later = _hold_out(readings, context)
    node = Node(run.recipe, readings)
    try:
        node.learn(readings.with_lesson(earlier))
    except CannotLearn:
        return found
    trial = Judges(node, earlier, context)
    if not (held_out := trial.judge(HELD_OUT, later)):
        return found
    larger = later + 2 * np.log(_LARGER) if readings.spectra else _LARGER * later
    faults = {TEST: test, "made a quarter larger": larger, "played backwards": later[::-1]}
    judged = (trial.judge(name, frames) for name, frames in faults.items() if frames is not None)
    return replace(found, held_out=held_out, faults=[stretch for stretch in judged if stretch])


def _hold_out(readings: MachineReadings, context: int) -> tuple[Floats, Floats]:
    """All but the last fifth of each file, and those fifths. A short file stays whole."""
    frames, earlier, later = readings.healthy, [], []
    gap = np.full((1, frames.shape[1]), np.nan)
    for file in np.split(frames, [readings.frame_count(row) for row in readings.recording.starts]):
        held = len(file) // 5 if len(file) // 5 > context else 0
        earlier += [gap, file[: len(file) - held]]
        later += [gap, file[len(file) - held :]]
    return np.vstack(earlier[1:]), np.vstack(later[1:])


def area_under_roc(healthy: Floats, faulty: Floats) -> float:
    """The chance that a faulty window outscores a healthy one. A tie counts a half."""
    ordered = np.sort(healthy)
    below = np.searchsorted(ordered, faulty, "left") + np.searchsorted(ordered, faulty, "right")
    return float(below.mean() / (2 * len(healthy)))


def previous_frame_bits(readings: MachineReadings, context: int) -> float:
    """The validation loss if each value is predicted from its last, by least squares."""
    training, validation = readings.parts(context)
    is_whole = np.isfinite(training.targets[:, 0])
    x, y = training.inputs[is_whole], np.nan_to_num(training.targets[is_whole])
    slope = (x * y).sum(axis=0) / np.maximum((x * x).sum(axis=0), 1e-12)
    scale = np.maximum(np.sqrt(((y - slope * x) ** 2).mean(axis=0)), 1e-3)
    scored = validation.scored(1)
    expected = slope * validation.inputs[scored]
    losses = gaussian_forward(expected, np.log(scale), validation.targets[scored])
    return float(losses.mean()) / math.log(2)
