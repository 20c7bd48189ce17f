"""One update of all the weights, by the rules that the recipe and its layout name."""

from collections.abc import Callable

import numpy as np

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.layout import make_layout
from qapla.model.optimisers.adamw import adamw_update
from qapla.model.optimisers.average import average_update
from qapla.model.optimisers.clip import clip, gradient_norm
from qapla.model.optimisers.muon import muon_update
from qapla.model.optimisers.schedule import cosine_schedule, linear_schedule
from qapla.model.optimisers.sgd import sgd_update
from qapla.model.recipe import Recipe

# A user's rule: weights, gradients, step, rate. It changes the weights.
OwnUpdate = Callable[[Tensors, Tensors, int, float], object]


class Optimiser:
    """Changes `weights`, a flat array in the recipe's layout, in place."""

    def __init__(self, weights: Floats, recipe: Recipe, own: OwnUpdate | None = None) -> None:
        self._own = own
        self.weights = weights
        self.recipe = recipe
        self.layout = make_layout(recipe)
        self.momentum = np.zeros_like(weights)
        self.variance = np.zeros_like(weights)
        self.average = weights.copy() if recipe.average else None

    def update(self, gradients: Floats, step: int) -> None:
        """Clipping, if the recipe has it, shortens the flat `gradients` in place."""
        recipe = self.recipe
        if recipe.clip:
            clip(gradients, gradient_norm(gradients), recipe.clip)
        share = rate_share(recipe, step)
        if self._own is not None:
            self._by_own_rule(self._own, gradients, step, share * recipe.learning_rate)
        else:
            self._by_the_layouts_rules(gradients, step, share)
        if self.average is not None:
            average_update(self.average, self.weights, recipe.average, step)

    def _by_own_rule(self, update: OwnUpdate, gradients: Floats, step: int, rate: float) -> None:
        views = self.layout.views(self.weights)
        weights = dict(views)
        if update(weights, self.layout.views(gradients), step, rate) is not None:
            raise QaplaError("An optimiser must change `weights`, and return nothing.")
        for name, view in views.items():  # it may have assigned to the dict
            view[...] = weights[name]

    def _by_the_layouts_rules(self, gradients: Floats, step: int, share: float) -> None:
        recipe = self.recipe
        arrays = (self.weights, self.momentum, self.variance, gradients)
        for tensor in self.layout.tensors:
            w, m, v, g = (array[tensor.span].reshape(tensor.shape) for array in arrays)
            rate = share * (recipe.muon_rate if tensor.rule == "muon" else recipe.learning_rate)
            decay = recipe.weight_decay if tensor.decays else 0.0
            if tensor.rule == "sgd":
                sgd_update(w, m, g, rate, recipe.momentum, decay)
            elif tensor.rule == "adamw":
                adamw_update(w, m, v, g, rate, recipe.beta1, recipe.beta2, decay, step)
            else:
                steps = recipe.newton_schulz_steps
                muon_update(w, m, g, rate, recipe.momentum, decay, steps, recipe.bits)


def rate_share(recipe: Recipe, step: int) -> float:
    """The share of the peak rates that this step uses."""
    if recipe.schedule == "cosine":
        return cosine_schedule(step, recipe.steps, recipe.warmup_steps)
    return linear_schedule(step, recipe.steps, recipe.warmup_steps, recipe.cooldown)
