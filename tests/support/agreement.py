"""What it means for the C engine to agree with numpy."""

import numpy as np

from qapla.model.batches import batches
from qapla.model.gradient_check import relative_error
from qapla.model.layout import make_layout
from qapla.model.network import loss_and_gradients

TOLERANCE = 1e-4  # relative to the tensor's largest entry


def assert_agrees(in_c, in_numpy, name=""):
    assert np.any(in_numpy), f"{name} is all zeros, which proves nothing"
    error = relative_error(np.asarray(in_c), np.asarray(in_numpy))
    assert error <= TOLERANCE, f"{name} differs by {error:.1e}"


def random_weights(recipe):
    """Flat, and free of the zeros and ones that initial weights would hide mistakes behind."""
    layout = make_layout(recipe)
    weights = np.random.default_rng(0).normal(0, recipe.width**-0.5, layout.parameters)
    for tensor in layout.tensors:
        weights[tensor.span][: tensor.ones] += 1
    return weights.astype(np.float32)


def first_gradients(engine, weights):
    """For each tensor, the gradient of step 1 from these weights: in C, and in numpy."""
    engine.reset(weights)
    engine.find_gradients()
    batch = next(batches(engine.recipe, engine.corpus))
    tensors = engine.layout.views(weights.astype(np.float64))
    _, in_numpy = loss_and_gradients(batch, tensors, engine.recipe)
    return {name: (g, in_numpy[name]) for name, g in engine.layout.views(engine.gradients).items()}
