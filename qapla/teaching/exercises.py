"""Checking a reader's backward function against central differences of the forward function."""

import dis
import linecache
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from qapla.teaching.checks import DIFFERENCES, Array, relative_error
from qapla.teaching.problem import Problem

_NEXT_LINE = f"\n{'':7}"


class Verdict(NamedTuple):
    outcome: str  # "right", "wrong" or "to do"
    output: str
    reason: str = ""


def check_answer(backward: Callable[..., Any], forward: Callable[..., Any], **inputs: Any) -> None:
    """Print whether each gradient is right and, if not, how it differs. No answer is an error.

    `inputs` are `forward`'s arguments. A shape stands for random numbers, and a list for an array.
    Each float array needs a gradient, in this order; anything else is a constant. `forward` returns
    its output, or a tuple of that and what it saves. `backward` takes the output's gradient first,
    and then, by name, inputs, the output and the saved values. A gradient left as `...` is
    unanswered.
    """
    verdicts = mark(Problem(backward, forward, inputs))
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


def mark(problem: Problem) -> list[Verdict]:
    """A verdict for each gradient. It states what was measured, and never guesses at a cause."""
    names = [f"d{name}" for name in problem.variables]
    listed = ", ".join(names)
    try:
        answers = problem.answers()
    except Exception as error:  # whatever a reader's code raises is part of the answer
        return [_stopped(problem, error, listed)]
    if len(answers) != len(names):
        returned = "None" if len(answers) == 1 and answers[0] is None else _values(len(answers))
        reason = f"the function returns {returned}, and should return {_values(len(names))}."
        return [Verdict("wrong", listed, reason)]

    verdicts = []
    for name, value, answer in zip(names, problem.variables.values(), answers, strict=True):
        if answer is ...:
            reason = f"replace its `...`. Its shape is {list(value.shape)}."
            verdicts.append(Verdict("to do", name, reason))
        else:
            reason = _difference(answer, problem.expected[name], problem.expected)
            verdicts.append(Verdict("wrong" if reason else "right", name, reason))
    return verdicts


def _values(count: int) -> str:
    return "one value" if count == 1 else f"{count} values"


def _difference(given: Any, expected: Array, gradients: Mapping[str, Array]) -> str:
    """How an answer differs from the gradient, or nothing if it agrees."""
    answer, shape = _as_numbers(given), list(expected.shape)
    if answer is None:
        kind = "None" if given is None else f"of type {type(given).__name__}"
        return f"it is {kind}, and should be real numbers in the shape {shape}."
    if _agrees(answer, expected):
        return ""
    if answer.shape != expected.shape:
        difference = f"its shape is {list(answer.shape)}, and should be {shape}."
    else:
        worst = np.unravel_index(np.abs(answer - expected).argmax(), expected.shape)
        entry = f"entry {[int(i) for i in worst]}" if worst else "it"
        difference = f"{entry} is {answer[worst]:.7g}, and nudging gives {expected[worst]:.7g}."
    pattern = next(_patterns(answer, expected, gradients), None)
    return f"{difference}{_NEXT_LINE}{pattern}" if pattern else difference


def _patterns(answer: Array, expected: Array, gradients: Mapping[str, Array]) -> Iterator[str]:
    """What holds for every entry of a wrong answer."""
    if not np.isfinite(answer).all():
        return
    if _agrees(-answer, expected):
        yield "It has the wrong sign, and is otherwise right."
    # One number is always a multiple of another.
    if answer.shape == expected.shape and answer.size > 1 and expected.any():
        ratio = float(np.sum(answer * expected) / np.sum(expected**2))
        if _agrees(answer, ratio * expected):
            yield f"It is {ratio:.7g} times the right answer." if ratio else "It is all zeros."
    if _agrees(answer.squeeze(), expected.squeeze()):
        yield "Its numbers are right."
    if answer.ndim > 1 and _agrees(answer.mT, expected):
        yield "It is the right answer, transposed."
    for name, gradient in gradients.items():
        if _agrees(answer, gradient):
            yield f"It is the right answer for {name}."


def _as_numbers(given: Any) -> Array | None:
    with suppress(ValueError, TypeError):  # rows of several lengths, or things that are no numbers
        array = np.asarray(given)
        array = np.array(array.tolist()) if array.dtype == object else array
        return array.astype(np.float64, casting="same_kind")
    return None


def _agrees(answer: Array, expected: Array) -> bool:
    return answer.shape == expected.shape and relative_error(answer, expected) <= DIFFERENCES


def _stopped(problem: Problem, error: Exception, output: str) -> Verdict:
    where = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        line = linecache.getline(frame.f_code.co_filename, number).partition("#")[0].strip()
        if line and frame.f_code is getattr(problem.backward, "__code__", None):
            where = f" at `{line}`"
            for name in re.findall(r"\w+", re.sub(r"^\w+ *= *", "", line)):
                if frame.f_locals.get(name) is ...:
                    reason = f"`{line}` needs {name}. Replace its `...` first."
                    return Verdict("to do", output, reason)
    return Verdict("wrong", output, f"it stopped{where}{_NEXT_LINE}{type(error).__name__}: {error}")


def _globals_read(code: object) -> Iterator[str]:
    """Unlike `inspect.getclosurevars`, this takes no attribute, such as `.T`, for a global."""
    if isinstance(code, CodeType):
        yield from (i.argval for i in dis.get_instructions(code) if i.opname == "LOAD_GLOBAL")
        for inner in code.co_consts:
            yield from _globals_read(inner)
