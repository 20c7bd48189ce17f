"""The predictors that need no network, against which a model is evaluated."""

import itertools

import numpy as np
import pytest

from qapla.model.head.gaussian import gaussian_forward
from qapla.model.head.laplace import laplace_forward
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine import evaluation as machine_evaluation
from qapla.tasks.machine.evaluation import area_under_roc
from qapla.tasks.soil import SOIL, simulated_field
from qapla.tasks.soil import baselines as soil_baselines
from qapla.tasks.soil.baselines import LAST_FALL, baseline_changes, median_regression
from qapla.tasks.soil.history import change_in
from support.readings import SENSOR_TASKS, as_collected, small_readings, with_gaps

each_task = pytest.mark.parametrize("task", SENSOR_TASKS)
LOSSES = {
    "vibration": (machine_evaluation, gaussian_forward),
    "signals": (machine_evaluation, gaussian_forward),
    "soil": (soil_baselines, laplace_forward),
}


def test_the_area_counts_pairs_and_half_of_the_ties():
    assert area_under_roc(np.array([3, 1, 2.0]), np.array([2, 4.0])) == 4.5 / 6


def test_median_regression_finds_the_least_absolute_error():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(25, 2)), np.ones(25)]
    y = x @ [2, -1, 5] + rng.standard_cauchy(25)
    # The best fit passes through as many points as it has coefficients.
    fits = (
        np.linalg.solve(x[[*rows]], y[[*rows]]) for rows in itertools.combinations(range(25), 3)
    )
    least = min(np.abs(y - x @ b).sum() for b in fits)
    assert np.abs(y - x @ median_regression(x, y)).sum() == pytest.approx(least, rel=1e-3)


def test_a_regressor_that_was_always_zero_gets_no_weight():
    x = np.c_[np.zeros(9), np.arange(9.0)]
    assert median_regression(x, 2 * x[:, 1]) == pytest.approx([0, 2])


def test_the_exponential_recovers_a_true_one():
    water = 0.1 + 0.3 * np.exp(-np.arange(600) / 150)
    true = change_in(water, 72)
    found = baseline_changes(water, true, water, 72)["fitted exponential drying"]
    assert np.nanmean(np.abs(found - true)) < 0.1 * np.nanmean(np.abs(true))


def test_the_last_days_fall_is_extended_and_its_rise_is_not():
    water = np.abs(np.arange(-100.0, 100))
    found = baseline_changes(water, change_in(water, 72), water, 72)[LAST_FALL]
    assert (found[50], found[150]) == (-72, 0)


def test_no_baseline_sees_a_later_reading():
    water = simulated_field(30).values[:, 0].astype(float)
    lesson = water[:400], change_in(water[:400], 24)
    whole, cut = (baseline_changes(*lesson, part, 24) for part in (water, water[:500]))
    for name in whole:
        assert whole[name][:500] == pytest.approx(cut[name], abs=1e-12)


def baseline_bits(task, readings):
    return SENSOR_TASKS[task].baseline(readings.fit(ALL_PRESETS[task]), readings).bits


@each_task
def test_a_baseline_is_scored_on_the_models_rows_and_in_its_unit(task, monkeypatch):
    """Given a model's predictions in place of its own, it gets the loss that the C engine gets."""
    readings = small_readings(task)  # with gaps in both parts
    engine = SENSOR_TASKS[task].engine(ALL_PRESETS[task], readings)
    engine.weights[:] = 0  # so that it predicts 0 with a scale of 1, whatever came before
    module, loss = LOSSES[task]
    monkeypatch.setattr(module, loss.__name__, lambda at, scale, y: loss(0 * at, 0 * scale, y))
    expected = engine.score(engine.ffi.addressof(engine.parts, "validation"), engine.weights)
    assert baseline_bits(task, readings) == pytest.approx(expected, abs=1e-4)


@each_task
def test_a_baseline_is_fitted_to_the_training_part_alone(task, monkeypatch):
    readings, (module, loss), calls = small_readings(task), LOSSES[task], []
    monkeypatch.setattr(module, loss.__name__, lambda *given: calls.append(given) or loss(*given))
    frames = readings.frames.copy()
    if task == "soil":  # the scaling comes from all frames, so it is held still
        monkeypatch.setattr(type(readings), "unit", readings.unit)
        frames[readings.first_to_validate :] *= 2
    else:  # backwards, for the same reason
        frames[192:194] = frames[223:221:-1]
        readings = as_collected(readings, frames)
        frames[192:224] = frames[192:224][::-1]
    for each in (readings, as_collected(readings, frames)):
        baseline_bits(task, each)
    (_, scale, targets), (_, other_scale, other_targets) = calls
    # The scale is that of the errors that the fit leaves, so any change in the fit would show.
    assert scale == pytest.approx(other_scale, abs=1e-12)
    assert not np.allclose(targets, other_targets, equal_nan=True)


@each_task
def test_a_baseline_beats_guessing_despite_gaps_and_needs_only_the_frames(task):
    readings = small_readings(task)
    bits = baseline_bits(task, readings)
    assert bits < SENSOR_TASKS[task].guessing_bits(ALL_PRESETS[task], readings)
    assert baseline_bits(task, as_collected(readings, readings.frames)) == bits


def test_the_usual_drying_guesses_at_a_horizon_that_only_validation_readings_span():
    field = simulated_field(80)
    hours = np.arange(len(field))
    # Until the logger speeds up, no two readings are 12 hours apart.
    readings = SENSOR_TASKS["soil"].split(with_gaps(field, (hours % 24 >= 6) & (hours < 1815)))
    assert readings.first_to_validate < 1815 < len(readings.frames) - 24
    assert baseline_bits("soil", readings) < SENSOR_TASKS["soil"].guessing_bits(SOIL, readings) + 1
