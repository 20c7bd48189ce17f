"""qapla.h in Python's terms. Like the engine itself, this knows nothing of text."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.engine.descriptor import REGIONS, Descriptor
from qapla.engine.library import Library, load_library
from qapla.errors import QaplaError
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe

Floats = NDArray[np.float32]

# More rows in a pass fetch each weight less often, but soon outgrow every cache.
_MOST_ROWS = 256
_CACHE_LINE = 64


def pass_sizes(recipe: Recipe) -> list[int]:
    """Numbers of windows that divide the batch evenly, largest first."""
    most = max(1, min(recipe.batch, _MOST_ROWS // recipe.context))
    return [windows for windows in range(most, 0, -1) if recipe.batch % windows == 0]


class Engine:
    """A run at step 0. `weights` and `gradients` are the engine's own arrays, in layout order.

    Set `source` before the first step. `threads` is 1 or 2, or 0 to let the engine choose; neither
    it nor `pass_windows` changes a bit.
    """

    def __init__(
        self,
        recipe: Recipe,
        *,
        threads: int = 0,
        pass_windows: int | None = None,
        library: Library | None = None,
    ) -> None:
        self.recipe, self.layout = recipe, make_layout(recipe)
        library = library or load_library()
        self.ffi, self.c = library.ffi, library.c
        descriptor = Descriptor(recipe, pass_windows or pass_sizes(recipe)[0])
        self.model = library.model(descriptor)
        self.state = self.ffi.new("qp_engine *")
        self._source = None

        sizes = library.region_bytes(descriptor)
        self._regions = {name: aligned_floats(size // 4) for name, size in sizes.items()}
        pointers = [self.ffi.from_buffer("float[]", self._regions[name]) for name in REGIONS]
        if self.c.qp_open_regions(self.state, self.model, self.c.QP_FOR_TRAINING, pointers):
            raise MemoryError("the engine refused its regions")
        self.state.cores.run = self.c.qp_host_runner(self.model, threads)

        self.weights = self._regions["weights"]
        self.gradients = self._regions["gradients"]
        self.momentum = self._regions["momentum"]
        # The weights to evaluate and keep.
        self.model_weights = self._regions["average" if recipe.average else "weights"]
        self.reset()

    @property
    def source(self) -> Any:
        """A pointer to a qp_source, or to a struct that begins with one."""
        return self._source

    @source.setter
    def source(self, source: Any) -> None:
        self._source = source
        self.state.source = self.ffi.cast("qp_source *", source)

    @property
    def steps_done(self) -> int:
        return int(self.state.progress.step)

    def reset(self, weights: ArrayLike | None = None) -> None:
        """Back to step 0, with these weights or else those that the seed gives."""
        if weights is None:
            self.c.qp_reset(self.state)
        else:
            self.weights[:] = self._flat(weights)
            self.c.qp_restart(self.state)
        self.diverged = False

    def find_gradients(self) -> float:
        """The first half of a step: fills `gradients` from the next batch, and returns its loss."""
        if self._source is None:
            raise ValueError("the engine has no source")
        while not self.c.qp_advance(self.state):
            pass
        return float(self.state.loss)

    def update(self) -> None:
        """The second half, which overwrites `gradients`. Sets `diverged` if they are not finite."""
        self.diverged = self.c.qp_update(self.state) == self.c.QP_ERR_DIVERGED

    def step(self) -> float:
        loss = self.find_gradients()
        self.update()
        return loss

    def validation_bits(self) -> float:
        """Of `model_weights`. Each task's engine has a validation part, and defines this."""
        raise NotImplementedError

    def score(self, source: Any, weights: ArrayLike | None = None) -> float:
        """Bits a target, under `weights` or else `model_weights`."""
        score, chosen = self.ffi.new("qp_score *"), self.pointer_to(weights)
        self.c.qp_score_begin(score, self.ffi.cast("qp_source *", source), chosen)
        while not self.c.qp_score_advance(score, self.state):
            pass
        return float(self.c.qp_score_bits(score))

    def pointer_to(self, weights: ArrayLike | None) -> Any:
        """`weights`, or else `model_weights`, as C takes them."""
        flat = self.model_weights if weights is None else self._flat(weights)
        return self.ffi.from_buffer("float[]", flat)

    def known_answer(self) -> int:
        """What a working board's self-test finds. The run goes back to step 0."""
        answer = int(self.c.qp_known_answer(self.state))
        self.reset()
        return answer

    @property
    def stages_run(self) -> int:
        """How often work has been split between the two cores."""
        return int(self.state.cores.stages)

    def start_profile(self) -> None:
        self.c.qp_profile(self.state, self.c.qp_host_clock)

    def profile(self) -> dict[str, float]:
        """Seconds by kind of work since `start_profile`, both threads' added up."""
        spent = zip(*(core.spent for core in self.state.cores.core), strict=True)
        return {
            self.ffi.string(self.c.qp_cost_name(cost)).decode(): sum(nanoseconds) / 1e9
            for cost, nanoseconds in enumerate(spent)
        }

    def _flat(self, weights: ArrayLike) -> Floats:
        given = np.asarray(weights)
        if given.shape != self.weights.shape:
            raise QaplaError(f"The recipe has {self.weights.size:,} weights, not {given.size:,}.")
        flat = aligned_floats(given.size)
        flat[:] = given
        return flat


def aligned_floats(count: int) -> Floats:
    memory = np.zeros(count + _CACHE_LINE // 4, np.float32)
    return memory[-memory.ctypes.data % _CACHE_LINE // 4 :][:count]
