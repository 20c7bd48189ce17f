"""What every sensor's task shares: reading files, and how runs and boards store the readings."""

import io
import json
import struct
import zlib
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qapla.errors import QaplaError
from qapla.files import sha256, write_bytes, write_text
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.progress import say_notes
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.readings import Readings, Recording
from qapla.tasks.task import Task, Trained

R = TypeVar("R", bound=Readings)
FORMAT = 1
DESCRIPTION = "readings.json"
FRAMES_FILE = "frames.bin"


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
        if options.test is None:
            return self.split(recording)
        return self.split(recording, self.read_recording(options.test, column, rate, recording))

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
        """Writes recording.npy, any test.npy or frames.bin, and, last, readings.json."""
        saved: dict[str, Any] = {"format": FORMAT, "job": self.name}
        saved |= {key: getattr(examples, key) for key in ("learned", "spectra", "is_simulated")}
        for part in ("recording", "test"):
            if recording := getattr(examples, part):
                saved[part] = _save(recording, folder / f"{part}.npy")
        if examples.kept:
            write_bytes(folder / FRAMES_FILE, examples.kept)
            saved["kept"] = {"sha256": examples.sha256, "crc": zlib.crc32(examples.kept)}
        write_text(folder / DESCRIPTION, json.dumps(saved, indent=2) + "\n")

    def load(self, folder: Path) -> R:
        try:
            saved = json.loads((folder / DESCRIPTION).read_bytes())
            if (version := saved.pop("format")) != FORMAT:
                raise QaplaError(
                    f"The readings in {folder} are stored in format {version!r}, and this version "
                    f"reads format {FORMAT}. Upgrade qapla."
                )
            if (task := saved.pop("job")) != self.name:
                raise QaplaError(
                    f"The readings in {folder} are for the task {task}, not {self.name}.\n"
                    f"Use the recipe {task}."
                )
            for part in saved.keys() & {"recording", "test"}:
                saved[part] = _load(saved[part], folder / f"{part}.npy")
            if kept := saved.get("kept"):
                saved["kept"] = _read_unchanged(folder / FRAMES_FILE, kept["sha256"])
            return self.kind(**saved)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise QaplaError(
                f"Cannot read the readings saved in {folder}: {error}\n"
                "Restore the folder from a copy, or start again from the original file."
            ) from None

    def from_image(self, image: bytes) -> R:
        try:
            return self.kind.from_image(image)
        except (ValueError, KeyError, TypeError, struct.error) as error:
            raise QaplaError(
                f"The board's readings cannot be read: {error}.\nStart the run again."
            ) from error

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


def _save(recording: Recording, path: Path) -> dict[str, Any]:
    """A column for each channel, after one of times if there are any. Returns the other fields."""
    buffer, times = io.BytesIO(), recording.times
    np.save(buffer, recording.values if times is None else np.c_[times, recording.values])
    write_bytes(path, buffer.getvalue())
    about = {key: value for key, value in vars(recording).items() if key not in ("values", "times")}
    return about | {"sha256": sha256(buffer.getvalue())}


def _load(about: dict[str, Any], path: Path) -> Recording:
    table = np.load(io.BytesIO(_read_unchanged(path, about.pop("sha256"))))
    about |= {key: tuple(about[key]) for key in ("columns", "notes")}
    channels = len(about["columns"])
    times = table[:, 0] if table.shape[1] > channels else None
    return Recording(values=table[:, -channels:].astype(np.float32), times=times, **about)


def _read_unchanged(path: Path, digest: str) -> bytes:
    if sha256(data := path.read_bytes()) != digest:
        raise ValueError(f"{path.name} has changed since it was saved.")
    return data
