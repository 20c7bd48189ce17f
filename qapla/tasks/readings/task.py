"""The part of a task that any sensor's has."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.progress import say_notes
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.formats import (
    DESCRIPTION,
    FRAMES_FILE,
    R,
    load_saved_readings,
    readings_from_image,
    save_readings,
)
from qapla.tasks.readings.readings import Recording
from qapla.tasks.task import Task, Trained


class ReadingsTask(Task[R]):
    kind: type[R]
    is_hourly: bool  # else the readings come at a steady rate
    channels: int  # at most

    options = ("readings", "column", "rate", "test")
    folder = "readings"
    files = (DESCRIPTION, "recording.npy", "test.npy", FRAMES_FILE)
    loss_unit = "bits per value"
    notebooks = ("09a_gaussian_and_laplace", "18a_what_it_sensed")

    @abstractmethod
    def simulated(self) -> R: ...

    @abstractmethod
    def split(self, recording: Recording, test: Recording | None = None) -> R:
        """Holds back the later readings for the report."""

    @abstractmethod
    def sensor(self, rate: float | None) -> R:
        """No readings, but the rate and channels of a board's own sensor."""

    def read(self, recipe: Recipe, options: Options) -> R:
        if not options.readings:
            if stated := options.stated(self.options[1:]):
                raise QaplaError(
                    f"--{stated[0]} needs a file of readings.\nName one with --readings."
                )
            return replace(self.simulated(), is_simulated=True)
        column, rate = options.column, options.rate
        recording = self.read_recording(options.readings, column, rate)
        test = (
            None
            if options.test is None
            else self.read_recording(options.test, column, rate, recording)
        )
        return self.split(recording, test)

    def read_recording(
        self,
        path: str | Path,
        column: str | Sequence[str] | None = None,
        rate: float | None = None,
        like: Recording | None = None,
    ) -> Recording:
        """`like` is what a model learned from: its columns and rate are the defaults."""
        from qapla.tasks.readings.files import read_file  # pandas takes a second to import

        return read_file(path, self.is_hourly, self.channels, column, rate, like)

    def open(
        self, run: Trained, path: str | Path, column: str | Sequence[str] | None, rate: float | None
    ) -> tuple[R, Recording]:
        """A run's readings, and another file that is read as they were."""
        readings = self.kind.of(run.examples)
        recording = self.read_recording(path, column, rate, readings.recording)
        say_notes(recording.name, recording.notes)
        return readings, recording

    def collection(self, options: Options) -> R:
        return self.sensor(options.rate).collection(options.collect)

    def save(self, examples: R, folder: Path) -> None:
        save_readings(examples, self.name, folder)

    def load(self, folder: Path) -> R:
        return load_saved_readings(self.kind, self.name, folder)

    def from_image(self, image: bytes) -> R:
        return readings_from_image(self.kind, image)

    def engine(self, recipe: Recipe, examples: R) -> ReadingsEngine:
        return ReadingsEngine(recipe, examples)

    def guessing_bits(self, recipe: Recipe, examples: R) -> float:
        """Readings have no uniform guess, so this is the model before its first step."""
        return self.engine(recipe, examples).validation_bits()

    def _fitting(self, readings: R, most: int) -> R:
        """Without the early readings, if more than `most` would be learned."""
        if (dropped := readings.learned - most) <= 0:
            return readings
        whole = readings.recording
        note = f"early readings left out, as a board has no room for them: {dropped:,}"
        return replace(
            readings, recording=replace(whole[dropped:], notes=(*whole.notes, note)), learned=most
        )
