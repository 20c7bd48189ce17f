"""The C that turns readings into frames, windows and forecasts, against numpy."""

import itertools
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from qapla.engine.check import check_c_gradients
from qapla.engine.descriptor import Descriptor
from qapla.errors import QaplaError
from qapla.model.network import network_forward
from qapla.model.presets import QUICK
from qapla.model.random import random_bits
from qapla.model.training import train
from qapla.resources import firmware_dir
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine import simulated_machine, simulated_motor
from qapla.tasks.machine.node import Node
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import SOIL, SoilTask, simulated_field
from qapla.tasks.soil import rows as soil
from qapla.tasks.soil.forecaster import Forecaster
from qapla.toolchain.host import engine_sources
from qapla.toolchain.xtensa import build_xtensa, qemu_command
from support.agreement import assert_agrees, random_weights
from support.combinations import readings_recipes
from support.readings import ENGINES, SENSOR_TASKS, as_collected, small_readings, with_gaps
from support.xtensa import needs_xtensa

ASSEMBLY = sorted(firmware_dir().glob("engine/kernels/*.S"))
each_task = pytest.mark.parametrize("task", SENSOR_TASKS)


def small_engine(task, **options):
    recipe = ALL_PRESETS[task].replace(steps=12, evaluations=3, batch=8)
    return ENGINES[task](recipe, small_readings(task), **options)


@pytest.mark.parametrize("recipe", list(readings_recipes()), ids=lambda recipe: recipe.name)
def test_the_gradients_agree_on_any_trunk(recipe):
    assert 0 < max(check_c_gradients(recipe).values()) <= 1e-4


@pytest.mark.parametrize("units", [1e-6, 1, 16384])
def test_the_same_frames(units):
    engine = small_engine("vibration")
    recording = engine.readings.earlier
    values = recording.values * np.float32(units)
    values[8000:9000] = values[8000]  # a stuck sensor
    recording = replace(recording, values=values)
    in_c = 256 * engine.frames_of(recording)
    in_numpy = 256 * engine.readings.frames_of(recording)
    missing = np.isnan(in_numpy)
    assert missing[126:139].all()
    assert np.array_equal(np.isnan(in_c), missing)
    assert np.abs(in_c - in_numpy)[~missing].max() <= 1
    assert (in_c == in_numpy)[~missing].mean() > 0.99


def test_a_tone_lands_in_its_band():
    engine = small_engine("vibration")
    tone = np.sin(2 * np.pi * 50 * np.arange(96) / 200)[:, None] * [1, 0, 0]
    (frame,) = engine.frames_of(replace(engine.readings.earlier, values=tone))
    assert np.argmax(frame) == 15  # 50 Hz is the 16th multiple of 200 / 64
    assert 256 * frame[15] == round(256 * np.log(2 * 16**2))


@each_task
def test_the_same_split_and_windows(task):
    engine = small_engine(task)
    recipe, parts, ffi = engine.recipe, engine.parts, engine.ffi
    expected = [(part.first, len(part.inputs)) for part in engine.readings.parts(recipe.context)]
    assert [(part.first, part.end) for part in (parts.train, parts.validation)] == expected
    assert parts.most_steps == engine.readings.training_frames // ALL_PRESETS[task].frames_a_step
    source, numbers, missing = engine.state.source, itertools.count(), 0
    for batch in itertools.islice(engine.readings.batches(recipe), 12):
        for expected in zip(batch.inputs, batch.targets, strict=True):
            found = [np.full(array.shape, 7, np.float32) for array in expected]
            window = [ffi.from_buffer(array) for array in found]
            source.draw(source, engine.model, window, ffi.NULL, recipe.seed, next(numbers))
            # A band may round the other way, by 1/256 over a deviation of at least 0.15.
            allowed = 0.027 if task == "vibration" else 1e-4
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=allowed, equal_nan=True)
            missing += np.isnan(found[1][:, : 3 if task == "signals" else None]).any()
    assert 0 < missing < next(numbers)


@each_task
def test_the_same_run(task):
    engine = small_engine(task)
    in_c, in_numpy = engine.train(), train(engine.recipe, engine.readings)
    assert in_c.losses == pytest.approx(in_numpy.losses, abs=1e-4)
    assert in_c.val_bpc == pytest.approx(in_numpy.val_bpc, abs=1e-4)


def outcome(engine):
    run = engine.train()
    if isinstance(engine, Forecaster):
        results = np.hstack(engine.forecast(engine.learned))[-1]
    else:
        node = Node(engine.recipe, engine.readings)
        node.learn(engine.learned)
        results = np.frombuffer(node.save(), np.uint8)
    return run.losses.tobytes(), engine.weights.tobytes() + results.tobytes()


@each_task
def test_threads_and_passes_change_no_bit(task):
    expected = outcome(small_engine(task, threads=1, pass_windows=1))
    assert outcome(small_engine(task, threads=2, pass_windows=4)) == expected


@needs_xtensa
@each_task
def test_the_same_bits_on_xtensa(task, tmp_path):
    engine = small_engine(task)
    descriptor = Descriptor(engine.recipe, 1, known_answer=engine.known_answer())
    (tmp_path / "model.bin").write_bytes(bytes(descriptor))
    (tmp_path / "readings.bin").write_bytes(engine.readings.raw_bytes())
    elf = build_xtensa([Path(__file__).with_name("readings_check.c"), *engine_sources(), *ASSEMBLY])
    found = subprocess.run(qemu_command(elf), cwd=tmp_path, capture_output=True, timeout=300)
    assert found.returncode == 0
    assert found.stdout == outcome(engine)[1]


def test_the_same_forecasts():
    engine, weights = small_engine("soil"), random_weights(SOIL)
    readings = engine.readings
    water, training = readings.frames_of(readings.recording), readings.frames[: readings.split[1]]
    inputs = np.vstack([np.zeros((42, soil.FEATURES)), readings.rows_of(water, training)[0]])
    windows = inputs[np.arange(len(water))[:, None] + np.arange(0, 48, 6)]
    outputs, _ = network_forward(windows, engine.layout.views(np.float64(weights)), SOIL)
    median, log_spread = np.split(outputs[:, -1], 2, axis=-1)
    history, days = soil.look_back(water), soil.daily_changes(training)
    scale = np.outer(days.mean() + history.liveliness, soil.ROOT_DAYS)
    trust, linear = len(days) / (len(days) + 2000), engine.forecast_without_network(water)
    change = (history.rule + trust * median * scale + linear) / 2

    values, spreads = engine.forecast(water, weights)
    present = np.isfinite(water)
    assert np.array_equal(np.isfinite(values).all(axis=1), present)
    assert_agrees((values - water[:, None])[present], change[present], "the changes")
    own, apart = np.exp(log_spread) * scale, np.abs(history.rule + median * scale - change)
    assert_agrees(spreads[present], (apart + own * np.exp(-apart / own))[present], "the spreads")


def test_a_probe_that_reads_lower_when_wet_is_forecast_as_well():
    field = simulated_field(100)
    inverted = SoilTask().split(replace(field, values=3 - 4 * field.values))
    recipe = SOIL.replace(steps=12, evaluations=3, batch=8)
    engines = [Forecaster(recipe, each) for each in (SoilTask().split(field), inverted)]
    assert [engine.parts.scaling.soil.sign for engine in engines] == [1, -1]
    upright, flipped = (engine.forecast_without_network(engine.learned) for engine in engines)
    assert flipped == pytest.approx(-4 * upright, abs=1e-4)
    assert engines[1].train().losses == pytest.approx(train(recipe, inverted).losses, abs=1e-4)


@pytest.mark.parametrize("water", [np.exp(-np.arange(900) / 300), np.arange(900) / 900])
def test_weeks_of_only_drying_or_only_wetting_are_taken_as_they_read(water):
    readings = SoilTask().split(replace(simulated_field(38)[:900], values=water[:, None]))
    engine = Forecaster(SOIL, readings)
    assert engine.parts.scaling.soil.sign == soil.sign_of(water) == 1


def test_watering_by_the_clock_is_trusted_sooner_than_weather():
    field = simulated_field(100)
    watered = (
        field.values / 50 + np.exp(-(np.arange(len(field), dtype=np.float32) % 48) / 60)[:, None]
    )
    by_weather, by_clock = (
        Forecaster(SOIL, SoilTask().split(replace(field, values=values)))
        for values in (field.values, watered)
    )
    assert by_weather.parts.scaling.soil.trust == pytest.approx(1920 / (1920 + 2000))
    assert by_clock.parts.scaling.soil.trust > 0.8


def test_the_unit_of_years_of_coarse_readings_does_not_drift():
    field = simulated_field(1000)
    readings = SoilTask().split(replace(field, values=field.values.round(3)))
    expected = soil.daily_changes(readings.frames[: readings.split.validation]).mean()
    engine = Forecaster(SOIL, readings)
    assert engine.parts.scaling.soil.unit == pytest.approx(expected, rel=1e-6)


def test_the_same_regression():
    engine = small_engine("soil")
    first, end, _ = engine.readings.split
    water, history = engine.learned[first:end], soil.look_back(engine.learned[first:end])
    unit, draws = soil.daily_changes(water).mean(), 2 * len(water)
    x, errors = history.features / unit, (soil.changes_ahead(water) - history.rule) / unit
    rates, slopes = 0.001 / np.maximum(np.nanmean(x**2, axis=0), 0.01), np.zeros((4, soil.FEATURES))
    for n, hour in enumerate(random_bits(0, np.arange(draws)) % len(water)):
        signs = np.sign(errors[hour] / soil.ROOT_DAYS - slopes @ x[hour])
        slopes += np.nan_to_num((1 - n / draws) * np.outer(signs, rates * x[hour]))
    assert_agrees([list(row) for row in engine.parts.scaling.soil.slopes], slopes, "the slopes")


def test_no_forecast_depends_on_a_later_reading():
    engine, weights = small_engine("soil"), random_weights(SOIL)
    water = engine.learned[:700]
    expected = np.hstack(engine.forecast(water, weights))
    for hour in (4, 100, 299, 320, 341, 508):
        values = water.copy()
        values[hour + 1 :] = np.random.default_rng(hour).random(699 - hour)
        found = np.hstack(engine.forecast(values, weights))
        assert found[: hour + 1].tobytes() == expected[: hour + 1].tobytes()
        assert (found[hour + 1] != expected[hour + 1]).all()


def test_the_probes_units_change_nothing():
    def changes(scale, offset):
        field = simulated_field(40)
        field = replace(field, values=field.values * np.float32(scale) + np.float32(offset))
        engine = Forecaster(SOIL.replace(steps=10), SoilTask().split(field))
        engine.train()
        return (engine.forecast(engine.frames_of(field)).values - field.values) / scale

    assert changes(4095, 1000) == pytest.approx(changes(1, 0), abs=2e-6)


@pytest.mark.parametrize(
    ("task", "spoil", "words", "in_c"),
    [
        ("soil", lambda r: r[:280], "252 of the hours.*needs 264", "too few readings"),
        ("soil", lambda r: replace(r, values=0 * r.values + 0.3), "never change", "never change"),
        ("vibration", lambda r: r[:8000], "124 frames.*needs 128", "too few readings"),
        ("vibration", lambda r: replace(r, values=0 * r.values + 0.1), "stuck", "too few"),
        ("vibration", lambda r: with_gaps(r, np.s_[::900]), "17 frames in a row", "gaps"),
        ("signals", lambda r: r[:100], "100 rows.*needs 240", "too few readings"),
    ],
)
def test_readings_that_cannot_be_learned_are_refused(task, spoil, words, in_c, monkeypatch):
    whole = {"soil": simulated_field(40), "vibration": simulated_machine(90)}
    readings = SENSOR_TASKS[task].split(spoil(whole.get(task) or simulated_motor()))
    with pytest.raises(QaplaError, match=words):
        ReadingsEngine(ALL_PRESETS[task], readings)
    monkeypatch.setattr(type(readings), "check", lambda *_: None)
    with pytest.raises(QaplaError, match=f"Cannot learn.*{in_c}"):
        ReadingsEngine(ALL_PRESETS[task], readings)


@pytest.mark.parametrize(
    "change",
    [{"magic": 0}, {"version": 2}, {"job": 2}, {"channels": 0}, {"channels": 4}, {"spectra": 0}],
)
def test_a_header_that_does_not_suit_is_refused(change):
    engine = small_engine("vibration")
    header = engine.ffi.from_buffer("qp_recording *", bytearray(engine.readings.raw_bytes()))
    framer = engine.ffi.new("qp_framer *")
    assert engine.c.qp_framer_init(framer, engine.model, header) == engine.c.QP_OK
    setattr(header, *next(iter(change.items())))
    assert engine.c.qp_framer_init(framer, engine.model, header) == engine.c.QP_ERR_INVALID


def test_a_recipe_refuses_the_other_kinds(klingon):
    with pytest.raises(QaplaError, match="cannot learn soil"):
        small_readings("soil").fit(QUICK)
    with pytest.raises(QaplaError, match="cannot learn vibration"):
        small_readings("vibration").fit(SOIL)
    with pytest.raises(QaplaError, match="text"):
        klingon.fit(SOIL)


@each_task
def test_the_frames_that_a_board_keeps_are_enough_to_train_again(task, tmp_path):
    engine = small_engine(task)
    SENSOR_TASKS[task].save(as_collected(engine.readings, engine.learned), tmp_path)
    again = SENSOR_TASKS[task].load(tmp_path)
    assert outcome(ENGINES[task](engine.recipe, again)) == outcome(engine)
