"""Readings on a board: sent by a host, or collected from a sensor and then watched."""

import random
import struct
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from qapla.board.frames import exact_float
from qapla.board.stored import read_stored_run
from qapla.engine.examples import text_hash
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import simulated_field
from support.field import forecasts, packets_of, twin
from support.firmware_build import build_rig
from support.firmware_rig import TEARS, Flash, PowerCut, Rig, patched
from support.mutation import with_odd_field
from support.readings import SENSOR_TASKS, as_collected

RECORDINGS = {
    "vibration": simulated_machine(60),
    "signals": simulated_motor(420),
    "soil": simulated_field(30),
}
RECIPES = {task: ALL_PRESETS[task].replace(steps=24, evaluations=2) for task in RECORDINGS}
DURATIONS = {"vibration": "45s", "signals": "320s", "soil": "15d"}
FAULT = 3
each_sensor = pytest.mark.parametrize("task", ["vibration", "soil"])
each_task = pytest.mark.parametrize("task", RECIPES)


@pytest.fixture
def flash(tmp_path):
    return Flash(tmp_path / "flash", blocks=160)


def start(board, task, readings, **fields):
    assert board.upload(readings.image()).word == "ok"
    model = prepare(RECIPES[task], readings).descriptor.model_file()
    assert board.start_model(model, text="upload", **fields).word == "ok"


def collection(task):
    return SENSOR_TASKS[task].split(RECORDINGS[task]).collection(DURATIONS[task])


def wire(flash, task, values=None):
    """Gives the board a sensor that replays these values."""
    recording = RECORDINGS[task]
    values = recording.values if values is None else values
    header = SENSOR_TASKS[task].kind(recording, 0).raw_bytes()
    flash.write(flash.files() | {"sensor": header + values.astype("<f4").tobytes()})


def assert_is_the_hosts(flash, task):
    run = read_stored_run(flash.files())
    engine = ReadingsEngine(RECIPES[task], run.examples)
    expected = engine.train()
    assert (run.state, run.test_bpc) == ("finished", None)
    assert run.history.losses.tobytes() == expected.losses.tobytes()
    assert run.weights.tobytes() == expected.best_weights.tobytes()
    return run, engine


@each_task
def test_sent_readings_are_learned_as_the_host_would_through_power_cuts(bare_program, flash, task):
    readings, dice = SENSOR_TASKS[task].split(RECORDINGS[task]), random.Random(0)
    with Rig(bare_program, flash, wait=True) as board:
        start(board, task, readings, checkpoint_every=5)
    cuts = 0
    while True:
        cut = (dice.randint(1, 150), dice.randrange(len(TEARS)))
        with suppress(PowerCut), Rig(bare_program, flash, cut=cut) as board:
            board.run()
            status = board.status()
            assert board.refusal("generate") == "no-model"
            break
        cuts += 1
    run, _ = assert_is_the_hosts(flash, task)
    assert cuts > 1 and not status["notices"] and not board.packets
    assert run.examples.sha256 == readings.sha256
    assert int(status["memory_bytes"]) == plan_memory(RECIPES[task], readings).memory_bytes
    if task != "soil":
        node = readings.node(run)
        assert (int(status["states"]), exact_float(status["vote"])) == (node.states, node.vote)


@each_task
def test_a_flashed_board_collects_learns_and_watches_by_itself(flash, task):
    plan = collection(task)
    export = prepare(RECIPES[task], plan, "N4")
    flash.write({})
    wire(flash, task)
    ram = export.plan.memory_bytes - export.plan["application"].bytes
    with Rig(build_rig(export), flash, ram=ram) as board:
        board.run()
        assert board.status()["replaceable"] == "0"
    assert [event["state"] for event in board.seen("state")] == [
        "collecting",
        "training",
        "finished",
    ]
    assert all(len(packet) <= 11 for packet in board.packets)
    verdicts = board.seen("verdict")
    assert board.packets == [line.binary("packet") for line in verdicts if "packet" in line.fields]
    token = int(board.seen("state")[0]["run"], 16)
    assert struct.unpack("<BBHI", board.packets[-1]) == (FAULT, 1, len(board.packets) - 1, token)

    run, engine = assert_is_the_hosts(flash, task)
    assert np.array_equal(run.examples.frames, engine.frames_of(RECORDINGS[task])[: plan.wanted])
    if task == "soil":
        later = RECORDINGS[task].values[plan.wanted :, 0]
        assert forecasts(board) == packets_of(twin(flash), later)
        assert len(forecasts(board)) == len(later)
    else:
        later = RECORDINGS[task][plan.readings_in(plan.wanted) :]
        expected = run.examples.node(run).watch(engine.frames_of(later)).scores.tolist()
        assert [exact_float(line["score"]) for line in verdicts[:-1]] == expected
        assert len(expected) > 3


@each_sensor
@pytest.mark.parametrize(("fault", "value"), [(1, np.nan), (2, np.inf), (3, 0.125)])
def test_a_faulty_sensor_is_reported_and_never_learned(bare_program, flash, task, fault, value):
    values = RECORDINGS[task].values.copy()
    spell = np.s_[100:180] if task == "soil" else np.s_[3200:4160]
    values[spell] = value
    flash.write({})
    wire(flash, task, values)
    with Rig(bare_program, flash) as board:
        start(board, task, collection(task))
        board.run()
    assert [packet[1] for packet in board.packets if packet[0] == FAULT][:2] == [fault, 0]
    words = ["does not answer", "beyond its range", "same value"][fault - 1]
    assert words in board.seen("notice")[0]["message"]
    frames = assert_is_the_hosts(flash, task)[0].examples.frames
    missing = np.flatnonzero(np.isnan(frames.reshape(len(frames), -1)[:, 0]))
    assert missing.tolist() == list(range(100, 180)) if task == "soil" else len(missing) == 1


@pytest.mark.parametrize("holds", [False, True])
def test_the_host_finds_the_faults_of_a_probe_that_a_board_finds(bare_program, flash, holds):
    """In what is collected, in its last hour, and while the board forecasts."""
    soil, plan, values = SENSOR_TASKS["soil"], collection("soil"), RECORDINGS["soil"].values.copy()
    values[[0, 50, 51, plan.wanted - 1, 400, -1], 0] = 0, 6999, 6999, 0, 65535, 0
    values[100:180], values[500:600] = values[100], values[500]
    recording = soil.checked(replace(RECORDINGS["soil"], values=values, holds=holds))
    flash.write({"sensor": soil.split(recording).replayed()})
    with Rig(bare_program, flash) as board:
        start(board, "soil", plan)
        board.run()
    run, _ = assert_is_the_hosts(flash, "soil")
    np.testing.assert_array_equal(run.examples.frames, recording.values[: plan.wanted, 0])
    assert np.isnan(run.examples.frames).sum() == (4 if holds else 84)
    later, sent = values[plan.wanted :, 0], forecasts(board)
    assert sent == packets_of(twin(flash), later, holds)
    assert len(later) - len(sent) == (2 if holds else 2 + 29)
    assert all(0.1 < struct.unpack("<f", b"\0" + packet[1:4])[0] < 0.5 for packet in sent)


@each_sensor
@pytest.mark.parametrize("value", [None, 0.125], ids=["absent", "stuck"])
def test_a_sensor_that_never_works_trains_nothing(bare_program, flash, task, value):
    flash.write({})
    if value:
        wire(flash, task, np.full_like(RECORDINGS[task].values, value))
    with Rig(bare_program, flash) as board:
        start(board, task, collection(task))
        board.run()
        status = board.status()
        assert board.refusal("bench") == "no-run"
    assert (status["state"], set(status["notices"])) == ("collecting", {"sensor"})


@each_sensor
def test_what_was_collected_survives_a_power_cut(bare_program, flash, task):
    """Each reset begins the replay again, so the frames are a beginning, a gap and another."""
    with Rig(bare_program, flash, wait=True) as board:
        start(board, task, collection(task))
    wire(flash, task)
    before = flash.image
    with Rig(bare_program, flash) as board:
        board.run(until=1)
    undisturbed = SENSOR_TASKS[task].from_image(flash.files()["text1"]).frames
    last = board.operations
    kept = []
    for operation in sorted({*range(1, last, last // 12), *range(last - 40, last, 2)}):
        flash.image = before
        with (
            pytest.raises(PowerCut),
            Rig(bare_program, flash, cut=(operation, operation % 3)) as board,
        ):
            board.run()
        with Rig(bare_program, flash) as board:
            board.run(until=1)
        frames = read_stored_run(flash.files()).examples.frames
        gaps = np.flatnonzero(~np.isfinite(frames.reshape(len(frames), -1)[:, 0]))
        kept.append(int(gaps[0]) if len(gaps) else len(frames) * (operation > last // 2))
        head, tail = frames[: kept[-1]], frames[kept[-1] + len(gaps) :]
        assert np.array_equal(head, undisturbed[: len(head)]), operation
        assert np.array_equal(tail, undisturbed[: len(tail)]), operation
    assert kept == sorted(kept) and len(set(kept)) > 5 and kept[-1] == len(undisturbed)


@each_task
def test_images_of_readings_are_fuzzed(sanitized_program, flash, task):
    dice, accepted = random.Random(0), 0
    readings = SENSOR_TASKS[task].split(RECORDINGS[task])
    sent = as_collected(readings, readings.frames)
    model = prepare(RECIPES[task], sent).descriptor.model_file()
    flash.write({})
    wire(flash, task)
    with Rig(sanitized_program, flash, ram=400_000) as board:
        for case in range(1, 151):
            image = dice.choice([sent, collection(task)]).image()
            image = with_odd_field(dice, image, 4, dice.choice([56, 56, len(image)]))
            if board.upload(patched(image, 12, text_hash(image))).word == "ok":
                answer = board.start_model(model, f"{case:08x}", text="upload", steps=1)
                accepted += answer.word == "ok"
                board.run(polls=30)
                board.read("screen")
    assert 15 < accepted < 135
