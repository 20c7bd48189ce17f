"""The weights that a run starts from, in place of random ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from qapla.files import sha256


@dataclass(frozen=True, eq=False)
class Init:
    weights: NDArray[np.float32]  # flat, in the layout of the run that starts from them
    source: str | None = None  # the name of their run or file. A board does not keep it

    def to_bytes(self) -> bytes:
        return self.weights.astype("<f4").tobytes()

    @property
    def sha256(self) -> str:
        return sha256(self.to_bytes())
