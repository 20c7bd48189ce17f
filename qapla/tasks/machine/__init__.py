"""A machine: learning its healthy running, and raising an alarm at anything else."""

from dataclasses import replace

from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.tasks.machine.evaluation import evaluate, previous_frame_bits
from qapla.tasks.machine.frames import HOP, cycle_frames, frame_count, frames_of
from qapla.tasks.machine.node import Node
from qapla.tasks.machine.presets import CHANNELS, SIGNALS, VIBRATION
from qapla.tasks.machine.readings import MachineReadings, SignalsReadings
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.readings.node import CannotLearn
from qapla.tasks.readings.readings import Pace, Recording
from qapla.tasks.readings.task import ReadingsTask
from qapla.tasks.task import Baseline, Trained

# The smallest board's flash keeps so many values of raw readings, or else frames.
MOST_VALUES, MOST_FRAMES = 640_000, 40_000

FRAME_SECONDS = 0.32
_AMPLE_FRAMES, _ENOUGH_FRAMES = 800, 180
_CYCLE_FRAMES, _MOST_CYCLE_FRAMES = 11, 14  # the presets' window is 16
_MOST_LENGTHENED = 5  # a slower cycle is a change of states, and its verdicts would come too late
_USUAL_RATE = 200
_RATES = (1000, 500, 250, 200, 125, 100, 50, 40, 25, 20, 10, 8, 5, 4, 2, 1)  # each divides 1,000


class MachineTask(ReadingsTask[MachineReadings]):
    name = "vibration"
    heads = ("gaussian",)
    presets = (VIBRATION,)
    notebooks = ("09a_gaussian_and_laplace", "18b_healthy_states", "18a_what_it_sensed")
    pace: Pace = "fast"
    kind, channels = MachineReadings, 3
    sketch = "detect"

    def simulated(self) -> MachineReadings:
        return self.split(simulated_machine(), simulated_machine(72, "rhythm", seed=2))

    def split(self, recording: Recording, test: Recording | None = None) -> MachineReadings:
        """Nothing is held back. What is too much to send raw is sent as frames."""
        recording = replace(recording, times=None)
        readings = self.kind(recording, len(recording), self._spectra(recording), test)
        readings = self._fitting(readings, readings.readings_in(MOST_FRAMES))
        fits_lesson = readings.frame_count(readings.learned) <= readings.most_frames
        if fits_lesson and readings.recording.values.size <= MOST_VALUES:
            return readings
        return replace(readings, kept=readings.encode(readings.with_lesson(readings.healthy)))

    def _spectra(self, recording: Recording) -> int:
        """Frames are shorter where they would be too few, and longer so that a cycle fits."""
        in_all = frame_count(len(recording), 1)
        spectra = min(_usual_spectra(recording.rate), max(2, in_all // _AMPLE_FRAMES))
        cycle = cycle_frames(frames_of(recording[: MOST_VALUES // self.channels], spectra))
        longer = min(round(spectra * cycle / _CYCLE_FRAMES), in_all // _ENOUGH_FRAMES)
        longer = min(longer, _MOST_LENGTHENED * spectra)
        fits_then = cycle * spectra <= _MOST_CYCLE_FRAMES * longer
        return longer if cycle > _MOST_CYCLE_FRAMES and fits_then else spectra

    def reuse(self, stored: MachineReadings, options: Options) -> MachineReadings:
        """An earlier release held some back, and a new run learns all."""
        stored = super().reuse(stored, options)
        if len(stored.later):
            return replace(
                self.split(stored.recording, stored.test), is_simulated=stored.is_simulated
            )
        return stored

    def sensor(self, rate: float | None) -> MachineReadings:
        if rate is not None and rate not in _RATES:
            raise QaplaError(
                f"The sensor cannot be read at {rate:g} Hz.\n"
                f"It is read {', '.join(map(str, _RATES))} times a second."
            )
        rate = rate or _USUAL_RATE
        return MachineReadings.of_frames("sensor", b"", self.channels, _usual_spectra(rate), rate)

    def baseline(self, recipe: Recipe, examples: MachineReadings) -> Baseline:
        return Baseline("each value from its last", previous_frame_bits(examples, recipe.context))

    def sketch_headers(self, run: Trained | None) -> dict[str, str]:
        if run:
            return self.kind.of(run.examples).node(run).header()
        readings = self.simulated()
        node = Node(readings.fit(readings.preset), readings)
        node.learn(readings.healthy)
        return node.header()

    def summary(self, run: Trained) -> list[str]:
        try:
            return evaluate(run).summary()
        except CannotLearn as error:  # a board that failed is still pulled
            return str(error).splitlines()

    def node_sections(self, run: Trained) -> list[object]:
        from qapla.tasks.machine.report import machine_sections  # matplotlib is slow to import

        return machine_sections(run)


class SignalsTask(MachineTask):
    name = "signals"
    presets = (SIGNALS,)
    kind, pace, channels = SignalsReadings, "slow", CHANNELS

    def simulated(self) -> MachineReadings:
        return self.split(simulated_motor(), simulated_motor(300, "hot", seed=2))

    def _spectra(self, recording: Recording) -> int:
        return 0

    def sensor(self, rate: float | None) -> MachineReadings:
        raise QaplaError(
            "The firmware has no driver for slow channels.\nGive it a file with --readings, or "
            "read your sensors in a sketch of your own: see `qapla library`."
        )


def machine_task(recipe: Recipe) -> MachineTask:
    return SignalsTask() if recipe.task == SignalsTask.name else MachineTask()


def _usual_spectra(rate: float) -> int:
    return min(max(2, int(FRAME_SECONDS * rate / HOP + 0.5)), 4096)
