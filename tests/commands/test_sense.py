"""A board that collects from its own sensor. The stand-ins replay a file as theirs."""

import re

import numpy as np
import pytest

from qapla.board import connect
from qapla.board.standin import SENSOR_FILE
from qapla.errors import QaplaError
from qapla.runs import Run
from qapla.tasks.machine import simulated_machine
from qapla.tasks.machine.frames import MachineReadings
from qapla.tasks.readings.engine import ReadingsEngine
from support.boards import launch_standin
from support.commands import qapla, refusal

SHORT = ("--steps", 20)


def test_a_replay_is_collected_learned_and_watched():
    printed = qapla("sense", "--collect", "3m", "--out", "node").err
    verdicts, alarms = map(
        int, re.search(r"after (\d+) verdicts, of which (\d+)", printed).groups()
    )
    assert "Normal: score" in printed and "Alarm: score" in printed
    assert 50 < alarms < 60 < verdicts / 3  # the simulated fault lasts 56 windows
    run = Run("node")
    assert run.examples.is_simulated and len(run.examples.frames) == 562
    expected = ReadingsEngine(run.recipe, run.examples).train()
    assert np.array_equal(run.weights, expected.best_weights)

    # Its folder has no raw readings, and still knows their rate and columns.
    np.savetxt("later.csv", simulated_machine(20, seed=3).values, "%.4f", ",")
    assert qapla("detect", "node", "later.csv", "--json").json["alarms"] == 0
    assert "learned from 200" in refusal("detect", "node", "later.csv", "--rate", 100)


def test_a_users_file_of_soil_is_replayed(workspace):
    hours = np.datetime64("2024-05-01T00") + np.arange(24 * 21).astype("timedelta64[h]")
    rows = [f"{hour}:00,{30 - i % 120 / 20 + i % 7 / 100:.2f}" for i, hour in enumerate(hours)]
    (workspace / "field.csv").write_text("\n".join(["time,water", *rows]), encoding="utf-8")
    printed = qapla("sense", "--recipe", "soil", "--readings", "field.csv", "--out", "node").err
    assert re.search(r"Now 2\d\.\d\d, 24 h: [\d.]+ ± [\d.]+, 72 h", printed)
    assert f"after {24 * 7} forecasts" in printed
    assert qapla("forecast", "node", "field.csv", "--json").json["forecasts"]["24"][-1]


def test_a_board_on_a_port_is_left_to_it_and_pulled_later(tmp_path):
    with launch_standin("virtual", None, tmp_path) as process:
        board = ("--board", process.port)
        status = qapla("sense", *board, "--collect", "50s", *SHORT, "--json").json
        assert (status["state"], status["sensor"]["wanted"]) == ("collecting", 155)
        assert qapla("status", *board, "--json").json["sensor"]["fault"] == "missing"
        assert "still collecting" in refusal("pull", *board)
        assert "--overwrite" in refusal("sense", *board)

        machine = simulated_machine(70)
        (tmp_path / "plugged").write_bytes(MachineReadings(machine, len(machine), 2).raw_bytes())
        (tmp_path / "plugged").rename(tmp_path / SENSOR_FILE)
        with connect(process.port) as attached:
            list(attached.follow())
        run = Run(qapla("pull", *board, "--json").json["folder"])
    assert (run.manifest["state"], len(run.examples.frames)) == ("finished", 155)


def test_flashing_a_recipe_for_readings_builds_in_a_collection(monkeypatch):
    def build_image(export, wiring):
        assert export.examples.wanted == 24 * 30
        raise QaplaError("far enough")

    monkeypatch.setattr("qapla.commands.build.build_image", build_image)
    assert "far enough" in refusal("flash", "--recipe", "soil", "--collect", "30d", "--build-only")
    assert "own sensor" in refusal("flash", "--collect", "30d", "--build-only")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--recipe", "quick"), "no sensor"),
        (("--collect", "soon"), "not a time"),
        (("--collect", "10s"), "from 42s to 491s"),
        (("--recipe", "soil", "--collect", "4m"), "from 11d to"),
        (("--collect", "8m"), "ended before"),
    ],
    ids=str,
)
def test_what_cannot_be_collected_is_explained(options, words):
    assert words in refusal("sense", *options)


def test_a_rate_that_the_sensor_lacks_is_refused():
    assert "500, 250" in refusal("flash", "--recipe", "vibration", "--rate", 300, "--build-only")
