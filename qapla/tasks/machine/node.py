"""The node of firmware/data/node, in Python's terms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.engine.descriptor import Descriptor
from qapla.engine.export import trained_header
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Integers
from qapla.model.recipe import Recipe
from qapla.tasks.readings.readings import Readings

THRESHOLD = 1.0
CHANGES = ("higher", "lower", "rhythm")  # in the order of qp_cause


class CannotLearn(QaplaError):
    """The node has refused its lesson, or what was saved of it."""


class Verdicts(NamedTuple):
    """An entry for each window that lacks no reading."""

    ends: Integers  # in frames
    distances: Floats  # the memory's score
    surprises: Floats  # the network's
    events: Integers  # the number of the latest event
    causes: Integers  # a band or a channel
    changes: Integers  # a place in CHANGES

    @property
    def scores(self) -> Floats:
        return np.maximum(self.distances, self.surprises)

    @property
    def alarms(self) -> NDArray[np.bool_]:
        return ~(self.scores <= THRESHOLD)

    def share_of(self, frames: int, context: int) -> float:
        """How much of so many frames lies in a window. Each has one before its first row."""
        covered = self.ends[:, None] - np.arange(context + 1)
        return len(np.unique(covered)) / max(frames, 1)


class Node:
    """A node for the sensor of `readings`, with the model and the settings of `recipe`."""

    def __init__(self, recipe: Recipe, readings: Readings) -> None:
        library = load_library()
        self.ffi, self.c, self.readings = library.ffi, library.c, readings
        self.descriptor = Descriptor(recipe, 1)
        self.model = library.model(self.descriptor)
        self.config = self.ffi.new(
            "qp_node_config *",
            {
                "kind": readings.job,
                "channels": len(readings.recording.columns),
                "rate": readings.recording.rate,
                "lesson_frames": readings.most_frames,
                "spectra": readings.spectra,
                "model": self.model,
            },
        )
        self.state = self.ffi.new("qp_node *")
        size = self.c.qp_node_bytes(self.config, self.c.QP_FOR_TRAINING)
        self._memory = self.ffi.new("char[]", size)
        self._require(self.c.qp_node_open(self.state, self.config, self._memory, size) == 0)

    def learn(self, frames: Floats, weights: ArrayLike | None = None) -> None:
        """The frames that fit are its lesson, and it is taught the rest, as a board is.

        Given `weights` that were trained on that lesson, it trains none itself.
        """
        first, rest = np.split(frames, [self.readings.most_frames])
        for frame in self._each(first):
            self.c.qp_node_add_frame(self.state, frame)
        given = self.ffi.NULL
        if weights is not None:
            given = self.ffi.from_buffer("float[]", np.ascontiguousarray(weights, np.float32))
        self._require(self.c.qp_node_prepare(self.state, given))
        while (result := self.c.qp_node_learn(self.state)) == self.c.QP_BUSY:
            pass
        self._require(result == self.c.QP_OK)
        if len(rest):
            self.teach(rest)
            self._require(self.c.qp_node_check(self.state))

    def teach(self, frames: Floats) -> None:
        """These frames are healthy too."""
        self.c.qp_node_teach(self.state, len(frames))
        for frame in self._each(frames):
            self.c.qp_node_add_frame(self.state, frame)
        if self.state.is_being_taught:
            self.accept()

    def accept(self) -> None:
        """The latest event was normal."""
        self.c.qp_node_accept(self.state, 0)

    def watch(self, frames: Floats) -> Verdicts:
        """As if it had just been switched on."""
        self.load(self.save())
        found, verdict = [], self.state.verdict
        for end, frame in enumerate(self._each(frames), 1):
            if self.c.qp_node_add_frame(self.state, frame) & self.c.QP_VERDICT:
                scores, cause = (verdict.distance, verdict.surprise), verdict.cause
                found.append((end, *scores, self.state.event.number, cause.index, cause.change))
        ends, distances, surprises, *rest = np.reshape(found, (-1, len(Verdicts._fields))).T
        return Verdicts(ends.astype(int), distances, surprises, *np.array(rest, int))

    def save(self) -> bytes:
        """What it has learned, as qp_node_load takes it."""
        size = self.ffi.new("uint32_t *")
        saved = self.c.qp_node_save(self.state, self.c.QP_KNOWLEDGE, size)
        return bytes(self.ffi.buffer(self.ffi.cast("char *", saved), size[0]))

    def header(self) -> dict[str, str]:
        """For a sketch that watches with what it has learned."""
        return trained_header(
            "qapla_node.h",
            self.descriptor,
            node_bytes=self.c.qp_node_bytes(self.config, self.c.QP_FOR_INFERENCE),
            channels=self.readings.recording.columns,
            kind=self.ffi.string(self.ffi.cast("qp_sensor_kind", self.config.kind)),
            config=self.config,
            knowledge=self.save(),
        )

    def load(self, saved: bytes) -> None:
        self._require(self.c.qp_node_load(self.state, saved, len(saved)) == 0, "load the node of")

    @property
    def vote(self) -> float:
        """What the network has earned, from 0 to 1."""
        return float(self.c.qp_node_vote(self.state))

    @property
    def states(self) -> int:
        return int(self.c.qp_node_states(self.state))

    @property
    def planted_caught(self) -> float:
        """The share of the faults that it planted in its lesson."""
        return float(self.state.inside.caught)

    @property
    def unheard(self) -> list[int]:
        """The bands or channels in which it missed every fault that it planted."""
        inside = self.state.inside
        planted = range(inside.knowledge.scaling.width if inside.measured else 0)
        return [index for index in planted if not inside.heard >> index & 1]

    def _each(self, frames: Floats) -> list[object]:
        """A pointer to each, valid until the next call."""
        self._frames = self.ffi.from_buffer("qp_frame[]", self.readings.encode(frames))
        return [self._frames + index for index in range(len(frames))]

    def _require(self, has_worked: bool, action: str = "learn") -> None:
        if not has_worked:
            raise CannotLearn(
                f"Cannot {action} {self.readings.name}: {self.ffi.string(self.state.why).decode()}."
                "\nCheck the sensor, and record for longer, until the machine has settled."
            )
