"""A machine: learning its healthy vibration, and raising an alarm at anything else."""

from dataclasses import replace
from typing import Literal

import numpy as np

from qapla.errors import QaplaError
from qapla.model.presets import QUICK
from qapla.model.recipe import Recipe
from qapla.tasks.machine.evaluation import evaluate, previous_frame_bits
from qapla.tasks.machine.frames import (
    HOP,
    MachineReadings,
    cycle_frames,
    frame_count,
    frames_of,
    readings_in,
)
from qapla.tasks.readings.readings import Recording
from qapla.tasks.readings.task import ReadingsTask
from qapla.tasks.task import Baseline, Trained

VIBRATION = QUICK.replace(
    name="vibration",
    head="gaussian",
    width=16,
    heads=1,
    feed_forward=32,
    bigram_rows=0,
    batch=8,
    steps=400,
    frames_a_step=2,
    learning_rate=0.005,
    muon_rate=0.02,
    weight_decay=1.0,
    order="windows",
    evaluations=10,
)
MOST_VALUES = 640_000  # of all channels together, which the smallest board keeps in its flash

FRAME_SECONDS = 0.32
_AMPLE_FRAMES, _ENOUGH_FRAMES = 400, 180
_CYCLE_FRAMES, _MOST_CYCLE_FRAMES = 11, 14  # the presets' window is 16
_USUAL_RATE = 200
_RATES = (1000, 500, 250, 200, 125, 100, 50)  # an MPU-6050 divides 1,000 a second

Fault = Literal["rhythm", "imbalance"]
# A cycle's four strokes: how long each lasts, the shaft's turns a second, and the shaking in g.
_STROKES = np.array([(1.3, 18, 0.03), (0.9, 31, 0.06), (1.1, 44, 0.04), (0.7, 25, 0.015)])


class MachineTask(ReadingsTask[MachineReadings]):
    name = "vibration"
    heads = ("gaussian",)
    presets = (VIBRATION,)
    kind, pace, channels = MachineReadings, "fast", 3

    def simulated(self) -> MachineReadings:
        return self.split(simulated_machine(), simulated_machine(72, "rhythm", seed=2))

    def split(self, recording: Recording, test: Recording | None = None) -> MachineReadings:
        """Holds back the last fifth."""
        recording, test = replace(recording, times=None), test and replace(test, times=None)
        learned = len(recording) - len(recording) // 5
        fitting = MOST_VALUES // recording.values.shape[1]
        spectra = _spectra_for(recording[max(learned - fitting, 0) : learned])
        most = min(fitting, readings_in(MachineReadings.most_frames, spectra))
        return self._fitting(MachineReadings(recording, learned, spectra, test), most)

    def sensor(self, rate: float | None) -> MachineReadings:
        if rate is not None and rate not in _RATES:
            raise QaplaError(
                f"The sensor cannot be read at {rate:g} Hz.\n"
                f"It is read {', '.join(map(str, _RATES))} times a second."
            )
        rate = rate or _USUAL_RATE
        return MachineReadings.of_frames("sensor", b"", self.channels, _usual_spectra(rate), rate)

    def baseline(self, recipe: Recipe, examples: MachineReadings) -> Baseline:
        return Baseline("each band from its last value", previous_frame_bits(examples))

    def summary(self, run: Trained) -> list[str]:
        return evaluate(run).summary()

    def sections(self, run: Trained) -> list[object]:
        from qapla.tasks.machine.report import machine_sections  # matplotlib is slow to import

        return machine_sections(run)


def _usual_spectra(rate: float) -> int:
    return max(2, round(FRAME_SECONDS * rate / HOP))


def _spectra_for(learned: Recording) -> int:
    """Frames are shorter where they would be too few, and longer where a cycle would not fit."""
    in_all = frame_count(len(learned), 1)
    spectra = min(_usual_spectra(learned.rate), max(2, in_all // _AMPLE_FRAMES))
    if (cycle := cycle_frames(frames_of(learned, spectra))) > _MOST_CYCLE_FRAMES:
        return max(spectra, min(round(spectra * cycle / _CYCLE_FRAMES), in_all // _ENOUGH_FRAMES))
    return spectra


def simulated_machine(seconds: int = 360, fault: Fault | None = None, seed: int = 1) -> Recording:
    """A machine that repeats four strokes, as an accelerometer on its frame would feel it.

    With the fault "rhythm", the second and third strokes change places. Each stroke is still
    normal, and the machine is no louder.
    """
    random = np.random.RandomState(seed)  # unlike Generator's, its numbers never change
    count = seconds * _USUAL_RATE
    order = np.tile([0, 2, 1, 3] if fault == "rhythm" else [0, 1, 2, 3], seconds // 3 + 1)
    lasting = _STROKES[order, 0] * (1 + 0.04 * random.standard_normal(len(order)))
    _, turns, shaking = _STROKES[np.repeat(order, (lasting * _USUAL_RATE).astype(int))[:count]].T
    angle = 2 * np.pi * np.cumsum(turns)[:, None] / _USUAL_RATE + np.arange(3)
    wave = (2.5 if fault == "imbalance" else 1) * np.sin(angle) + 0.4 * np.sin(2 * angle)
    values = shaking[:, None] * wave * (1, 0.7, 0.4) + 0.008 * random.standard_normal((count, 3))
    name = f"simulated machine, faulty in its {fault}" if fault else "simulated machine"
    in_steps = np.round((values + np.array([0, 0, 1])) * 1024) / 1024  # with gravity
    return Recording(name, in_steps.astype(np.float32), _USUAL_RATE, ("x", "y", "z"))
