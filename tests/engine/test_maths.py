import ctypes

import numpy as np
import pytest

from qapla.engine.layers import c_layers

POSITIVE = np.geomspace(1e-36, 1e36, 200_001)
ULP = 2.0**-23


def computed(probes, name, x):
    y = np.array(x, np.float32)
    getattr(probes, f"{name}_of")(y.ctypes.data_as(ctypes.c_void_p), len(y))
    return y


@pytest.mark.parametrize(
    ("name", "exact", "x"),
    [
        ("reciprocal", np.reciprocal, POSITIVE),
        ("rsqrt", lambda x: x**-0.5, POSITIVE),
        ("exp", np.exp, np.linspace(-30, 80, 200_001)),
        ("log", np.log, np.concatenate([POSITIVE, np.linspace(0.5, 2, 100_001)])),
    ],
)
def test_within_three_units_in_the_last_place(probes, name, exact, x):
    x = x.astype(np.float32)
    np.testing.assert_allclose(computed(probes, name, x), exact(x.astype(float)), rtol=3 * ULP)


def test_the_cosine(probes):
    turns = np.linspace(-50, 50, 400_001, dtype=np.float32)
    exact = np.cos(2 * np.pi * turns.astype(float))
    np.testing.assert_allclose(computed(probes, "cos_turns", turns), exact, rtol=0, atol=3 * ULP)


def test_exp_is_zero_long_before_it_would_be_denormal(probes):
    assert not computed(probes, "exp", [-30.01, -88, -104, -1e30, -np.inf]).any()


@pytest.mark.parametrize("name", ["reciprocal", "rsqrt", "exp", "log", "cos_turns"])
def test_a_nan_is_passed_on(probes, name):
    assert np.isnan(computed(probes, name, [np.nan])).all()


@pytest.mark.parametrize("steps", [1, 750, 999_999, 10_000_000])
@pytest.mark.parametrize("millionths", [0, 1, 30_000, 899_999])
def test_warm_up_steps_are_exact(steps, millionths):
    assert c_layers().warmup_steps(steps, millionths) == steps * millionths // 1_000_000
