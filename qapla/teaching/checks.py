"""The assertions that the notebooks make. Each prints the error it measured, and each can fail."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.model.gradient_check import wrong_tensors

Array = NDArray[np.floating[Any]]

# Tolerances, all relative to the largest entry of the expected array.
EXACT = 1e-10  # two float64 routes to one formula
DIFFERENCES = 1e-6  # a float64 gradient against central differences
FLOAT32 = 1e-4  # the C engine against float64 numpy

_mismatches: ContextVar[list[str] | None] = ContextVar("mismatches", default=None)


class MismatchError(AssertionError):
    """Two arrays that should agree do not."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the frames would be the checker's, and not the mistake's."""
        return [f"Mismatch: {line}" for line in str(self).splitlines()]


def relative_error(actual: ArrayLike, expected: ArrayLike) -> float:
    """The largest difference over the largest expected entry (absolute, if those are all zero)."""
    ours, theirs = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    return float(np.abs(ours - theirs).max() / (np.abs(theirs).max() or 1.0))


def check(label: str, actual: ArrayLike, expected: ArrayLike, tolerance: float = EXACT) -> None:
    """Assert that two arrays have one shape and agree within `tolerance`."""
    if np.shape(actual) != np.shape(expected):
        _fail(f"{label}: shape {np.shape(actual)}, expected {np.shape(expected)}")
        return
    error = relative_error(actual, expected)
    report = f"{label}: error {error:.1e}, allowed {tolerance:.0e}"
    if error <= tolerance:  # so NaN fails
        print(f"ok  {report}")
    else:
        _fail(report)


def _fail(report: str) -> None:
    if (mismatches := _mismatches.get()) is None:
        raise MismatchError(report)
    mismatches.append(report)


@contextmanager
def all_checks() -> Iterator[None]:
    """Go on past a `check` that fails, and fail at the end of the block with every mismatch."""
    mismatches: list[str] = []
    outer = _mismatches.set(mismatches)
    try:
        yield
    finally:
        _mismatches.reset(outer)
    if mismatches:
        _fail("\n".join(mismatches))


def check_c(label: str, actual: ArrayLike, expected: ArrayLike) -> None:
    """Assert that a float32 result of the C engine agrees with numpy's."""
    check(f"{label}, C against numpy", actual, expected, FLOAT32)


def check_tensors(
    label: str, actual: Mapping[str, Array], expected: Mapping[str, Array], tolerance: float = EXACT
) -> None:
    """`check` every tensor on its own scale. `expected` lists them from the input to the loss."""
    if shapes := {(n, t.shape) for n, t in actual.items()} ^ {
        (n, t.shape) for n, t in expected.items()
    }:
        raise MismatchError(f"{label}: names or shapes differ: {sorted(shapes)}")
    errors = {name: relative_error(actual[name], expected[name]) for name in expected}
    if wrong := wrong_tensors(errors, tolerance):
        raise MismatchError(
            f"{label}: errors over {tolerance:.0e}, nearest the loss first: {wrong}"
        )
    worst = max(errors, key=errors.__getitem__)
    check(f"{label}, worst in {worst}", actual[worst], expected[worst], tolerance)


def blank_like(*arrays: ArrayLike) -> list[NDArray[np.float32]]:
    """Zeroed float32 arrays of these shapes, for a C function to write its results in."""
    return [np.zeros(np.shape(array), np.float32) for array in arrays]


def central_differences(loss: Callable[[Array], Any], x: Array, step: float = 1e-5) -> Array:
    """The gradient of `loss` at `x`, measured by nudging each entry of a copy both ways."""
    nudged = np.array(x, np.float64)
    gradient = np.zeros_like(nudged)
    for index in np.ndindex(nudged.shape):
        nudged[index] = x[index] + np.float64(step)
        above = float(loss(nudged))
        nudged[index] = x[index] - np.float64(step)
        below = float(loss(nudged))
        nudged[index] = x[index]
        gradient[index] = (above - below) / (2 * step)
    return gradient


def check_gradient(label: str, dx: ArrayLike, loss: Callable[[Array], Any], x: Array) -> None:
    """Assert that `dx` is the gradient of the scalar function `loss` at `x`, in every entry."""
    check(f"{label} against central differences", dx, central_differences(loss, x), DIFFERENCES)


def check_backward(
    gradients: Sequence[ArrayLike], loss: Callable[..., Any], **values: Array
) -> None:
    """`check_gradient` for each of `loss`'s arguments, in order. It names every wrong one."""

    def loss_of(name: str, value: Array) -> Any:
        return loss(*(values | {name: value}).values())

    with all_checks():
        for name, gradient in zip(values, gradients, strict=True):
            check_gradient(f"d{name}", gradient, partial(loss_of, name), values[name])


@contextmanager
def caught(mistake: str) -> Iterator[None]:
    """Assert that a check inside the block fails, and print what it said."""
    try:
        yield
    except MismatchError as mismatch:
        print(f"caught  {mistake}\n{textwrap.indent(textwrap.fill(str(mismatch), 92), ' ' * 8)}")
    else:
        raise AssertionError(f"No check caught this mistake: {mistake}")
