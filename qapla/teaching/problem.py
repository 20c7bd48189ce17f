"""An exercise with numbers in it: what a backward function is given, and what it should return."""

import copy
import inspect
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from qapla.teaching.checks import Array, central_differences


class Problem:
    """The arguments are those of `check_answer`."""

    def __init__(
        self, backward: Callable[..., Any], forward: Callable[..., Any], inputs: Mapping[str, Any]
    ) -> None:
        rng = np.random.default_rng(1701)
        self.backward, self._forward = backward, forward
        self._inputs = {name: _as_input(value, rng) for name, value in inputs.items()}
        self.variables = {
            name: value
            for name, value in self._inputs.items()
            if isinstance(value, np.ndarray) and value.dtype.kind == "f"
        }
        self._y, *self._saved = self._run(self._inputs)
        self._dy: Array = rng.normal(size=np.shape(self._y))

    @cached_property
    def expected(self) -> dict[str, Array]:
        """Each variable's gradient, by central differences."""
        return {
            f"d{name}": central_differences(partial(self._loss, name), value)
            for name, value in self.variables.items()
        }

    def answers(self) -> list[Any]:
        """What the reader's function returns. It may change its arguments."""
        dy_name, *parameters = [*inspect.signature(self.backward).parameters] or ["dy"]
        known, saved = {dy_name[1:]: self._y, **self._inputs}, iter(self._saved)
        arguments = [known[p] if p in known else next(saved, None) for p in parameters]
        with np.errstate(all="ignore"):
            result = self.backward(*copy.deepcopy([self._dy, *arguments]))
        # Where one gradient is wanted, a list holds its rows.
        is_several = isinstance(result, tuple | list if len(self.variables) > 1 else tuple)
        return list(result) if is_several else [result]

    def _run(self, inputs: Mapping[str, Any]) -> tuple[Any, ...]:
        result = self._forward(*inputs.values())
        return result if isinstance(result, tuple) else (result,)

    def _loss(self, name: str, value: Array) -> Any:
        return np.sum(self._dy * self._run(self._inputs | {name: value})[0])


def _as_input(value: Any, rng: np.random.Generator) -> Any:
    if isinstance(value, tuple):
        return rng.normal(size=value)
    return np.array(value) if isinstance(value, list) else value  # `index == v` must be a mask
