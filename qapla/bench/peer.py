"""The same recipes in ordinary PyTorch, as the baseline for the engine's speed.

It starts from the same weights and sees the same batches, so equal losses show that both do the
same work. Its time leaves out making the batches, which the engine's time includes.
"""

import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from qapla.model.batches import batches
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.optimisers import adamw
from qapla.model.recipe import Recipe
from qapla.model.update import rate_share
from qapla.tasks.text.corpus import Corpus

VERSION = str(torch.__version__)

Tensor = Any


def time_training(recipe: Recipe, corpus: Corpus, threads: int) -> tuple[float, list[float]]:
    """Seconds for all the recipe's steps, and their losses."""
    torch.set_num_threads(threads)
    model = _Model(recipe)
    update = _optimiser(model.weights, recipe)
    windows = [
        (torch.tensor(batch.inputs), torch.tensor(batch.targets))
        for batch in itertools.islice(batches(recipe, corpus), recipe.steps)
    ]
    losses, start = [], time.perf_counter()
    for step, (symbols, targets) in enumerate(windows, start=1):
        loss = functional.cross_entropy(model.logits(symbols).flatten(0, 1), targets.flatten())
        loss.backward()
        update(rate_share(recipe, step))
        losses.append(loss.item())
    return time.perf_counter() - start, losses


class _Model:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        layout = make_layout(recipe)
        start = layout.views(initial_weights(layout, recipe.seed))
        self.weights = {name: torch.tensor(w, requires_grad=True) for name, w in start.items()}
        half = recipe.head_size // 2
        angles = np.outer(
            np.arange(recipe.context), recipe.rotary_base ** (-np.arange(half) / half)
        )
        self.cosines = torch.tensor(np.tile(np.cos(angles), 2), dtype=torch.float32)
        self.sines = torch.tensor(np.hstack([-np.sin(angles), np.sin(angles)]), dtype=torch.float32)

    def logits(self, symbols: Tensor) -> Tensor:
        recipe, w = self.recipe, self.weights
        x = functional.embedding(symbols, w["embedding"])
        if "position" in w:
            x = x + w["position"]
        if "bigram" in w:
            pairs = functional.pad(symbols[:, :-1], (1, 0)) * recipe.vocabulary + symbols
            rows = ((pairs * 2654435761 & 0xFFFFFFFF) >> 16) % recipe.bigram_rows
            x = x + functional.embedding(rows, w["bigram"])
        for block in (f"block{index}" for index in range(recipe.blocks)):
            x = x + self._attention(self._pre_norm(x, f"{block}.attention"), block)
            a = self._pre_norm(x, f"{block}.feed_forward")
            h = functional.linear(a, w[f"{block}.w_up"].T, w.get(f"{block}.b_up")).relu()
            x = x + functional.linear(h, w[f"{block}.w_down"].T, w.get(f"{block}.b_down"))
        return functional.linear(self._pre_norm(x, "final"), w.get("head", w["embedding"]))

    def _pre_norm(self, x: Tensor, prefix: str) -> Tensor:
        w, shape = self.weights, [self.recipe.width]
        if self.recipe.norm == "layer":
            x = functional.layer_norm(x, shape, w[f"{prefix}_gain"], w[f"{prefix}_bias"], 1e-5)
        else:
            x = functional.rms_norm(x, shape, eps=1e-5)
        if (taps := w.get(f"{prefix}_taps")) is None:
            return x
        # At these sizes shifted products beat conv1d.
        y = x * taps[0]
        for j in range(1, len(taps)):
            y = torch.addcmul(y, functional.pad(x, (0, 0, j, -j)), taps[j])
        return y

    def _attention(self, a: Tensor, block: str) -> Tensor:
        recipe = self.recipe
        q, k, v = (
            (a @ self.weights[f"{block}.{name}"]).unflatten(2, (recipe.heads, -1)).transpose(1, 2)
            for name in ("wq", "wk", "wv")
        )
        if recipe.positions == "rotary":
            q, k = (
                x * self.cosines + x.roll(recipe.head_size // 2, -1) * self.sines for x in (q, k)
            )
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return mixed.transpose(1, 2).flatten(2) @ self.weights[f"{block}.wo"]


def _optimiser(weights: dict[str, Tensor], recipe: Recipe) -> Callable[[float], None]:
    """For the timed presets, which neither decay nor average. Takes the schedule's value."""
    rules = {tensor.name: tensor.rule for tensor in make_layout(recipe).tensors}
    matrices = [(w, torch.zeros_like(w)) for name, w in weights.items() if rules[name] == "muon"]
    others = [w for name, w in weights.items() if rules[name] != "muon"]
    if recipe.optimiser == "sgd":
        stock = torch.optim.SGD(others, momentum=recipe.momentum, fused=True)
    else:
        stock = _adam(others, recipe)

    def update(schedule: float) -> None:
        if recipe.clip:
            torch.nn.utils.clip_grad_norm_(weights.values(), recipe.clip, foreach=True)
        stock.param_groups[0]["lr"] = recipe.learning_rate * schedule
        stock.step()
        with torch.no_grad():
            for w, m in matrices:
                _muon(w, m, recipe.muon_rate * schedule, recipe)
        for w in weights.values():
            w.grad = None

    return update


def _adam(weights: list[Tensor], recipe: Recipe) -> Any:
    """The fused Adam, but with epsilon under the root, where the engine has it."""
    adam = torch.optim.Adam(weights, betas=(recipe.beta1, recipe.beta2), eps=0.0, fused=True)
    variances = [torch.zeros_like(w) for w in weights]
    for w, v in zip(weights, variances, strict=True):
        adam.state[w] = {"step": torch.zeros(()), "exp_avg": torch.zeros_like(w), "exp_avg_sq": v}

    def add_epsilon(*_: object) -> None:
        """Done before each step's decay, this makes v the running mean of g^2 + epsilon^2."""
        torch._foreach_add_(variances, adamw.EPSILON**2 * (1 - recipe.beta2) / recipe.beta2)

    adam.register_step_pre_hook(add_epsilon)
    return adam


def _muon(w: Tensor, m: Tensor, rate: float, recipe: Recipe) -> None:
    """In float32: torch.optim.Muon works in bfloat16, which is another computation."""
    inputs, outputs = w.shape
    x = torch.add(w.grad, m.mul_(recipe.momentum).add_(w.grad), alpha=recipe.momentum)
    x = (x.T if inputs > outputs else x) / (x.norm() + 1e-12)
    for _ in range(recipe.newton_schulz_steps):
        gram = x @ x.T
        x = torch.addmm(
            x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445
        )
    w.sub_(x.T if inputs > outputs else x, alpha=rate * max(1, outputs / inputs) ** 0.5)
