"""A recording, split and ready to train on, as firmware/data/readings.c sees it."""

import itertools
import json
import math
import re
import struct
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qapla.engine.descriptor import Descriptor
from qapla.engine.examples import IMAGE_START, Examples, framed
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.files import sha256
from qapla.model.arrays import Floats, Integers
from qapla.model.batches import dropout_masks
from qapla.model.layout import make_layout
from qapla.model.network import Batch, batch_losses
from qapla.model.random import Stream, random_bits
from qapla.model.recipe import Recipe
from qapla.tables import Finding

HOURLY = 1 / 3600
MAGIC, VERSION = b"QPRD", 1
HEADER = struct.Struct("<4sIIIIfII")  # qp_recording
IMAGE_MAGIC = b"QPRI"
IMAGE_FORM = struct.Struct("<II")  # form, bytes of `about`
RAW, FRAMES, TO_COLLECT, COLLECTED = range(4)  # the forms
_READINGS_BYTES = 4608  # QP_READINGS_BYTES
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

# How readings come: at a steady rate, as rows whose clock may jitter and skip, or once an hour.
Pace = Literal["fast", "slow", "hourly"]


@dataclass(frozen=True, eq=False)
class Recording:
    """`values` is [readings, channels], and NaN where a reading is missing."""

    name: str
    values: NDArray[np.float32] = field(repr=False)
    rate: float  # readings a second
    columns: tuple[str, ...]
    # When each reading was taken: for soil in seconds since 1970, and otherwise in seconds from
    # the first. None if they are evenly spaced at `rate`.
    times: NDArray[np.float64] | None = field(default=None, repr=False)
    is_utc: bool = False  # otherwise the times are the logger's own, in no stated zone
    notes: tuple[str, ...] = ()  # what was read, and then what was left out
    choices: Mapping[str, Any] = field(default_factory=dict)  # the options that later files inherit
    holds: bool = False  # its sensor reports only changes
    # As the sensor gave them, before its faults became missing values. A run does not keep these.
    raw: NDArray[np.float32] | None = field(default=None, repr=False)
    starts: tuple[int, ...] = ()  # the row at which each later file begins

    def __len__(self) -> int:
        return len(self.values)

    def __bool__(self) -> bool:
        """True even if empty: a collected run has no raw readings, but has a rate and columns."""
        return True

    def __getitem__(self, span: slice) -> Self:
        times = None if self.times is None else self.times[span]
        raw = None if self.raw is None else self.raw[span]
        first, end, _ = span.indices(len(self))
        starts = tuple(start - first for start in self.starts if first < start < end)
        return replace(self, values=self.values[span], times=times, raw=raw, starts=starts)

    @property
    def summary(self) -> str:
        """What was read, in one line."""
        return "; ".join(self.notes)

    @property
    def unchecked(self) -> NDArray[np.float32]:
        return self.values if self.raw is None else self.raw

    def iso_times(self) -> list[str]:
        assert self.times is not None
        moments = self.times.round().astype(np.int64).astype("datetime64[s]")
        return [f"{moment}{'+00:00' * self.is_utc}" for moment in np.datetime_as_string(moments)]


class Part(NamedTuple):
    """A qp_readings_part: a row at each frame, of which those from `first` on are its own."""

    inputs: Floats
    targets: Floats
    present: Integers  # the frames that are not missing
    first: int

    def scored(self, stride: int) -> Integers:
        """The frames at which its loss is measured."""
        return self.first + stride * np.arange((len(self.inputs) - self.first - 1) // stride)


@dataclass(frozen=True, eq=False)
class Readings(Examples):
    """A board gets the first `learned` readings of `recording`, and the report gets the rest.

    `test` is another recording for the report. With `wanted`, the readings do not exist yet: a
    board is to collect so many frames, and `recording` gives only the rate and the channels.
    """

    recording: Recording
    learned: int
    spectra: int = 0  # in a frame of vibration
    test: Recording | None = None
    is_simulated: bool = False
    kept: bytes | None = None  # frames, which a board gets in place of raw readings
    wanted: int | None = None
    version: int = 2  # of their image. 1 was learned by an earlier method
    taught: bytes | None = None

    noun = "readings"
    format = 3
    facts: ClassVar[tuple[str, ...]] = ()  # further fields, which a run's folder and the image keep

    # firmware/data/frames.h describes these.
    head: ClassVar[str]
    job: ClassVar[int]  # a qp_sensor_kind
    features: ClassVar[int]
    outputs: ClassVar[int]
    frame_bytes: ClassVar[int]
    stride: ClassVar[int]
    least_frames: ClassVar[int]
    validation_share: ClassVar[int]

    most_frames: ClassVar[int]  # that the smallest board's RAM has room for
    usual_seconds: ClassVar[int]  # for which a board collects
    time_unit: ClassVar[str]  # in which messages give that time

    @classmethod
    @abstractmethod
    def of_frames(cls, name: str, kept: bytes, channels: int, spectra: int, rate: float) -> Self:
        """As a board that reads its own sensor keeps them: frames, and no raw readings."""

    @abstractmethod
    def frames_of(self, recording: Recording) -> Floats:
        """One row for each frame, and NaN where a frame is missing."""

    @abstractmethod
    def frame_count(self, readings: int) -> int: ...

    @abstractmethod
    def seconds(self, frames: int) -> float:
        """How long it takes to complete so many frames."""

    @abstractmethod
    def decode(self, data: bytes) -> Floats:
        """The frames in the bytes of a qp_frames. `encode` is the inverse."""

    @abstractmethod
    def encode(self, frames: Floats) -> bytes: ...

    @abstractmethod
    def parts(self, context: int) -> tuple[Part, Part]:
        """The one that trains, and the one that validates."""

    @abstractmethod
    def check(self, fewest: int, context: int) -> None:
        """Refuses what qp_readings_init would, with the cause in the user's terms."""

    @abstractmethod
    def amount(self) -> str:
        """How much is learned, and how much held back."""

    @abstractmethod
    def describe_verdicts(self, sensor: Mapping[str, str]) -> str:
        """What a board has found, from the `sensor` line of its status."""

    def packed_facts(self) -> bytes:
        """What follows the readings in their image. `with_facts` is the inverse."""
        return b""

    def with_facts(self, packed: bytes) -> Self:
        return self

    def stated(self) -> dict[str, Any]:
        """The fields of a qp_soil."""
        return {"dry_at": math.nan}

    @property
    def outdated(self) -> str | None:
        if self.version < Readings.version:
            return (
                "an earlier release trained this run, and readings are now learned in another way"
            )
        return None

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        return self.recording.name

    @cached_property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        said = [self.recording.summary] * bool(self.recording.notes)
        if self.test and self.test.notes:
            said.append(f"for the test, {self.test.name}: {self.test.summary}")
        return tuple(said)

    def with_taught(self, taught: bytes | None) -> Self:
        return self if taught == self.taught else replace(self, taught=taught)

    def metadata(self) -> dict[str, str]:
        recording = self.recording
        return {"columns": ", ".join(recording.columns), "rate": f"{recording.rate:.3g} Hz"}

    def manifest_notes(self) -> dict[str, list[str]]:
        return {"read": list(self.notes)}

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(self.recording.columns)})"

    def caveats(self) -> list[Finding]:
        text = "These readings are simulated. To learn your own, train on a file of readings."
        return [Finding(text)] if self.is_simulated else []

    def describe(self) -> str:
        return f"{self.label}{', not a measurement' * self.is_simulated}: {self.amount()}"

    @property
    def earlier(self) -> Recording:
        return self.recording[: self.learned]

    @property
    def later(self) -> Recording:
        return self.recording[self.learned :]

    @cached_property
    def sha256(self) -> str:  # type: ignore[override]
        return sha256(self.kept or self.raw_bytes())

    @property
    def held_back_sha256(self) -> str | None:
        if not (len(self.later) or self.test):
            return None
        return sha256(b"".join(part.values.tobytes() for part in (self.later, self.test) if part))

    @cached_property
    def frames(self) -> Floats:
        """Those that a board makes of the earlier readings."""
        return self.decode(self.kept) if self.kept else self.frames_of(self.earlier)

    @cached_property
    def present(self) -> Integers:
        """The frames that are not missing."""
        return np.flatnonzero(np.isfinite(np.c_[self.frames][:, 0]))

    @property
    def training_frames(self) -> int:
        count = len(self.present) if self.wanted is None else self.wanted
        return count - count // self.validation_share

    def collection(self, duration: str | None, longest: float = math.inf) -> Self:
        """Readings like these, for a board to collect. `longest` limits only the usual time."""
        seconds = _seconds_in(duration) if duration else min(self.usual_seconds, longest)
        wanted = self.frame_count(round(seconds * self.recording.rate))
        return type(self)(self.recording[:0], 0, self.spectra, wanted=wanted)

    def after_replay(self, collected: "Readings") -> "Readings":
        """What a stand-in collected when it replayed these, under their names."""
        labels = ("name", "columns", "notes", "choices", "holds")
        named = replace(
            collected.recording, **{key: getattr(self.recording, key) for key in labels}
        )
        return replace(collected, recording=named, is_simulated=self.is_simulated)

    def fewest_frames(self, recipe: Recipe) -> int:
        return max(self.least_frames, 6 * (self.stride * (recipe.context - 1) + 2))

    def fit(self, recipe: Recipe) -> Recipe:
        if recipe.head != self.head:
            raise QaplaError(
                f"The recipe {recipe.name!r} cannot learn {self.noun}: its head is {recipe.head}."
            )
        if recipe.bits:
            raise QaplaError(
                f"8-bit products are for text, and the recipe {recipe.name!r} learns {self.noun}.\n"
                'Leave `products` at "float32".'
            )
        fewest = self.fewest_frames(recipe)
        if self.wanted is None:
            self.check(fewest, recipe.context)
        elif not fewest <= self.wanted <= self.most_frames:
            unit = self.time_unit
            low, high = (self.seconds(n) / _SECONDS[unit] for n in (fewest, self.most_frames))
            raise QaplaError(
                f"A board can learn from {math.ceil(low)}{unit} to {math.floor(high)}{unit} of "
                f"{self.noun}.\nGive --collect a time between those."
            )
        fitted = recipe.replace(features=self.features, outputs=self.outputs)
        if recipe.frames_a_step is None:
            return fitted
        # With more steps, the model would memorise so few frames.
        most = max(1, self.training_frames // recipe.frames_a_step)
        return replace(fitted, steps=min(recipe.steps, most), frames_a_step=None)

    def batches(self, recipe: Recipe) -> Iterator[Batch]:
        part, key = self.parts(recipe.context)[0], random_bits(recipe.seed, Stream.WINDOWS)
        span, end = self.stride * (recipe.context - 1) + 1, len(part.inputs)
        for step in itertools.count(1):
            numbers = (step - 1) * recipe.batch + np.arange(recipe.batch)
            drawn = part.first + random_bits(key, numbers) % max(end - part.first - span, 1)
            starts = np.r_[part.present, end][np.searchsorted(part.present, drawn)]
            yield Batch(*self._windows(part, starts, recipe), dropout_masks(recipe, step))

    def validation_bits(self, weights: Floats, recipe: Recipe) -> float:
        """Each row is scored once, in windows that advance by half a context."""
        part, half = self.parts(recipe.context)[1], recipe.context // 2
        scored = part.scored(self.stride)
        starts = scored[::half][: max(1, math.ceil(len(scored) / half) - 1)]
        tensors = make_layout(recipe).views(np.asarray(weights, np.float64))
        losses = batch_losses(Batch(*self._windows(part, starts, recipe)), tensors, recipe)
        nats = np.r_[losses[0, :half], losses[:, half:].ravel()][: len(scored)].mean()
        return float(nats) / math.log(2)

    def _windows(self, part: Part, starts: Integers, recipe: Recipe) -> tuple[Floats, Floats]:
        inputs, targets, *_ = part
        places = starts[:, None] + self.stride * np.arange(recipe.context)
        blank, within = (
            self._unusable(places, len(inputs))[..., None],
            np.minimum(places, len(inputs) - 1),
        )
        return np.where(blank, 0, inputs[within]), np.where(blank, np.nan, targets[within])

    def _unusable(self, places: Integers, end: int) -> NDArray[np.bool_]:
        """Of the rows of windows, in a part that has `end` frames."""
        return places >= end

    def node_config(self, model: Any, lesson: int) -> Any:
        """A qp_node_config. `model` is a qp_model."""
        sensor = (self.job, len(self.recording.columns), self.recording.rate)
        return load_library().ffi.new("qp_node_config *", (*sensor, lesson, self.spectra, model))

    def ram_bytes(self, recipe: Recipe) -> dict[str, int]:
        library = load_library()
        model = library.model(Descriptor(recipe, 1))
        config = self.node_config(model, len(self.frames) if self.wanted is None else self.wanted)
        engine = library.ffi.new("qp_engine *", {"model": model})
        config.engine = engine  # the run's, which the node shares
        node = library.c.qp_node_bytes(config, library.c.QP_FOR_TRAINING)
        return {"text": 0, "readings": _READINGS_BYTES + node}

    def file_bytes(self, recipe: Recipe) -> list[int]:
        collected = [] if self.wanted is None else 2 * [self.ram_bytes(recipe)["readings"]]
        return [*super().file_bytes(recipe), *collected]

    def raw_bytes(self) -> bytes:
        """A qp_recording and the earlier readings."""
        values = self.earlier.values
        data = np.where(np.isnan(values), np.float32("nan"), values).astype("<f4").tobytes()
        return self.header(len(values), zlib.crc32(data)) + data

    def replayed(self) -> bytes:
        """What a stand-in's sensor gives: all of them, and then any test recording."""
        parts = [part.unchecked for part in (self.recording, self.test) if part]
        rate = 0 if self.recording.holds else self.recording.rate  # as ports/replay takes it
        whole = replace(self.recording, values=np.concatenate(parts), rate=rate, raw=None)
        return replace(self, recording=whole, learned=len(whole)).raw_bytes()

    def image(self) -> bytes:
        source = self.recording
        if self.wanted is not None:
            form, recording = TO_COLLECT, self.header(self.wanted)
        elif self.kept:
            form, recording = FRAMES, self.header(len(self.kept) // self.frame_bytes) + self.kept
        else:
            form, recording = RAW, self.raw_bytes()
        facts = {"name": source.name, "columns": source.columns, "is_simulated": self.is_simulated}
        if source.times is not None and len(source.times):
            facts |= {"first_time": float(source.times[0]), "is_utc": source.is_utc}
        about = json.dumps(facts).encode()
        body = IMAGE_FORM.pack(form, len(about)) + recording + self.packed_facts() + about
        return framed(IMAGE_MAGIC, self.version, body)

    @classmethod
    def from_image(cls, image: bytes) -> Self:
        """The inverse of `image`, but for the readings that were held back from the board."""
        version, body = IMAGE_START.unpack_from(image)[1], image[IMAGE_START.size :]
        if not 1 <= version <= cls.version or framed(IMAGE_MAGIC, version, body) != image:
            raise ValueError("they are damaged, or of a later format")
        form, about_size = IMAGE_FORM.unpack_from(body)
        if form == TO_COLLECT:
            raise QaplaError(
                "The board is still collecting readings, and has no run to pull yet.\n"
                "`qapla monitor` shows how far it has come."
            )
        *_, channels, spectra, rate, count, _ = HEADER.unpack_from(body, IMAGE_FORM.size)
        end = len(body) - about_size
        data, about = body[IMAGE_FORM.size + HEADER.size : end], json.loads(body[end:] or "{}")
        size = count * (4 * channels if form == RAW else cls.frame_bytes)
        data, facts = data[:size], data[size:]
        name, is_simulated = str(about.get("name", "sensor")), bool(about.get("is_simulated"))
        if form in (FRAMES, COLLECTED):
            readings = cls.of_frames(name, data, channels, spectra, rate)
            columns = tuple(map(str, about.get("columns", readings.recording.columns)))
            named = replace(readings.recording, columns=columns)
            readings = replace(
                readings, recording=named, is_simulated=is_simulated, version=version
            )
            return readings.with_facts(facts)
        values = np.frombuffer(data, "<f4").reshape(count, channels)
        recording = Recording(name, values, rate, tuple(map(str, about["columns"])))
        if "first_time" in about:
            times = about["first_time"] + 3600.0 * np.arange(count)
            recording = replace(recording, rate=HOURLY, times=times, is_utc=bool(about["is_utc"]))
        return cls(
            recording, count, spectra, is_simulated=is_simulated, version=version
        ).with_facts(facts)

    def header(self, count: int = 0, crc: int = 0) -> bytes:
        """A qp_recording."""
        channels, rate = self.recording.values.shape[1], self.recording.rate
        return HEADER.pack(MAGIC, VERSION, self.job, channels, self.spectra, rate, count, crc)


def _seconds_in(duration: str) -> float:
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd])", duration.strip().lower())):
        raise QaplaError(
            f"--collect is {duration!r}, which is not a time.\nWrite it like 90s, 4m, 12h or 42d."
        )
    return float(match[1]) * _SECONDS[match[2]]
