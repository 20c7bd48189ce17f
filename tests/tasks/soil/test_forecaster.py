"""A field's node: what it forecasts, and what that may depend on."""

from dataclasses import replace

import numpy as np
import pytest

from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import SOIL, SoilTask, simulated_field
from qapla.tasks.soil.baselines import LAST_FALL
from qapla.tasks.soil.evaluation import timing_of
from qapla.tasks.soil.forecaster import DRY_HORIZONS, HORIZONS, Forecaster
from qapla.tasks.soil.history import change_in, daily_changes, dry_hours, sign_of
from qapla.tasks.soil.rows import SoilReadings
from qapla.tasks.task import MODEL
from support.readings import as_collected, small_readings

LESSON = 42 * 24
HOURS = np.arange(120 * 24)


def field(days=120, seed=1):
    return simulated_field(days + 90, seed).values[90 * 24 :, 0].astype(float)  # from April on


def readings_of(water, **facts):
    recording = replace(simulated_field(1), values=np.float32(water)[:, None], times=None)
    return SoilReadings(recording, len(water), **facts)


def taught(lesson, has_network=True, **facts):
    readings = readings_of(lesson, **facts)
    node = Forecaster(readings.fit(SOIL), readings, has_network)
    node.learn(readings.frames)
    return node


def outlooks(water, lesson=LESSON, **options):
    return taught(water[:lesson], **options).watch(water[lesson:])


def numbers(found):
    return np.hstack(found[:4])


def error(found, water, hours, is_dry=False):
    """Over that of no change, for the last hours of `water`."""
    table, horizons = (found.if_dry, DRY_HORIZONS) if is_dry else (found.values, HORIZONS)
    later, change = slice(-len(table), None), change_in(water, hours)
    if is_dry:
        change[dry_hours(water, daily_changes(water[:LESSON]).mean()) < hours] = np.nan
    misses = np.abs(table[:, horizons.index(hours)] - (water + change)[later])
    return np.nansum(misses) / np.abs(change[later][np.isfinite(misses)]).sum()


def on_a_timer(period):
    noise = np.random.default_rng(0).normal(0, 0.002, len(HOURS))
    return 0.2 + 0.1 * np.exp(-(HOURS % period) / 60) + noise


@pytest.mark.parametrize("hours", [24, 72])
def test_drying_is_learned_and_the_network_helps(hours):
    water = field(365)
    both, simple = (outlooks(water, has_network=has) for has in (True, False))
    assert error(both, water, hours, True) < error(simple, water, hours, True) < 0.7
    assert error(both, water, hours) < 0.9


def test_if_dry_never_rises():
    water = field()
    curves = np.c_[np.float32(water[LESSON:]), outlooks(water).if_dry]
    assert (np.diff(curves) <= 0).all() and (curves[:, -1] < curves[:, 0]).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_random_walk_costs_little_though_no_change_is_its_best_forecast(seed):
    """Its dry spells fall steeply, by selection alone, so both models of drying mislead."""
    water = 50 + np.random.default_rng(seed).normal(size=365 * 24).cumsum() / 10
    found = outlooks(water)
    assert max(error(found, water, hours) for hours in (24, 72)) < 1.05


@pytest.mark.parametrize("period", [48, 72, 96, 168])
def test_watering_on_a_timer_is_foreseen_but_not_counted_on_to_stay_dry(period):
    water = on_a_timer(period)
    found = outlooks(water)
    assert error(found, water, 24) < 0.4
    assert (found.if_dry <= np.float32(water[LESSON:, None])).all()


def test_it_follows_a_season_that_its_lesson_never_saw():
    pace = np.where(HOURS < LESSON, 2000, 100)
    water = 0.1 + 0.2 * np.exp(-(HOURS % 250) / pace)
    water += np.random.default_rng(0).normal(0, 1e-4, len(water))
    node = taught(water[:LESSON])
    first = node.save()
    node.watch(water[LESSON:-500])
    seasoned = node.watch(water[-500:])
    node.load(first)
    assert error(seasoned, water, 72, True) < 0.7 * error(node.watch(water[-500:]), water, 72, True)


def test_a_daily_swing_does_not_pass_for_drying():
    water = field()
    water[LESSON:] = water[LESSON] + 0.001 * np.sin(2 * np.pi * HOURS[LESSON:] / 24)
    falls = water[LESSON:] - outlooks(water).if_dry[:, DRY_HORIZONS.index(72)]
    assert falls[-30 * 24 :].max() < 0.0002


def test_the_hours_left_beat_the_last_days_fall_and_their_range_holds():
    water, timings = field(365), []
    for level in np.quantile(water, [0.1, 0.25, 0.5]).astype(np.float32).tolist():
        left = outlooks(water, dry_at=level).hours_left
        assert (left[:, 1] <= left[:, 0]).all() and (left[:, 0] <= left[:, 2]).all()
        assert np.array_equal(left[:, 0] == 0, water[LESSON:] <= level)
        timings.append(timing_of(left, water, level, daily_changes(water[:LESSON]).mean()))
    ours, theirs = (np.concatenate([t.errors[n] for t in timings]) for n in (MODEL, LAST_FALL))
    assert np.median(ours) < np.median(theirs)
    assert np.concatenate([timing.is_covered for timing in timings]).mean() > 0.7


def test_the_advice_says_the_hours_in_words():
    water = field()
    found = outlooks(water, dry_at=float(np.quantile(water[LESSON:], 0.05)))
    expected = set()
    for (left, soonest, latest), advice in zip(found.hours_left, found.advice, strict=True):
        if not left:
            words = "water now"
        elif soonest == np.inf:
            words = "water in over a week"
        elif left == np.inf:
            words = "water in over a week ({1:.0f} hours or more)"
        elif latest == np.inf:
            words = "water in about {0:.0f} hours ({1:.0f} or more)"
        else:
            words = "water in about {0:.0f} hours ({1:.0f} to {2:.0f})"
        expected.add(words)
        said = words.format(left, soonest, latest)
        assert advice == said.replace(" 1 hours", " 1 hour").replace("(1 hours", "(1 hour")
    assert len(expected) == 5


def test_no_forecast_depends_on_a_later_reading():
    water = field(60)
    expected = numbers(outlooks(water, dry_at=0.2))
    for hour in (4, 23, 24, 299):
        other = water.copy()
        other[LESSON + hour + 1 :] += 0.01
        found = numbers(outlooks(other, dry_at=0.2))
        assert found[: hour + 1].tobytes() == expected[: hour + 1].tobytes()
        assert (found[hour + 1, :4] != expected[hour + 1, :4]).all()


def test_a_break_is_as_a_gap_too_long_for_anything_to_span():
    def after(gap):
        water = field(60)
        node = taught(water[:LESSON], dry_at=0.2)
        node.state.soil.network = node.c.QP_NETWORK_FIXED  # or it would learn during a long gap
        node.watch(np.r_[water[LESSON : LESSON + 100], gap])
        return numbers(node.watch(water[LESSON + 200 :])).tobytes()

    assert after([np.inf]) == after(241 * [np.nan]) != after([np.nan])


@pytest.mark.parametrize("gap", [[np.inf], 3 * [np.nan], 100 * [np.nan], 300 * [np.nan]])
def test_forecasts_return_a_day_after_a_gap(gap):
    water = field(60)
    node = taught(water[:LESSON])
    node.watch(np.r_[water[LESSON : LESSON + 50], gap])
    has_forecast = np.isfinite(node.watch(water[LESSON + 50 :]).values).all(axis=1)
    assert has_forecast[24 if np.isinf(gap[0]) or len(gap) > 192 else 0 :].all()


def test_it_says_to_water_now_even_before_it_can_forecast():
    node = taught(field(42), dry_at=0.2)
    assert node.watch(np.array([np.inf, 0.201, 0.199])).advice == ["", "", "water now"]


def test_the_rows_on_either_side_of_a_break_are_those_of_numpy():
    readings = small_readings("soil")
    frames = readings.frames.copy()
    frames[[200, 700, 701, 1200]] = np.inf
    readings = as_collected(readings, frames)
    engine = ReadingsEngine(SOIL.replace(steps=20), readings)
    source, ffi, recipe = engine.state.source, engine.ffi, engine.recipe
    for step, batch in zip(range(20), readings.batches(recipe), strict=False):
        for n, expected in enumerate(zip(batch.inputs, batch.targets, strict=True)):
            found = [np.full(array.shape, 7, np.float32) for array in expected]
            window = [ffi.from_buffer(array) for array in found]
            source.draw(
                source, engine.model, window, ffi.NULL, recipe.seed, step * recipe.batch + n
            )
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("days", [21, 42])
@pytest.mark.parametrize("seed", range(1, 6))
def test_a_probe_that_reads_lower_when_wet_gives_the_mirror_image(days, seed):
    water = field(days + 10, seed)
    level = float(np.quantile(water, 0.2))
    nodes = [taught(sign * water[: 24 * days], dry_at=sign * level) for sign in (1, -1)]
    assert [node.sign for node in nodes] == [1, -1]
    upright, turned = (node.watch(node.sign * water[24 * days :]) for node in nodes)
    assert np.array_equal(turned.if_dry, -upright.if_dry)
    assert np.array_equal(turned.values, -upright.values) and turned.advice == upright.advice


@pytest.mark.parametrize("sign", [1, -1])
def test_weeks_with_no_wetting_are_taken_for_drying(sign):
    water = sign * np.exp(-np.arange(900) / 300)
    assert taught(water).sign == sign_of(water) == sign


def test_what_the_grower_states_decides_where_the_readings_cannot():
    water = 2 + np.sin(HOURS[:LESSON] * 2 * np.pi / 168)
    for level, sign in ((1.2, 1), (2.8, -1)):
        assert taught(water, dry_at=level).sign == readings_of(water, dry_at=level).sign == sign
    assert taught(-field(42), dry_mv=2450, wet_mv=1020).sign == 1


def test_a_drought_in_which_all_readings_are_below_the_level_is_not_turned_over():
    water = field(42)
    assert taught(water, dry_at=water.max() + 0.01).sign == 1


def test_a_few_wild_readings_are_soon_forgotten():
    water = field()
    wild = water.copy()
    wild[LESSON + 100 : LESSON + 106] = [4095, 4094, 4095, 4093, 4095, 4094]
    clean, spoiled = (outlooks(each) for each in (water, wild))
    later = np.s_[-30 * 24 :, 1]
    assert spoiled.spreads[later].mean() < 1.5 * clean.spreads[later].mean()
    falls = [(water[-30 * 24 :] - each.if_dry[later]).mean() for each in (clean, spoiled)]
    assert falls[1] == pytest.approx(falls[0], rel=0.2)


def test_the_probes_units_change_nothing():
    def changes(scale, offset):
        water = field(50) * scale + offset
        return (outlooks(water).if_dry - water[LESSON:, None]) / scale

    assert changes(4095, 1000) == pytest.approx(changes(1, 0), abs=2e-6)


def test_the_unit_of_years_of_coarse_readings_does_not_drift():
    whole = simulated_field(1000)
    readings = SoilTask().split(replace(whole, values=whole.values.round(3)))
    engine = ReadingsEngine(SOIL, readings)
    assert engine.parts.scaling.soil.unit == pytest.approx(readings.unit, rel=1e-6)
