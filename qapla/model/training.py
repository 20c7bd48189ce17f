"""The reference training loop: the engine's initial weights and batches, numpy's arithmetic."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.network import Batch, loss_and_gradients
from qapla.model.optimisers.clip import gradient_norm
from qapla.model.own_layers import own_tensors
from qapla.model.recipe import Recipe
from qapla.model.update import Optimiser, OwnUpdate

# step, loss, weights, gradients: called before the update, with arrays that cannot be changed.
Hook = Callable[[int, float, Tensors, Tensors], object]


class Dataset(Protocol):
    """What a run learns from: a corpus, or readings."""

    def fit(self, recipe: Recipe) -> Recipe:
        """The recipe with the sizes that these examples decide. Raises if they do not suit it."""

    def batches(self, recipe: Recipe) -> Iterator[Batch]:
        """The batches of steps 1, 2, ... without end."""

    def validation_bits(self, weights: Floats, recipe: Recipe) -> float:
        """The mean loss on the validation part, in bits."""


class Trainer:
    """A run, a step at a time. `weights` and `gradients` are flat, in the order of `layout`."""

    def __init__(
        self,
        recipe: Recipe,
        examples: Dataset,
        dtype: DTypeLike = np.float64,
        *,
        own_update: OwnUpdate | None = None,
        hook: Hook | None = None,
        weights: Floats | None = None,
    ) -> None:
        """It starts from a copy of the flat `weights`, or else from the seed's."""
        self.recipe = examples.fit(recipe)
        self.layout = make_layout(self.recipe)
        self.weights: Floats = np.array(self._first() if weights is None else weights, dtype)
        if self.weights.shape != (self.layout.parameters,):
            raise QaplaError(
                f"The starting weights have the shape {list(self.weights.shape)}, and this model "
                f"needs {self.layout.parameters:,} in a flat array."
            )
        self.gradients = np.zeros_like(self.weights)
        self.gradient_norm = 0.0  # of the last step, before clipping
        self.steps_done = 0
        self.diverged = False
        self._examples = examples
        self._optimiser = Optimiser(self.weights, self.recipe, own_update)
        self._hook = hook
        self._tensors = self.layout.views(self.weights)
        self._batches = examples.batches(self.recipe)

    def _first(self) -> Floats:
        weights = initial_weights(self.layout, self.recipe.seed).astype(np.float64)
        tensors = self.layout.views(weights)
        for name, first in own_tensors(self.recipe).items():
            tensors[name][...] = first
        return weights

    @property
    def model_weights(self) -> Floats:
        """The weights to evaluate and keep: the average, where the recipe has one."""
        average = self._optimiser.average
        return self.weights if average is None else average

    def validation_bits(self) -> float:
        """Of `model_weights`. A run that is diverging scores NaN."""
        with np.errstate(over="ignore", invalid="ignore"):
            return self._examples.validation_bits(self.model_weights, self.recipe)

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
                if self._hook is not None:
                    flat = (np.broadcast_to(a, a.shape) for a in (self.weights, self.gradients))
                    self._hook(self.steps_done, loss, *map(self.layout.views, flat))
                self._optimiser.update(self.gradients, self.steps_done)
        return loss


@dataclass(frozen=True)
class Training:
    losses: Floats  # losses[i] is that of step i + 1, in nats
    val_bpc: dict[int, float]  # by step
    best_step: int  # that of the lowest validation loss, or 0 if there was no finite one
    best_weights: Floats
    diverged_at: int | None  # the step whose loss or gradient was not finite, and ended the run

    def curve(self) -> dict[str, NDArray[Any]]:
        """The columns of loss_numpy.csv. `val_bpc` is NaN at steps that were not evaluated."""
        steps = np.arange(1, len(self.losses) + 1)
        val_bpc = np.array([self.val_bpc.get(step, math.nan) for step in steps.tolist()])
        return {"step": steps, "loss": self.losses, "val_bpc": val_bpc}


def train(
    recipe: Recipe,
    examples: Dataset,
    *,
    dtype: DTypeLike = np.float64,
    on_step: Callable[[int, float], object] | None = None,
) -> Training:
    """The whole run. `on_step(step, loss)` is called after each step."""
    trainer = Trainer(recipe, examples, dtype)
    return run_to_end(trainer, trainer.validation_bits, on_step)


class Stepper(Protocol):
    """numpy's trainer, or the C engine."""

    recipe: Recipe
    diverged: bool

    @property
    def steps_done(self) -> int: ...
    @property
    def model_weights(self) -> Floats: ...
    def step(self) -> float: ...


def run_to_end(
    trainer: Stepper,
    validate: Callable[[], float],
    on_step: Callable[[int, float], object] | None = None,
    *,
    last_step: int | None = None,
    evaluation_steps: Collection[int] | None = None,
) -> Training:
    """The remaining steps, evaluated as a board does it. The keywords default to the recipe's."""
    if last_step is None:
        last_step = trainer.recipe.steps
    if evaluation_steps is None:
        evaluation_steps = set(trainer.recipe.evaluation_steps)
    losses, val_bpc = [], {}
    best_bpc, best_step, best_weights = math.inf, 0, trainer.model_weights.copy()
    for step in range(trainer.steps_done + 1, last_step + 1):
        loss = trainer.step()
        if trainer.diverged:
            break
        losses.append(loss)
        if step in evaluation_steps:
            val_bpc[step] = validate()
            if val_bpc[step] < best_bpc:
                best_bpc, best_step = val_bpc[step], step
                best_weights = trainer.model_weights.copy()
        if on_step:
            on_step(step, loss)
    diverged_at = trainer.steps_done + 1 if trainer.diverged else None
    curve = np.array(losses, best_weights.dtype)
    return Training(curve, val_bpc, best_step, best_weights, diverged_at)
