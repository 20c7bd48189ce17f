"""Each C update rule against the numpy one, given the same gradients."""

import numpy as np
import pytest

from qapla.engine.layers import c_layers
from qapla.model.optimisers import adamw, average, clip, muon, schedule, sgd
from qapla.model.recipe import Recipe
from support.agreement import assert_agrees

each_scale = pytest.mark.parametrize("scale", [1e-9, 1e-4, 1, 1e4])
each_decay = pytest.mark.parametrize("decay", [0, 0.25])


@pytest.fixture
def c():
    return c_layers()


def follow(in_c, in_numpy, states, scale=1, shape=(12, 20)):
    """Compares the weights and each state after each of 30 steps from zero."""
    rng = np.random.default_rng(0)
    theirs, ours = np.zeros((1 + states, *shape), np.float32), np.zeros((1 + states, *shape))
    for step in range(1, 31):
        g = (scale * rng.normal(0.2, 1, shape)).astype(np.float32)
        g[0] = 0  # like the row of a symbol that is never seen
        in_numpy(*ours, g.astype(np.float64), step)
        in_c(*theirs, g, step)
        for number, pair in enumerate(zip(theirs, ours, strict=True)):
            assert_agrees(*pair, f"array {number} at step {step}")


@each_scale
@each_decay
@pytest.mark.parametrize("momentum", [0, 0.9])
def test_sgd(c, scale, decay, momentum):
    follow(
        lambda w, m, g, step: c.sgd_update(w, m, g, 0.1, momentum, decay, w.size),
        lambda w, m, g, step: sgd.sgd_update(w, m, g, 0.1, momentum, decay),
        states=1,
        scale=scale,
    )


@each_scale
@each_decay
@pytest.mark.parametrize("betas", [(0, 0), (0.9, 0.99), (0.99, 0.999)])
def test_adamw(c, scale, decay, betas):
    follow(
        lambda w, m, v, g, step: c.adamw_update(w, m, v, g, 0.1, *betas, decay, step, w.size),
        lambda w, m, v, g, step: adamw.adamw_update(w, m, v, g, 0.1, *betas, decay, step),
        states=2,
        scale=scale,
    )


@each_scale
@each_decay
@pytest.mark.parametrize(("shape", "steps"), [((12, 20), 3), ((68, 8), 5), ((4, 4), 1)])
def test_muon(c, scale, decay, shape, steps):
    scratch = np.full(np.prod(shape) + 2 * min(shape) ** 2, np.nan, np.float32)
    follow(
        lambda w, m, g, step: c.muon_update(w, m, g, scratch, 0.1, 0.8, decay, *shape, steps),
        lambda w, m, g, step: muon.muon_update(w, m, g, 0.1, 0.8, decay, steps),
        states=1,
        scale=scale,
        shape=shape,
    )


@pytest.mark.parametrize("decay", [0.5, 0.995])
def test_average(c, decay):
    follow(
        lambda mean, w, step: c.average_update(mean, w, decay, step, w.size),
        lambda mean, w, step: average.average_update(mean, w, decay, step),
        states=0,
    )


@pytest.mark.parametrize("count", [4, 260, 319_200])
@pytest.mark.parametrize("limit", [0.1, 1000])
def test_clip(c, count, limit):
    theirs = np.random.default_rng(count).normal(size=count).astype(np.float32)
    ours = theirs.astype(np.float64)
    norm = np.sqrt(c.sum_of_squares(theirs, count))
    assert_agrees(norm, clip.gradient_norm(ours))
    c.clip(theirs, norm, limit, count)
    clip.clip(ours, clip.gradient_norm(ours), limit)
    assert_agrees(theirs, ours)


@pytest.mark.parametrize("steps", [1, 2, 7, 100, 750, 10_000_000])
@pytest.mark.parametrize(("warmup", "cooldown"), [(0, 1), (0.03, 0.7), (0.29, 0.001), (0.9, 0.7)])
def test_schedules(c, steps, warmup, cooldown):
    recipe = Recipe(steps=steps, warmup=warmup)
    rising = recipe.warmup_steps
    assert c.warmup_steps(steps, recipe.warmup_millionths) == rising
    chosen = {*np.linspace(1, steps, 30).astype(int).tolist(), max(1, rising), rising + 1}
    for in_c, in_numpy, settings in (
        (c.cosine_schedule, schedule.cosine_schedule, (steps, rising)),
        (c.linear_schedule, schedule.linear_schedule, (steps, rising, cooldown)),
    ):
        assert_agrees(*([f(step, *settings) for step in chosen] for f in (in_c, in_numpy)))
