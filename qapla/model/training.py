"""The reference training loop: the engine's initial weights and batches, numpy's arithmetic."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from qapla.corpus import Corpus
from qapla.model.arrays import Floats
from qapla.model.batches import batches
from qapla.model.inference import bits_per_char
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.network import loss_and_gradients
from qapla.model.optimisers.clip import gradient_norm
from qapla.model.recipe import Recipe
from qapla.model.update import Optimiser


class Trainer:
    """A run, a step at a time. `weights` and `gradients` are flat, in the order of `layout`."""

    def __init__(self, recipe: Recipe, corpus: Corpus, dtype: DTypeLike = np.float64) -> None:
        self.recipe = recipe.for_corpus(corpus)
        self.layout = make_layout(self.recipe)
        self.weights: Floats = initial_weights(self.layout, recipe.seed).astype(dtype)
        self.gradients = np.zeros_like(self.weights)
        self.gradient_norm = 0.0  # of the last step, before clipping
        self.steps_done = 0
        self.diverged = False
        self._optimiser = Optimiser(self.weights, self.recipe)
        self._tensors = self.layout.views(self.weights)
        self._batches = batches(self.recipe, corpus)

    @property
    def model_weights(self) -> Floats:
        """The weights to evaluate and keep: the average, where the recipe has one."""
        average = self._optimiser.average
        return self.weights if average is None else average

    def step(self) -> float:
        """Trains on the next batch and returns its loss, in nats.

        If that or the gradient is not finite, it sets `diverged` and changes no weight.
        """
        with np.errstate(over="ignore", invalid="ignore"):  # reported through `diverged`
            loss, gradients = loss_and_gradients(next(self._batches), self._tensors, self.recipe)
            for tensor in self.layout.tensors:
                self.gradients[tensor.span] = gradients[tensor.name].ravel()
            self.gradient_norm = gradient_norm(self.gradients)
            self.diverged = not math.isfinite(loss + self.gradient_norm)
            if not self.diverged:
                self.steps_done += 1
                self._optimiser.update(self.gradients, self.steps_done)
        return loss


@dataclass(frozen=True)
class Training:
    losses: Floats  # losses[i] is that of step i + 1, in nats
    val_bpc: dict[int, float]  # by step
    best_step: int  # that of the lowest validation loss, or 0 if there was no finite one
    best_weights: Floats
    diverged_at: int | None  # the step whose loss or gradient was not finite, and ended the run

    def curve(self) -> dict[str, Floats]:
        """The columns of loss_numpy.csv. `val_bpc` is NaN at steps that were not evaluated."""
        steps = np.arange(1, len(self.losses) + 1)
        val_bpc = np.array([self.val_bpc.get(step, math.nan) for step in steps.tolist()])
        return {"step": steps, "loss": self.losses, "val_bpc": val_bpc}


def train(
    recipe: Recipe,
    corpus: Corpus,
    *,
    dtype: DTypeLike = np.float64,
    on_step: Callable[[int, float], object] | None = None,
) -> Training:
    """The whole run. `on_step(step, loss)` is called after each step."""
    trainer = Trainer(recipe, corpus, dtype)
    validation = corpus.alphabet.encode(corpus.validation)
    evaluation_steps = set(recipe.evaluation_steps)
    losses, val_bpc = [], {}
    best_bpc, best_step, best_weights = math.inf, 0, trainer.model_weights.copy()
    for step in range(1, recipe.steps + 1):
        loss = trainer.step()
        if trainer.diverged:
            break
        losses.append(loss)
        if step in evaluation_steps:
            with np.errstate(over="ignore", invalid="ignore"):
                val_bpc[step] = bits_per_char(trainer.model_weights, trainer.recipe, validation)
            if val_bpc[step] < best_bpc:
                best_bpc, best_step = val_bpc[step], step
                best_weights = trainer.model_weights.copy()
        if on_step:
            on_step(step, loss)
    diverged_at = trainer.steps_done + 1 if trainer.diverged else None
    return Training(np.array(losses), val_bpc, best_step, best_weights, diverged_at)
