"""Layers that a user passes in, in place of parts of each block. They exist in numpy only."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

import numpy as np

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors, tensors_under
from qapla.model.recipe import Recipe

# Each place, and the block's tensors that a layer there makes needless.
PLACES = {
    "attention": ("wq", "wk", "wv", "wo"),
    "feed_forward": ("w_up", "b_up", "w_down", "b_down"),
    "activation": (),
}


class Layer(Protocol):
    """One with weights also has `weights(recipe, rng)`, which gives their first values by name."""

    def forward(self, x: Floats, w: Tensors) -> tuple[Floats, Any]:
        """-> y, of x's shape, and whatever `backward` needs."""

    def backward(self, dy: Floats, saved: Any, w: Tensors) -> tuple[Floats, Tensors]:
        """-> dx, and the gradient of each of `w`."""


@dataclass(frozen=True)
class OwnLayer:
    """As the block calls it. It sees only its own weights, and copies of the network's arrays."""

    layer: Layer
    prefix: str

    def forward(self, x: Floats, weights: Tensors, recipe: Recipe) -> tuple[Floats, Any]:
        y, saved = self.layer.forward(x.copy(), tensors_under(weights, self.prefix))
        if y.shape != x.shape:  # broadcasting would hide it
            name = type(self.layer).__name__
            raise QaplaError(f"{name}.forward must keep the shape {x.shape}, and gave {y.shape}.")
        return y, saved

    def backward(
        self, dy: Floats, saved: Any, weights: Tensors, recipe: Recipe
    ) -> tuple[Floats, Tensors]:
        dx, dw = self.layer.backward(dy.copy(), saved, tensors_under(weights, self.prefix))
        return dx, {self.prefix + name: gradient for name, gradient in dw.items()}


def is_surrogate(layer: Layer) -> bool:
    """Whether it declares that `backward` is, on purpose, not the derivative of `forward`."""
    return getattr(layer, "surrogate", None) is True


def own_layer(recipe: Recipe, place: str) -> OwnLayer | None:
    return OwnLayer(recipe.layers[place], f"{place}.") if place in recipe.layers else None


@dataclass(frozen=True, kw_only=True)
class RecipeWithLayers(Recipe):
    layers: Mapping[str, Layer] = field(hash=False)  # type: ignore[misc]


def with_layers(recipe: Recipe, layers: Mapping[str, Layer]) -> Recipe:
    """The recipe with these layers, and no others. Its `replace` keeps them."""
    if not isinstance(layers, Mapping) or layers.keys() - PLACES.keys():
        raise QaplaError(
            f"`layers` must be a dict from a place to a layer. The places: {', '.join(PLACES)}."
        )
    if {"feed_forward", "activation"} <= layers.keys():
        raise QaplaError("A feed_forward layer replaces the activation too. Give one of the two.")
    for place, layer in layers.items():
        if isinstance(layer, type):
            raise QaplaError(f"The {place} layer is a class. Pass {layer.__name__}() instead.")
        if not all(callable(getattr(layer, name, None)) for name in ("forward", "backward")):
            raise QaplaError(
                f"The {place} layer needs the methods forward(x, w) and backward(dy, saved, w)."
            )
    fields = recipe.to_dict()
    return RecipeWithLayers(**fields, layers=dict(layers)) if layers else Recipe(**fields)


def first_weights(recipe: Recipe, place: str, block: int) -> Tensors:
    """Those of the layer at `place`. The seed decides them, and each block draws its own."""
    make = getattr(recipe.layers[place], "weights", None)
    rng = np.random.default_rng([recipe.seed, block, list(PLACES).index(place)])
    weights = make(recipe, rng) if callable(make) else make or {}
    if not (make is None or callable(make)) or not isinstance(weights, Mapping):
        raise QaplaError(
            f"The {place} layer's `weights` must be a method, weights(recipe, rng), which returns "
            "a dict from names to arrays."
        )
    return {str(name): np.array(w, np.float64) for name, w in weights.items()}


def own_tensors(recipe: Recipe) -> Tensors:
    """The first values of them all, by their names in the layout."""
    return {
        f"block{block}.{place}.{name}": w
        for block in range(recipe.blocks)
        for place in PLACES
        if place in recipe.layers
        for name, w in first_weights(recipe, place, block).items()
    }


def layer_shapes(recipe: Recipe) -> dict[str, Any]:
    """What a manifest keeps of the layers. It keeps no code: opening a run must execute nothing."""
    return {
        place: {
            "name": type(layer).__name__,
            "shapes": {name: list(w.shape) for name, w in first_weights(recipe, place, 0).items()},
        }
        for place, layer in recipe.layers.items()
    }


@dataclass(frozen=True)
class Absent:
    """A stored run's layer, when its code has not been given: it has shapes, and cannot run."""

    name: str
    shapes: Mapping[str, list[int]]

    def weights(self, recipe: Recipe, rng: object) -> Tensors:
        return {name: np.zeros(shape) for name, shape in self.shapes.items()}

    def forward(self, *arguments: Any) -> NoReturn:
        raise QaplaError(
            f"This model has a layer of its own, {self.name}, and a run's folder holds no code.\n"
            "Open it in Python with that layer: qapla.Run(folder, layers={...})."
        )

    backward = forward


def lacks_layers(recipe: Recipe) -> bool:
    return any(isinstance(layer, Absent) for layer in recipe.layers.values())


def refuse_own_layers(recipe: Recipe) -> None:
    if recipe.layers:
        raise QaplaError(
            f"The recipe {recipe.name!r} has layers that exist only in numpy, so no board can run "
            "it.\nUse qapla.train_numpy, or add them in C as the notebook 22_capstone does."
        )
