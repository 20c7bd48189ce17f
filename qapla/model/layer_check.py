"""Checking a backward function that someone else wrote: an exercise's, or a user's own layer's."""

import copy
import inspect
import linecache
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.gradient_check import TOLERANCE, central_differences, relative_error
from qapla.model.own_layers import Layer, first_weights, is_surrogate
from qapla.model.recipe import Recipe

EXACT = 1e-10  # the relative difference allowed between two float64 routes to one formula
_NEXT_LINE = f"\n{'':7}"


class Verdict(NamedTuple):
    outcome: str  # "right", "wrong" or "to do"
    output: str
    reason: str = ""


def compare_gradients(
    backward: Callable[..., Any], forward: Callable[..., Any], inputs: Mapping[str, Any]
) -> list[Verdict]:
    """A verdict on each gradient. It states what was measured, and never guesses at a cause.

    `inputs` are `forward`'s arguments. A shape stands for random numbers, and a list for an array.
    Each float array needs a gradient, in this order; anything else is a constant. `forward` returns
    its output, or a tuple of that and what it saves. `backward` takes the output's gradient first,
    and then, by name, inputs, the output and the saved values. It may change its arguments. A
    gradient left as `...` is unanswered.
    """
    rng = np.random.default_rng(1701)
    given = {name: _as_input(value, rng) for name, value in inputs.items()}
    variables = {
        name: value
        for name, value in given.items()
        if isinstance(value, np.ndarray) and value.dtype.kind == "f"
    }
    y, *saved = _as_tuple(forward(*given.values()))
    dy = rng.normal(size=np.shape(y))

    def loss(name: str, value: Floats) -> Any:
        return np.sum(dy * _as_tuple(forward(*(given | {name: value}).values()))[0])

    listed = ", ".join(f"d{name}" for name in variables)
    try:
        result = _call_backward(backward, dy, y, given, iter(saved))
    except Exception as error:  # whatever a reader's code raises is part of the answer
        return [_stopped(backward, error, listed)]
    # Where only one gradient is wanted, a list holds its rows.
    answers = result if isinstance(result, list) and len(variables) > 1 else _as_tuple(result)
    if len(answers) != len(variables):
        returned = "None" if len(answers) == 1 and answers[0] is None else _values(len(answers))
        reason = f"the function returns {returned}, and should return {_values(len(variables))}."
        return [Verdict("wrong", listed, reason)]

    @cache  # an unanswered exercise measures nothing
    def expected() -> Tensors:
        return {f"d{n}": central_differences(partial(loss, n), x) for n, x in variables.items()}

    verdicts = []
    for (name, value), answer in zip(variables.items(), answers, strict=True):
        if answer is ...:
            reason = f"replace its `...`. Its shape is {list(value.shape)}."
            verdicts.append(Verdict("to do", f"d{name}", reason))
        else:
            reason = _difference(answer, expected()[f"d{name}"], expected())
            verdicts.append(Verdict("wrong" if reason else "right", f"d{name}", reason))
    return verdicts


def _as_tuple(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _call_backward(
    backward: Callable[..., Any], dy: Any, y: Any, inputs: Mapping[str, Any], saved: Iterator[Any]
) -> Any:
    dy_name, *parameters = [*inspect.signature(backward).parameters] or ["dy"]
    known = {dy_name[1:]: y, **inputs}
    arguments = [known[name] if name in known else next(saved, None) for name in parameters]
    with np.errstate(all="ignore"):
        return backward(*copy.deepcopy([dy, *arguments]))


def _as_input(value: Any, rng: np.random.Generator) -> Any:
    if isinstance(value, tuple):
        return rng.normal(size=value)
    return np.array(value) if isinstance(value, list) else value  # `index == v` must be a mask


def _values(count: int) -> str:
    return "one value" if count == 1 else f"{count} values"


def _difference(given: Any, expected: Floats, gradients: Mapping[str, Floats]) -> str:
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


def _patterns(answer: Floats, expected: Floats, gradients: Mapping[str, Floats]) -> Iterator[str]:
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


def _as_numbers(given: Any) -> Floats | None:
    with suppress(ValueError, TypeError):  # rows of several lengths, or things that are no numbers
        array = np.asarray(given)
        array = np.array(array.tolist()) if array.dtype == object else array
        return array.astype(np.float64, casting="same_kind")
    return None


def _agrees(answer: Floats, expected: Floats) -> bool:
    return answer.shape == expected.shape and relative_error(answer, expected) <= TOLERANCE


def _stopped(backward: Callable[..., Any], error: Exception, output: str) -> Verdict:
    where = ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        line = linecache.getline(frame.f_code.co_filename, number).partition("#")[0].strip()
        if line and frame.f_code is getattr(backward, "__code__", None):
            where = f" at `{line}`"
            for name in re.findall(r"\w+", re.sub(r"^\w+ *= *", "", line)):
                if frame.f_locals.get(name) is ...:
                    reason = f"`{line}` needs {name}. Replace its `...` first."
                    return Verdict("to do", output, reason)
    return Verdict("wrong", output, f"it stopped{where}{_NEXT_LINE}{type(error).__name__}: {error}")


def check_layer(recipe: Recipe, place: str) -> None:
    """Raises unless the layer at `place` cannot see ahead, and has right or declared gradients."""
    layer, name = recipe.layers[place], type(recipe.layers[place]).__name__
    small = _small(recipe)
    width = small.feed_forward if place == "activation" else small.width
    # A nudge across a kink spoils one draw now and then. A mistake spoils them all.
    for seed in range(2):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(small.batch, small.context, width))
        # Away from the first values, whose zeros and ones would hide whole terms.
        start = first_weights(small, place, 0)
        w: Tensors = {key: np.array(rng.normal(start[key], 0.2)) for key in start}
        _check_results(layer, name, x, w)
        if is_surrogate(layer):
            _check_surrogate(layer, name, x, w, rng.normal(size=x.shape))
            break
        forward, backward = partial(_forward, layer, w), partial(_backward, layer, w)
        inputs = {"x": x} | {f"w[{key!r}]": w[key] for key in w}
        verdicts = compare_gradients(backward, forward, inputs)
        wrong = [f"{v.output}: {v.reason}" for v in verdicts if v.outcome != "right"]
        if not wrong:
            break
    else:
        fix = f"If it is a deliberate surrogate, declare `surrogate = True` in the class {name}."
        raise QaplaError(
            "\n".join([f"{name}.backward does not match {name}.forward.", *wrong, fix])
        )

    y = layer.forward(x.copy(), w)[0]
    for t in range(1, small.context):
        changed = x.copy()
        changed[:, t:] = changed[-1] = rng.normal(size=width)
        if not relative_error(layer.forward(changed, w)[0][:-1, :t], y[:-1, :t]) <= EXACT:
            raise QaplaError(
                f"{name}.forward lets a position depend on a later one, or on another window.\n"
                "The model could then read its targets, so its loss would mean nothing."
            )


def _small(recipe: Recipe) -> Recipe:
    """Few enough weights to nudge each. A layer may count on the number of heads."""
    heads = min(recipe.heads, 8)
    width = 4 * max(heads, 2)
    return recipe.replace(
        width=width, heads=heads, feed_forward=12, context=4, batch=3, conv_taps=0
    )


def _check_results(layer: Layer, name: str, x: Floats, w: Tensors) -> None:
    """Calls the layer directly, so that an exception in it comes with its traceback."""

    def is_pair(result: Any) -> bool:
        return isinstance(result, tuple) and len(result) == 2

    result = layer.forward(x.copy(), w)
    if not is_pair(result) or np.shape(result[0]) != x.shape:
        raise QaplaError(f"{name}.forward must return `y, saved`, with y of x's shape.")
    y = np.array(result[0])  # a layer may reuse its output's memory
    if not (np.isfinite(y).all() and np.array_equal(y, layer.forward(x.copy(), w)[0])):
        raise QaplaError(f"{name}.forward must give the same finite y each time for one x and w.")
    result = layer.backward(np.ones_like(x), result[1], w)
    if not is_pair(result) or not isinstance(result[1], dict) or result[1].keys() != w.keys():
        raise QaplaError(f"{name}.backward must return `dx, dw`, where dw has the keys {list(w)}.")


def _check_surrogate(layer: Layer, name: str, x: Floats, w: Tensors, dy: Floats) -> None:
    """All that can be asked of gradients that no nudge measures."""
    first, second = (
        copy.deepcopy(_backward(layer, w, dy.copy(), layer.forward(x.copy(), w)[1]))
        for _ in range(2)
    )
    inputs = {"dx": x} | {f"dw[{key!r}]": w[key] for key in w}
    for (output, value), given, again in zip(inputs.items(), first, second, strict=True):
        gradient = _as_numbers(given)
        if gradient is None or gradient.shape != value.shape or not np.isfinite(gradient).all():
            raise QaplaError(
                f"{name}.backward must give {output} as finite numbers in the shape "
                f"{list(value.shape)}, even as a surrogate."
            )
        if not np.array_equal(given, again):
            raise QaplaError(f"{name}.backward must give the same {output} each time.")


def _forward(layer: Layer, w: Tensors, x: Floats, *values: Floats) -> tuple[Floats, Any]:
    return layer.forward(x.copy(), dict(zip(w, values, strict=True)))


def _backward(layer: Layer, w: Tensors, dy: Floats, saved: Any) -> tuple[Floats, ...]:
    dx, dw = layer.backward(dy, saved, w)
    return dx, *(dw[key] for key in w)
