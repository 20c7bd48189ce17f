"""The firmware's node, with what it has learned as arrays that numpy can be checked against."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qapla.errors import QaplaError
from qapla.model.arrays import Floats
from qapla.model.layout import make_layout
from qapla.model.network import network_forward
from qapla.tasks.machine.frames import BANDS
from qapla.tasks.machine.node import Node
from qapla.tasks.machine.presets import CHANNELS
from qapla.tasks.machine.readings import MachineReadings, SignalsReadings
from qapla.tasks.readings.readings import Recording

_AXES, _SPECTRA, _RATE = 3, 2, 200
_ACCELEROMETER = MachineReadings.of_frames("the frames", b"", _AXES, _SPECTRA, _RATE)


def vibration_frames(readings: ArrayLike) -> Floats:
    """[readings, 3] at 200 a second -> [frames, 32] of log energy, as the firmware makes them."""
    values = np.ascontiguousarray(readings, np.float32)
    if values.shape[1:] != (_AXES,):
        raise QaplaError(f"The readings have the shape {values.shape}.\nGive rows of x, y and z.")
    return _ACCELEROMETER.exact_frames(Recording("the readings", values, _RATE, ("x", "y", "z")))


class LearnedNode(Node):
    """The C's node, once it has learned frames of vibration or rows of slow channels."""

    def __init__(self, frames: ArrayLike) -> None:
        lesson = np.asarray(frames, np.float64)
        if lesson.ndim != 2 or lesson.shape[1] not in (BANDS, *range(1, CHANNELS + 1)):
            raise QaplaError(
                f"The frames have the shape {lesson.shape}.\n"
                f"Give rows of {BANDS} bands, or of 1 to {CHANNELS} slow channels."
            )
        self.width = lesson.shape[1]
        readings = _ACCELEROMETER
        if self.width != BANDS:
            readings = SignalsReadings.of_frames("the rows", b"", self.width, 0, 1)
        self.recipe = readings.preset
        super().__init__(self.recipe, readings)
        self.learn(lesson)
        self._knowledge = self.state.inside.knowledge
        self._mean = self._array(self._knowledge.scaling.mean, self.width)
        self._precision = self._array(self._knowledge.scaling.precision, self.width)

    @property
    def factor(self) -> Floats:
        """The Cholesky factor of a window's noise, in the frames' own units."""
        factor, lower = np.zeros((self.width, self.width)), np.tril_indices(self.width)
        factor[lower] = self._array(self._knowledge.whitening, len(lower[0]))
        np.fill_diagonal(factor, 1 / factor.diagonal())
        return factor / self._precision[:, None]

    def predict(self, windows: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """windows [B, T, width] -> inputs, targets, and the network's locations and log-scales.

        Each is [B, T - 1, width], in deviations of the lesson, as the network sees frames.
        """
        recipe, layout = self.recipe, make_layout(self.recipe)
        weights = layout.views(self._array(self.state.inside.weights, layout.parameters))
        z = (windows - self._mean) * self._precision
        inputs = np.pad(z, ((0, 0), (0, 0), (0, recipe.features - self.width)))
        location, log_scale = np.split(network_forward(inputs, weights, recipe)[0][:, :-1], 2, -1)
        return z[:, :-1], z[:, 1:], location[..., : self.width], log_scale[..., : self.width]

    def _array(self, floats: Any, count: int) -> Floats:
        return np.array(self.ffi.unpack(floats, count))
