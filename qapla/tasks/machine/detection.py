"""What `detect` finds in a recording."""

import math
from dataclasses import dataclass

import numpy as np

from qapla.errors import QaplaError
from qapla.tasks.machine.node import CHANGES, THRESHOLD, Verdicts
from qapla.tasks.machine.readings import MachineReadings
from qapla.tasks.readings.readings import Recording
from qapla.tasks.task import Trained

LEAST_JUDGED = 0.5


@dataclass(frozen=True)
class Event:
    start: float  # in seconds, of its first window that raised an alarm
    end: float  # and of its last
    peak: float
    cause: str  # at the peak: a channel's name, or a band in Hz
    change: str  # of that cause: "higher", "lower" or "rhythm"

    def __str__(self) -> str:
        change = "out of rhythm" if self.change == "rhythm" else self.change
        return (
            f"{self.start:,.1f} to {self.end:,.1f} s: {self.cause} is {change}, "
            f"with scores up to {self.peak:,.1f}"
        )


@dataclass(frozen=True)
class Detection:
    seconds: list[float]  # at which each window ends
    scores: list[float]  # how unusual each is
    threshold: float
    alarms: int  # how many scores are above it
    events: list[Event]
    judged: float  # the share of the recording that lies in a window
    read: str  # what was read


def detect_in(run: Trained, readings: MachineReadings, recording: Recording) -> Detection:
    frames, context = readings.exact_frames(recording), run.recipe.context
    verdicts = readings.node(run).watch(frames)
    needed = (
        f"A window needs {readings.seconds(context + 1):.3g} seconds with no gap, "
        "from a sensor that is not stuck."
    )
    if not len(verdicts.ends):
        raise QaplaError(f"{recording.name} holds no window to score.\n{needed}")
    judged, alarms = verdicts.share_of(len(frames), context), int(verdicts.alarms.sum())
    if judged < LEAST_JUDGED:
        raise QaplaError(
            f"Only {math.floor(100 * judged)}% of {recording.name} could be judged, which is too "
            f"little. There, {alarms:,} of {len(verdicts.ends):,} windows raise an alarm.\n{needed}"
        )
    return Detection(
        [_end_of(end, readings, recording) for end in verdicts.ends.tolist()],
        verdicts.scores.tolist(),
        THRESHOLD,
        alarms,
        events_of(verdicts, readings, recording, context),
        judged,
        recording.summary,
    )


def events_of(
    verdicts: Verdicts, readings: MachineReadings, recording: Recording, context: int
) -> list[Event]:
    events, scores, alarms = [], verdicts.scores, np.flatnonzero(verdicts.alarms)
    for windows in np.split(alarms, np.flatnonzero(np.diff(verdicts.events[alarms])) + 1):
        if not len(windows):
            continue
        first, last = verdicts.ends[windows[[0, -1]]].tolist()
        peak = windows[scores[windows].argmax()]
        events.append(
            Event(
                _time_of(readings.first_reading(first - context), recording),
                _end_of(last, readings, recording),
                float(scores[peak]),
                readings.cause(int(verdicts.causes[peak])),
                CHANGES[verdicts.changes[peak]],
            )
        )
    return events


def _time_of(reading: int, recording: Recording) -> float:
    return reading / recording.rate if recording.times is None else float(recording.times[reading])


def _end_of(frames: int, readings: MachineReadings, recording: Recording) -> float:
    end = readings.readings_in(frames)
    if recording.times is None:
        return end / recording.rate
    return _time_of(end - 1, recording) + 1 / recording.rate
