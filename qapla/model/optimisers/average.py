"""An exponential moving average of the weights."""

from qapla.model.arrays import Floats


def average_update(average: Floats, w: Floats, decay: float, step: int) -> None:
    """average, w of one shape. Early steps use a smaller decay, so the first weights fade fast."""
    d = min(decay, (step - 1) / (step + 8))
    average += (1 - d) * (w - average)
