"""What every sensor's task shares: reading files, and how runs and boards store the readings."""

import io
import json
import struct
import zlib
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qapla.errors import QaplaError
from qapla.files import sha256, write_bytes, write_text
from qapla.model.own_layers import with_layers
from qapla.model.recipe import Recipe
from qapla.options import CHOICES, Options, flag_of, sources
from qapla.progress import say_notes
from qapla.tables import Finding
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.node import NEEDS_C
from qapla.tasks.readings.readings import Pace, Readings, Recording
from qapla.tasks.task import Task, Trained

R = TypeVar("R", bound=Readings)
FORMAT = 4  # docs/run-folder.md says what the earlier ones lack
DESCRIPTION = "readings.json"
FRAMES_FILE, NODE_FILE = "frames.bin", "node.bin"
_NODES_OPTIMISER = (
    "This run had an optimiser of its own, which the firmware's node lacks. Wherever the node "
    "trains a network again below, as in a trial on part of the readings, it uses the recipe's."
)


class ReadingsTask(Task[R]):
    kind: type[R]
    pace: Pace
    channels: int  # at most

    options: tuple[str, ...] = ("readings", *CHOICES, "test")
    folder = "readings"
    files = (DESCRIPTION, "recording.npy", "test.npy", FRAMES_FILE, NODE_FILE)
    loss_unit = "bits per value"
    notebooks: tuple[str, ...] = ("09a_gaussian_and_laplace", "18a_what_it_sensed")

    @abstractmethod
    def simulated(self) -> R: ...

    @abstractmethod
    def split(self, recording: Recording, test: Recording | None = None) -> R:
        """Chooses what a board is to get, and how it makes frames of that."""

    @abstractmethod
    def sensor(self, rate: float | None) -> R:
        """No readings, but the rate and channels of a board's own sensor."""

    @abstractmethod
    def node_sections(self, run: Trained) -> list[object]:
        """The report on how the firmware's node does its job with the run's model."""

    def checked(self, recording: Recording) -> Recording:
        """With the sensor's faults as missing values, where making frames does not find them."""
        return recording

    def read(self, recipe: Recipe, options: Options) -> R:
        if options.readings is None:
            if stated := options.stated(self.options[1:]):
                raise QaplaError(
                    f"{flag_of(stated[0])} needs a file of readings.\nName one with --readings."
                )
            return replace(self.simulated(), is_simulated=True)
        from qapla.tasks.readings.stretches import read_files  # pandas takes a second to import

        given = sources(options.readings)
        recording = self.checked(read_files(given, self.pace, self.channels, options))
        if options.test is None:
            return self.split(recording)
        test = self.read_recording(
            options.test, recording, column=options.column, rate=options.rate
        )
        if test.unchecked.tobytes() in recording.unchecked.tobytes():
            raise QaplaError(
                f"The readings of --test are in {recording.name}, which the model learns from.\n"
                "Give a recording that it has not seen, or leave --test out."
            )
        return self.split(recording, test)

    def reuse(self, stored: R, options: Options) -> R:
        """A new run learns them afresh, and knows nothing that a board has learned since."""
        return replace(super().reuse(stored, options), version=self.kind.version, taught=None)

    def read_recording(
        self, source: Any, like: Recording | None = None, **choices: Any
    ) -> Recording:
        """`like` is what a model learned from: its columns, rate and choices are the defaults."""
        # pandas takes a second to import.
        from qapla.tasks.readings.files import read_file
        from qapla.tasks.readings.mismatch import mismatches

        read = read_file(source, self.pace, self.channels, like, Options(**choices))
        recording = self.checked(read)
        hints = mismatches(recording, like, self.pace) if like else []
        return replace(recording, notes=(*recording.notes, *hints))

    def open(self, run: Trained, source: Any, options: Options) -> tuple[R, Recording]:
        """A run's readings, and another file that is read as they were."""
        readings = self.kind.of(run.examples)
        recording = self.read_recording(source, readings.recording, **_choices(options))
        say_notes(recording.name, [recording.summary])
        return readings, recording

    def collection(self, options: Options) -> R:
        return self.sensor(options.rate).collection(options.collect)

    def save(self, examples: R, folder: Path) -> None:
        """Writes recording.npy, any test.npy, frames.bin or node.bin, and, last, readings.json."""
        saved: dict[str, Any] = {"format": FORMAT, "job": self.name}
        plain = ("learned", "spectra", "is_simulated", "version", *examples.facts)
        saved |= {key: getattr(examples, key) for key in plain}
        for part in ("recording", "test"):
            if recording := getattr(examples, part):
                saved[part] = _save(recording, folder / f"{part}.npy")
        if examples.kept:
            write_bytes(folder / FRAMES_FILE, examples.kept)
            saved["kept"] = {"sha256": sha256(examples.kept), "crc": zlib.crc32(examples.kept)}
        if examples.taught:
            write_bytes(folder / NODE_FILE, examples.taught)
            saved["taught"] = {"sha256": sha256(examples.taught)}
        write_text(folder / DESCRIPTION, json.dumps(saved, indent=2) + "\n")

    def load(self, folder: Path) -> R:
        try:
            saved = json.loads((folder / DESCRIPTION).read_bytes())
            if (version := saved.pop("format")) not in range(1, FORMAT + 1):
                raise QaplaError(
                    f"The readings in {folder} are stored in format {version!r}, and this version "
                    f"reads up to format {FORMAT}. Upgrade qapla."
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
            if taught := saved.get("taught"):
                saved["taught"] = _read_unchanged(folder / NODE_FILE, taught["sha256"])
            return self.kind(**{"version": 1} | saved)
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
        return self.engine(with_layers(recipe, {}), examples).validation_bits()

    def sections(self, run: Trained) -> list[object]:
        if run.recipe.layers:
            return [Finding(NEEDS_C)]
        has_own_optimiser = run.manifest.get("numpy_only", {}).get("optimiser")
        return [Finding(_NODES_OPTIMISER)] * bool(has_own_optimiser) + self.node_sections(run)

    def _fitting(self, readings: R, most: int) -> R:
        """Without the early readings, if more than `most` would be learned."""
        if (dropped := readings.learned - most) <= 0:
            return readings
        whole = readings.recording
        note = f"early readings left out, as a board has no room for them: {dropped:,}"
        return replace(
            readings, recording=replace(whole[dropped:], notes=(*whole.notes, note)), learned=most
        )


def _choices(options: Options) -> dict[str, Any]:
    return {name: getattr(options, name) for name in CHOICES}


def _save(recording: Recording, path: Path) -> dict[str, Any]:
    """A column for each channel, after one of times if there are any. Returns the other fields."""
    buffer, times = io.BytesIO(), recording.times
    np.save(buffer, recording.values if times is None else np.c_[times, recording.values])
    write_bytes(path, buffer.getvalue())
    about = {
        key: it for key, it in vars(recording).items() if key not in ("values", "times", "raw")
    }
    return about | {"sha256": sha256(buffer.getvalue())}


def _load(about: dict[str, Any], path: Path) -> Recording:
    table = np.load(io.BytesIO(_read_unchanged(path, about.pop("sha256"))))
    about |= {key: tuple(about.get(key, ())) for key in ("columns", "notes", "starts")}
    channels = len(about["columns"])
    times = table[:, 0] if table.shape[1] > channels else None
    return Recording(values=table[:, -channels:].astype(np.float32), times=times, **about)


def _read_unchanged(path: Path, digest: str) -> bytes:
    if sha256(data := path.read_bytes()) != digest:
        raise ValueError(f"{path.name} has changed since it was saved.")
    return data
