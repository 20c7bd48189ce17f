"""A machine's node, in Python's terms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.model.arrays import Floats, Integers
from qapla.tasks.readings.node import ReadingsNode

THRESHOLD = 1.0
CHANGES = ("higher", "lower", "rhythm")  # in the order of qp_cause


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


class Node(ReadingsNode):
    def learn(self, frames: Floats, weights: ArrayLike | None = None) -> None:
        """The frames that fit are its lesson, and it is taught the rest, as a board is.

        Given `weights` that were trained on that lesson, it trains none itself.
        """
        first, rest = np.split(frames, [self.readings.most_frames])
        for frame in self._each(first):
            self.c.qp_node_add_frame(self.state, frame)
        self._learn_lesson(weights)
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
