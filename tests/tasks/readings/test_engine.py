"""The C that turns readings into frames and windows, against numpy."""

import itertools
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from qapla.engine.check import check_c_gradients
from qapla.engine.descriptor import Descriptor
from qapla.errors import QaplaError
from qapla.model.presets import QUICK
from qapla.model.training import train
from qapla.resources import firmware_dir
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine import simulated_machine, simulated_motor
from qapla.tasks.machine.node import Node
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import SOIL, simulated_field
from qapla.tasks.soil.forecaster import Forecaster
from qapla.toolchain.host import engine_sources
from qapla.toolchain.xtensa import build_xtensa, qemu_command
from support.combinations import readings_recipes
from support.readings import SENSOR_TASKS, as_collected, small_readings, with_gaps
from support.xtensa import needs_xtensa

ASSEMBLY = sorted(firmware_dir().glob("engine/kernels/*.S"))
each_task = pytest.mark.parametrize("task", SENSOR_TASKS)


def small_engine(task, **options):
    recipe = ALL_PRESETS[task].replace(steps=12, evaluations=3, batch=8)
    return ReadingsEngine(recipe, small_readings(task), **options)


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
    node = (Forecaster if engine.recipe.head == "laplace" else Node)(engine.recipe, engine.readings)
    node.learn(engine.learned, engine.weights)
    return run.losses.tobytes(), engine.weights.tobytes() + node.save()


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
    assert outcome(ReadingsEngine(engine.recipe, again)) == outcome(engine)
