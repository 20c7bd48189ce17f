"""Readings give the host's bits on both stand-ins."""

from dataclasses import replace

import numpy as np
import pytest

from qapla.board import start_standin
from qapla.board.frames import exact_float
from qapla.board.standin import SENSOR_FILE
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.options import Options
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil import simulated_field
from qapla.tasks.soil.forecaster import Forecaster
from support.boards import train
from support.field import DRY_AT, FORECAST, LESSON, packets_of, probe_file, watered_field
from support.readings import SENSOR_TASKS
from support.xtensa import needs_xtensa

RECORDINGS = {
    "vibration": lambda: simulated_machine(55),
    "signals": lambda: simulated_motor(330),
    "long signals": lambda: simulated_motor(1700),
    "soil": lambda: simulated_field(30),
}
each_kind = pytest.mark.parametrize("kind", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])


@each_kind
@pytest.mark.parametrize("name", RECORDINGS)
def test_the_curve_weights_and_states_are_the_hosts(tmp_path, kind, name):
    task = name.split()[-1]
    readings = SENSOR_TASKS[task].split(RECORDINGS[name]())
    recipe = ALL_PRESETS[task].replace(steps=6, evaluations=2)
    with start_standin(kind, prepare(recipe, readings, "N4"), tmp_path / "flash") as board:
        run, sensor = train(board, recipe), board.status().sensor
        with pytest.raises(QaplaError, match="text"):
            board.generate()
    engine = ReadingsEngine(recipe, readings)
    expected = engine.train()
    assert run.history.losses.tobytes() == expected.losses.tobytes()
    assert run.weights.tobytes() == expected.best_weights.tobytes()
    if task != "soil":
        node = readings.node(run)
        assert (int(sensor["states"]), exact_float(sensor["vote"])) == (node.states, node.vote)


@each_kind
@pytest.mark.parametrize(("task", "duration"), [("vibration", "45s"), ("signals", "300s")])
def test_every_score_and_all_that_a_node_knows_are_the_hosts(tmp_path, kind, task, duration):
    healthy = RECORDINGS[task]()
    faulty = 4 * healthy.values[: len(healthy) // 4]
    whole = replace(healthy, values=np.vstack([healthy.values, faulty]))
    plan = SENSOR_TASKS[task].split(healthy).collection(duration)
    (tmp_path / SENSOR_FILE).write_bytes(type(plan)(whole, 0, plan.spectra).replayed())
    recipe, lines = plan.fit(ALL_PRESETS[task].replace(steps=60)), []
    with start_standin(kind, prepare(recipe, plan, "N4"), tmp_path) as board:
        board.start(recipe)
        while board.status().sensor["fault"] != "missing":
            while board.link.events:
                lines.append(board.link.events.popleft())
        untaught = board.pull()
        assert board.accept()
        taught = board.pull().examples.taught
        lines += board.link.events
    node = untaught.examples.node(untaught)
    expected = node.watch(plan.exact_frames(whole[plan.readings_in(plan.wanted) :]))
    assert [exact_float(line["score"]) for line in lines if "score" in line.fields] == list(
        expected.scores
    )
    node.accept()
    assert node.save() == taught and (node.vote > 0 or task == "signals")


@each_kind
def test_every_forecast_and_all_that_a_field_learns_are_the_hosts(tmp_path, kind):
    water, lines = watered_field(19), []
    plan = SENSOR_TASKS["soil"].collection(Options(collect=f"{LESSON}h", dry_at=DRY_AT))
    (tmp_path / SENSOR_FILE).write_bytes(probe_file(water))
    recipe = plan.fit(ALL_PRESETS["soil"])
    with start_standin(kind, prepare(recipe, plan, "N4"), tmp_path) as board:
        board.start(recipe)
        while board.status().sensor["fault"] != "missing":
            while board.link.events:
                lines.append(board.link.events.popleft())
        lines += board.link.events
        run = board.pull()
    node = Forecaster(recipe, run.examples)
    node.learn(run.examples.frames)
    sent = [line.binary("packet") for line in lines if "packet" in line.fields]
    assert [each for each in sent if each[0] == FORECAST] == packets_of(node, water[LESSON:])
    assert node.save() == run.examples.taught
