"""The alarm, as the firmware's C raises it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.tasks.machine.frames import MachineReadings, readings_in
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.readings import Recording
from qapla.tasks.task import Trained

MEASURES = ("surprise", "distance", "shift", "loudness")
LEAST_JUDGED = 0.5


class Verdicts(NamedTuple):
    """An entry for each window that lacks no reading."""

    ends: NDArray[np.intp]  # in frames
    measures: NDArray[np.float32]  # [windows, MEASURES], each as a score
    scores: NDArray[np.float32]
    threshold: float

    @property
    def alarms(self) -> NDArray[np.bool_]:
        return ~(self.scores <= self.threshold)

    def share_of(self, frames: int, context: int) -> float:
        """How much of so many frames lies in a window. Each has one before its first row."""
        covered = self.ends[:, None] - np.arange(context + 1)
        return len(np.unique(covered)) / max(frames, 1)


@dataclass(frozen=True)
class Detection:
    seconds: list[float]  # at which each window ends
    scores: list[float]  # how unusual each is
    threshold: float
    alarms: int  # how many scores are above it
    judged: float  # the share of the recording that lies in a window
    read: str  # what was read


class Detector(ReadingsEngine):
    def limits(self, weights: ArrayLike | None = None) -> Any:
        """The qp_limits that a board sets itself, for `weights` or else `model_weights`."""
        calibration, chosen = self.ffi.new("qp_calibration *"), self.pointer_to(weights)
        self.c.qp_calibration_begin(calibration, self.parts, chosen)
        while not self.c.qp_calibration_advance(calibration, self.state):
            pass
        return self.ffi.new("qp_limits *", calibration.limits)

    def detect(self, frames: Floats, weights: ArrayLike | None = None) -> Verdicts:
        limits, chosen = self.limits(weights), self.pointer_to(weights)
        verdict, ends, scores = self.ffi.new("qp_verdict *"), [], []
        for count, recent in enumerate(self._watch(frames), 1):
            if (count - recent.capacity) % self.c.QP_VERDICT_FRAMES:
                continue
            if self.c.qp_detect(verdict, self.state, chosen, self._scaling, limits, recent):
                ends.append(count)
                scores.append([*verdict.scores, verdict.score])
        table = np.array(scores, np.float32).reshape(-1, len(MEASURES) + 1)
        return Verdicts(np.array(ends, np.intp), table[:, :-1], table[:, -1], limits.threshold)


def detect_in(run: Trained, readings: MachineReadings, recording: Recording) -> Detection:
    engine = Detector(run.recipe, readings)
    frames = engine.frames_of(recording)
    verdicts = engine.detect(frames, run.weights)
    needed = (
        f"A window needs {readings.seconds(run.recipe.context + 1):.3g} seconds with no gap, "
        "from a sensor that is not stuck."
    )
    if not len(verdicts.ends):
        raise QaplaError(f"{recording.name} holds no window to score.\n{needed}")
    judged, alarms = verdicts.share_of(len(frames), run.recipe.context), int(verdicts.alarms.sum())
    if judged < LEAST_JUDGED:
        raise QaplaError(
            f"Only {math.floor(100 * judged)}% of {recording.name} could be judged, which is too "
            f"little. There, {alarms:,} of {len(verdicts.ends):,} windows raise an alarm.\n{needed}"
        )
    ends = np.array([readings_in(int(end), readings.spectra) for end in verdicts.ends])
    times, rate = recording.times, recording.rate
    seconds = ends / rate if times is None else times[ends - 1] + 1 / rate
    return Detection(
        seconds.tolist(),
        verdicts.scores.tolist(),
        verdicts.threshold,
        alarms,
        judged,
        recording.summary,
    )
