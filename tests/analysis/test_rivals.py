import itertools

import numpy as np
import pytest

from qapla.analysis.readings import rivals
from qapla.data.readings import soil, vibration
from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field


def test_the_area_counts_pairs_and_half_of_the_ties():
    assert rivals.area_under_roc(np.array([3, 1, 2.0]), np.array([2, 4.0])) == 4.5 / 6


def test_median_regression_finds_the_least_absolute_error():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(25, 2)), np.ones(25)]
    y = x @ [2, -1, 5] + rng.standard_cauchy(25)
    # The best fit passes through as many points as it has coefficients.
    fits = (
        np.linalg.solve(x[[*rows]], y[[*rows]]) for rows in itertools.combinations(range(25), 3)
    )
    least = min(np.abs(y - x @ b).sum() for b in fits)
    assert np.abs(y - x @ rivals.median_regression(x, y)).sum() == pytest.approx(least, rel=1e-3)


def test_a_regressor_that_was_always_zero_gets_no_weight():
    x = np.c_[np.zeros(9), np.arange(9.0)]
    assert rivals.median_regression(x, 2 * x[:, 1]) == pytest.approx([0, 2])


def test_the_exponential_recovers_a_true_one():
    water = 0.1 + 0.3 * np.exp(-np.arange(600) / 150)
    found = rivals.forecasts(water, water)["fitted exponential drying"]
    true = soil.changes_ahead(water)
    assert (np.nanmean(np.abs(found - true), axis=0) < 0.1 * np.nanmean(np.abs(true), axis=0)).all()


def test_no_rival_sees_a_later_reading():
    water = simulated_field(30).values[:, 0].astype(float)
    whole, cut = (rivals.forecasts(water[:400], part) for part in (water, water[:500]))
    for name in whole:
        assert whole[name][:500] == pytest.approx(cut[name], abs=1e-12)


def test_the_bands_give_the_rms():
    quiet, loud = simulated_machine(40), simulated_machine(40, "imbalance")
    in_bands = [rivals.rms(vibration.frames_of(each, 2)) for each in (quiet, loud)]
    raw = [np.sqrt(each.values.var(axis=0).sum()) for each in (quiet, loud)]
    assert in_bands[1] / in_bands[0] == pytest.approx(raw[1] / raw[0], rel=0.01)
