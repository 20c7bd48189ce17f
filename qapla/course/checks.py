"""The notebooks' assertions, which print the error they measured, and the marking of exercises."""

import dis
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.model.arrays import Floats
from qapla.model.gradient_check import TOLERANCE, central_differences, relative_error, wrong_tensors
from qapla.model.layer_check import EXACT, compare_gradients

FLOAT32 = 1e-4  # the relative difference allowed between the C engine and float64 numpy

_mismatches: ContextVar[list[str] | None] = ContextVar("mismatches", default=None)


class MismatchError(AssertionError):
    """Two arrays that should agree do not."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows. A traceback would point at the checker and not at the mistake."""
        return [f"Mismatch: {line}" for line in str(self).splitlines()]


def check(label: str, actual: ArrayLike, expected: ArrayLike, tolerance: float = EXACT) -> None:
    """Assert that two arrays have one shape and agree within `tolerance`."""
    if np.shape(actual) != np.shape(expected):
        _fail(f"{label}: shape {np.shape(actual)}, expected {np.shape(expected)}")
        return
    error = relative_error(np.asarray(actual, np.float64), np.asarray(expected, np.float64))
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
    """Continue after a `check` fails, and fail at the end of the block with every mismatch."""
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
    label: str,
    actual: Mapping[str, Floats],
    expected: Mapping[str, Floats],
    tolerance: float = EXACT,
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


def check_gradient(label: str, dx: ArrayLike, loss: Callable[[Floats], Any], x: Floats) -> None:
    """Assert that `dx` is the gradient of the scalar function `loss` at `x`, in every entry."""
    check(f"{label} against central differences", dx, central_differences(loss, x), TOLERANCE)


def check_backward(
    gradients: Sequence[ArrayLike], loss: Callable[..., Any], **values: Floats
) -> None:
    """`check_gradient` for each of `loss`'s arguments, in order. It names every wrong one."""

    def loss_of(name: str, value: Floats) -> Any:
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


def check_answer(backward: Callable[..., Any], forward: Callable[..., Any], **inputs: Any) -> None:
    """Print whether each gradient is right and, if not, how it differs. A wrong one never raises.

    `compare_gradients` describes the arguments.
    """
    verdicts = compare_gradients(backward, forward, inputs)
    for outcome, output, reason in verdicts:
        print(f"{outcome:<6} {output}{': ' if reason else ''}{reason}")
    # A notebook is full of arrays called `x` and `y`, so Python does not object to them.
    if any(verdict.outcome == "wrong" for verdict in verdicts):
        scope = getattr(backward, "__globals__", {})
        for name in sorted(set(_globals_read(getattr(backward, "__code__", None)))):
            if isinstance(scope.get(name), np.ndarray):
                print(
                    f"note   it reads `{name}`, an array of the notebook that is not an argument."
                )


def _globals_read(code: object) -> Iterator[str]:
    """Unlike `inspect.getclosurevars`, this takes no attribute, such as `.T`, for a global."""
    if isinstance(code, CodeType):
        yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
        for inner in code.co_consts:
            yield from _globals_read(inner)
