"""One update of all the weights, by the rules that the recipe and its layout name."""

import numpy as np

from qapla.model.arrays import Floats
from qapla.model.layout import make_layout
from qapla.model.optimisers.adamw import adamw_update
from qapla.model.optimisers.average import average_update
from qapla.model.optimisers.clip import clip, gradient_norm
from qapla.model.optimisers.muon import muon_update
from qapla.model.optimisers.schedule import cosine_schedule, linear_schedule
from qapla.model.optimisers.sgd import sgd_update
from qapla.model.recipe import Recipe


class Optimiser:
    """Changes `weights`, a flat array in the recipe's layout, in place."""

    def __init__(self, weights: Floats, recipe: Recipe) -> None:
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
                muon_update(w, m, g, rate, recipe.momentum, decay, recipe.newton_schulz_steps)
        if self.average is not None:
            average_update(self.average, self.weights, recipe.average, step)


def rate_share(recipe: Recipe, step: int) -> float:
    """The share of the peak rates that this step uses."""
    if recipe.schedule == "cosine":
        return cosine_schedule(step, recipe.steps, recipe.warmup_steps)
    return linear_schedule(step, recipe.steps, recipe.warmup_steps, recipe.cooldown)
