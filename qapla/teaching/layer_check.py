"""The checks that a user's own layer must pass before it is trained."""

from functools import partial
from typing import Any

import numpy as np

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.own_layers import Layer, first_weights
from qapla.model.recipe import Recipe
from qapla.teaching.checks import EXACT, relative_error
from qapla.teaching.exercises import mark
from qapla.teaching.problem import Problem


def check_layer(recipe: Recipe, place: str) -> None:
    """Its gradients against central differences in every entry, and that it cannot see ahead."""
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
        forward, backward = partial(_forward, layer, w), partial(_backward, layer, w)
        problem = Problem(backward, forward, {"x": x} | {f"w[{key!r}]": w[key] for key in w})
        wrong = [f"{v.output}: {v.reason}" for v in mark(problem) if v.outcome != "right"]
        if not wrong:
            break
    else:
        raise QaplaError("\n".join([f"{name}.backward does not match {name}.forward.", *wrong]))

    y = layer.forward(x.copy(), w)[0]
    for t in range(1, small.context):
        changed = x.copy()
        changed[:, t:] = changed[-1] = rng.normal(size=width)
        if not relative_error(layer.forward(changed, w)[0][:-1, :t], y[:-1, :t]) <= EXACT:
            raise QaplaError(
                f"{name}.forward lets a position depend on a later one, or on another window.\n"
                "The model would read its answers, and its loss would mean nothing."
            )


def _small(recipe: Recipe) -> Recipe:
    """Few enough weights to nudge each. A layer may count on the number of heads."""
    heads = min(recipe.heads, 8)
    width = 4 * max(heads, 2)
    return recipe.replace(
        width=width, heads=heads, feed_forward=12, context=4, batch=3, conv_taps=0
    )


def _check_results(layer: Layer, name: str, x: Floats, w: Tensors) -> None:
    """Outside the checker, so that an exception in the layer comes with its traceback."""

    def is_pair(result: Any) -> bool:
        return isinstance(result, tuple) and len(result) == 2

    result = layer.forward(x.copy(), w)
    if not is_pair(result) or np.shape(result[0]) != x.shape:
        raise QaplaError(f"{name}.forward must return `y, saved`, with y of x's shape.")
    if not np.array_equal(result[0], layer.forward(x.copy(), w)[0]):
        raise QaplaError(f"{name}.forward must give the same finite y each time for one x and w.")
    result = layer.backward(np.ones_like(x), result[1], w)
    if not is_pair(result) or not isinstance(result[1], dict) or result[1].keys() != w.keys():
        raise QaplaError(f"{name}.backward must return `dx, dw`, where dw has the keys {list(w)}.")


def _forward(layer: Layer, w: Tensors, x: Floats, *values: Floats) -> tuple[Floats, Any]:
    return layer.forward(x.copy(), dict(zip(w, values, strict=True)))


def _backward(layer: Layer, w: Tensors, dy: Floats, saved: Any) -> tuple[Floats, ...]:
    dx, dw = layer.backward(dy, saved, w)
    return dx, *(dw[key] for key in w)
