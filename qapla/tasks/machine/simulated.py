"""Made-up machines, for when there is no recording."""

from typing import Literal

import numpy as np

from qapla.tasks.readings.readings import Recording

_RATE = 200
# A cycle's four strokes: how long each lasts, the shaft's turns a second, and the shaking in g.
_STROKES = np.array([(1.3, 18, 0.03), (0.9, 31, 0.06), (1.1, 44, 0.04), (0.7, 25, 0.015)])


def simulated_machine(
    seconds: int = 360, fault: Literal["rhythm", "imbalance"] | None = None, seed: int = 1
) -> Recording:
    """A machine that repeats four strokes, as an accelerometer on its frame would feel it.

    With the fault "rhythm", the second and third strokes change places. Each stroke is still
    normal, and the machine is no louder.
    """
    random = np.random.RandomState(seed)  # unlike Generator's, its numbers never change
    count = seconds * _RATE
    order = np.tile([0, 2, 1, 3] if fault == "rhythm" else [0, 1, 2, 3], seconds // 3 + 1)
    lasting = _STROKES[order, 0] * (1 + 0.04 * random.standard_normal(len(order)))
    _, turns, shaking = _STROKES[np.repeat(order, (lasting * _RATE).astype(int))[:count]].T
    angle = 2 * np.pi * np.cumsum(turns)[:, None] / _RATE + np.arange(3)
    wave = (2.5 if fault == "imbalance" else 1) * np.sin(angle) + 0.4 * np.sin(2 * angle)
    values = shaking[:, None] * wave * (1, 0.7, 0.4) + 0.008 * random.standard_normal((count, 3))
    name = f"simulated machine, faulty in its {fault}" if fault else "simulated machine"
    in_steps = np.round((values + np.array([0, 0, 1])) * 1024) / 1024  # with gravity
    return Recording(name, in_steps.astype(np.float32), _RATE, ("x", "y", "z"))


def simulated_motor(
    rows: int = 900, fault: Literal["hot", "overloaded"] | None = None, seed: int = 1
) -> Recording:
    """A row a second from a motor that draws 5 A at 40 degrees, with a load that wanders.

    With the fault "hot" it is at 95 degrees. When "overloaded" it also draws 9 A.
    """
    random = np.random.RandomState(seed)
    load, warmth = np.zeros((2, rows))
    for row, push in enumerate(random.standard_normal(rows - 1), 1):
        load[row] = 0.9 * load[row - 1] + 0.04 * push
        warmth[row] = 0.99 * warmth[row - 1] + 0.1 * load[row]
    current, temperature = 9 if fault == "overloaded" else 5, 95 if fault else 40
    values = np.c_[current + load, temperature + warmth, 1450 - 60 * load]
    values += (0.03, 0.1, 2) * random.standard_normal(values.shape)
    name = f"simulated motor, {fault}" if fault else "simulated motor"
    return Recording(name, values.round(2).astype(np.float32), 1, ("current", "temperature", "rpm"))
