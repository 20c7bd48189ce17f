"""The numpy update rules, against closed forms that do not repeat their recurrences."""

import numpy as np
import pytest

from qapla.model.optimisers.adamw import adamw_update
from qapla.model.optimisers.average import average_update
from qapla.model.optimisers.clip import clip, gradient_norm
from qapla.model.optimisers.muon import muon_update, newton_schulz
from qapla.model.optimisers.schedule import cosine_schedule, linear_schedule
from qapla.model.optimisers.sgd import sgd_update

GRADIENTS = np.random.default_rng(0).normal(size=(6, 4, 12))


def test_sgd_has_moved_by_a_geometric_series_of_each_gradient():
    w, m = np.zeros((2, 4, 12))
    for g in GRADIENTS:
        sgd_update(w, m, g, rate=0.1, momentum=0.9, decay=0)
    reach = (1 - 0.9 ** np.arange(6, 0, -1)) / (1 - 0.9)
    assert w == pytest.approx(-0.1 * np.tensordot(reach, GRADIENTS, 1))


def test_adam_divides_a_weighted_mean_by_a_weighted_root_mean_square():
    w, m, v = np.zeros((3, 4, 12))
    for step, g in enumerate(GRADIENTS, 1):
        before = w.copy()
        adamw_update(w, m, v, g, rate=0.1, beta1=0.9, beta2=0.99, decay=0, step=step)
        ages = np.arange(step)[::-1]
        mean = np.average(GRADIENTS[:step], 0, 0.9**ages)
        mean_square = np.average(GRADIENTS[:step] ** 2, 0, 0.99**ages)
        assert w - before == pytest.approx(-0.1 * mean / np.sqrt(mean_square))


@pytest.mark.parametrize("shape", [(4, 12), (12, 4), (4, 4)])
def test_newton_schulz_changes_the_singular_values_alone(shape):
    x = np.random.default_rng(1).normal(size=shape)
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    s /= np.linalg.norm(s)
    for _ in range(5):
        s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
    assert newton_schulz(x, 5) == pytest.approx(u * s @ vt)
    assert 0.65 < s.min() < s.max() < 1.25


@pytest.mark.parametrize(("shape", "scale"), [((4, 12), 3**0.5), ((12, 4), 1)])
def test_muon_looks_ahead_and_steps_further_when_a_layer_widens(shape, scale):
    first, second = (g.reshape(shape) for g in GRADIENTS[:2])
    w, m = np.zeros(shape), first.copy()
    muon_update(w, m, second, rate=0.1, momentum=0.8, decay=0, newton_schulz_steps=3)
    assert w == pytest.approx(-0.1 * scale * newton_schulz(1.8 * second + 0.64 * first, 3))


def test_with_no_gradient_every_rule_only_decays():
    sgd, adamw, muon = weights = np.ones((3, 4, 4))
    m, v, g = np.zeros((3, 4, 4))
    sgd_update(sgd, m, g, 0.1, 0.9, decay=0.5)
    adamw_update(adamw, m, v, g, 0.1, 0.9, 0.99, decay=0.5, step=1)
    muon_update(muon, m, g, 0.1, 0.9, decay=0.5, newton_schulz_steps=3)
    assert weights == pytest.approx(0.95)


@pytest.mark.parametrize(("limit", "expected"), [(1, [0.6, -0.8]), (5, [3, -4]), (6, [3, -4])])
def test_clipping_shortens_and_never_lengthens(limit, expected):
    g = np.array([3.0, -4.0])
    clip(g, gradient_norm(g), limit)
    assert g == pytest.approx(expected)


def test_schedules_rise_to_one_and_end_just_above_zero():
    cosine = [cosine_schedule(step, 5, warmup_steps=2) for step in range(1, 6)]
    assert cosine == pytest.approx([0.5, 1, 1, 0.75, 0.25])
    linear = [linear_schedule(step, 8, warmup_steps=2, cooldown=0.5) for step in range(1, 9)]
    assert linear == pytest.approx([0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25])
    assert cosine_schedule(1, 1, 0) == linear_schedule(1, 1, 0, 0.7) == 1


@pytest.mark.parametrize(("step", "expected"), [(1, 1), (2, 0.9), (10, 0.5), (10_000, 0.01)])
def test_the_average_forgets_its_start_and_then_settles_at_its_decay(step, expected):
    average = np.zeros(1)
    average_update(average, np.ones(1), decay=0.99, step=step)
    assert average == pytest.approx(expected)
