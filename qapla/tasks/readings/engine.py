"""The C engine on readings: from raw values to frames, and training on those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from qapla.engine.engine import Engine
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.model.recipe import Recipe
from qapla.model.training import Training, run_to_end
from qapla.tasks.readings.readings import Readings, Recording


def make_frames(model: Any, readings: Readings, recording: Recording) -> bytes:
    """By the C, a reading at a time, with the settings of `readings`. `model` is a qp_model."""
    ffi, c, _ = load_library()
    framer, header = ffi.new("qp_framer *"), ffi.from_buffer("qp_recording *", readings.header())
    if c.qp_framer_init(framer, ffi.cast("qp_model *", model), header):
        raise QaplaError(f"The readings of {readings.name} do not suit the model.")
    flat = np.ascontiguousarray(recording.values, np.float32).ravel()
    values, made, add = ffi.from_buffer("float[]", flat), bytearray(), c.qp_framer_add
    frame = ffi.buffer(ffi.addressof(framer, "frame"), readings.frame_bytes)
    for start in range(0, len(flat), framer.channels):
        if add(framer, values + start):
            made += frame
    return bytes(made)


class ReadingsEngine(Engine):
    """An engine that trains on the earlier `readings`. The options are Engine's."""

    def __init__(self, recipe: Recipe, readings: Readings, **options: Any) -> None:
        super().__init__(readings.fit(recipe), **options)
        self.readings = readings
        self.learned = readings.frames if readings.kept else self.frames_of(readings.earlier)
        self._memory = self.ffi.from_buffer(bytearray(readings.encode(self.learned)))
        self._frames, self._soil = (
            self.ffi.new("qp_frames *"),
            self.ffi.new("qp_soil *", readings.stated()),
        )
        self.c.qp_frames_init(self._frames, self.model, self._memory, len(self.learned))
        self._frames.count, self._frames.soil = len(self.learned), self._soil
        self.parts, why = self.ffi.new("qp_readings *"), self.ffi.new("char **")
        if self.c.qp_readings_init(self.parts, self._frames, why):
            raise QaplaError(f"Cannot learn {readings.name}: {self.ffi.string(why[0]).decode()}.")
        self.source = self.ffi.addressof(self.parts, "train")

    def frames_of(self, recording: Recording) -> Floats:
        """As a board makes them, in the form of `Readings.frames`."""
        return self.readings.decode(make_frames(self.model, self.readings, recording))

    def validation_bits(self) -> float:
        return self.score(self.ffi.addressof(self.parts, "validation"))

    def train(self, on_step: Callable[[int, float], object] | None = None) -> Training:
        """The rest of the run, evaluated as a board does it. Calls `on_step(step, loss)`."""
        return run_to_end(self, self.validation_bits, on_step)
