"""The node of firmware/data/node, in Python's terms: what machines and fields share of it."""

import numpy as np
from numpy.typing import ArrayLike

from qapla.engine.descriptor import Descriptor
from qapla.engine.export import trained_header
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.tasks.readings.readings import Readings

NEEDS_C = (
    "Alarms and forecasts come from the firmware's node, which cannot run this model's own layers."
    "\nCompare its loss in notebook 19, or add the layers in C as the notebook 22_capstone does."
)


class CannotLearn(QaplaError):
    """The node has refused its lesson, or what was saved of it."""


class ReadingsNode:
    """A node for the sensor of `readings`, with the model and the settings of `recipe`."""

    def __init__(self, recipe: Recipe, readings: Readings) -> None:
        if recipe.layers:
            raise QaplaError(NEEDS_C)
        library = load_library()
        self.ffi, self.c, self.readings = library.ffi, library.c, readings
        self.descriptor = Descriptor(recipe, 1)
        self.model = library.model(self.descriptor)
        self.config = readings.node_config(self.model, readings.most_frames)
        self.state = self.ffi.new("qp_node *")
        size = self.c.qp_node_bytes(self.config, self.c.QP_FOR_TRAINING)
        self._memory = self.ffi.new("char[]", size)
        self._require(self.c.qp_node_open(self.state, self.config, self._memory, size) == 0)

    def save(self) -> bytes:
        """What it has learned, as qp_node_load takes it."""
        size = self.ffi.new("uint32_t *")
        saved = self.c.qp_node_save(self.state, self.c.QP_KNOWLEDGE, size)
        return bytes(self.ffi.buffer(self.ffi.cast("char *", saved), size[0]))

    def load(self, saved: bytes) -> None:
        self._require(self.c.qp_node_load(self.state, saved, len(saved)) == 0, "load the node of")

    def header(self, name: str = "qapla_node.h", **more: object) -> dict[str, str]:
        """For a sketch that watches with what it has learned."""
        return trained_header(
            name,
            self.descriptor,
            channels=self.readings.recording.columns,
            kind=self.ffi.string(self.ffi.cast("qp_sensor_kind", self.config.kind)),
            config=self.config,
            knowledge=self.save(),
            **{"node_bytes": self.c.qp_node_bytes(self.config, self.c.QP_FOR_INFERENCE)} | more,
        )

    def _learn_lesson(self, weights: ArrayLike | None) -> None:
        """Given `weights` that were trained on its lesson, it trains none itself."""
        given = self.ffi.NULL
        if weights is not None:
            given = self.ffi.from_buffer("float[]", np.ascontiguousarray(weights, np.float32))
        self._require(self.c.qp_node_prepare(self.state, given))
        while (result := self.c.qp_node_learn(self.state)) == self.c.QP_BUSY:
            pass
        self._require(result == self.c.QP_OK)

    def _require(self, has_worked: bool, action: str = "learn") -> None:
        if not has_worked:
            raise CannotLearn(
                f"Cannot {action} {self.readings.name}: {self.ffi.string(self.state.why).decode()}."
                "\nCheck the sensor, and record for longer, until its readings have settled."
            )
