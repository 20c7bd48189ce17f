"""A board that collects from its own sensor. The stand-ins replay a file as theirs."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qapla as api
from qapla.analysis.report import render_report
from qapla.board import connect
from qapla.board.standin import SENSOR_FILE
from qapla.errors import QaplaError
from qapla.runs import Run
from qapla.tasks.machine.readings import MachineReadings
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.soil.evaluation import evaluate
from support.boards import launch_standin, stored_files
from support.commands import contents, qapla, refusal, wait_until
from support.field import DRY_AT, LESSON, probe_file, watered_field
from support.firmware_rig import Flash, flipped
from support.readings import write_csv

SHORT = ("--steps", 20)


def test_a_replay_is_collected_learned_and_watched():
    printed = qapla("sense", "--collect", "3m", "--out", "node").err
    counts = re.search(r"after (\d+) verdicts, with (\d+) alarms in 1 event\.", printed)
    verdicts, alarms = map(int, counts.groups())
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


def test_a_replay_shows_where_each_event_begins_and_ends():
    motor, hot = simulated_motor(600), simulated_motor(40, "hot").values
    values = np.vstack([motor.values, *12 * [hot, *[motor.values[:400]] * 2]])
    file = write_csv(Path("motor.csv"), replace(motor, values=values))
    options = ("--recipe", "signals", "--readings", file, "--rate", 1, "--collect", "600s")
    printed = qapla("sense", *options, *SHORT).err
    assert re.findall("^(Began|Ended)", printed, re.MULTILINE) == 12 * ["Began", "Ended"]
    assert "in 12 events" in printed


def test_a_replay_on_which_no_alarm_is_possible_fails_and_says_why():
    values = np.random.RandomState(0).standard_normal((500, 3)).cumsum(0).cumsum(0)
    file = write_csv(Path("drift.csv"), replace(simulated_motor(), values=values))
    options = ("--recipe", "signals", "--readings", file, "--rate", 1, "--collect", "330s")
    assert "wander" in refusal("sense", *options, *SHORT)


def test_what_a_board_is_taught_is_pulled_into_its_run(tmp_path):
    storage, lesson = tmp_path / "storage", simulated_machine(60)
    storage.mkdir()
    hums = {}
    for hz in (72, 9):
        tone = 0.2 * np.sin(2 * np.pi * hz * np.arange(4000) / 200)[:, None]
        hums[hz] = replace(lesson, values=lesson.values[:4000] + tone)
        write_csv(Path(f"{hz}.csv"), hums[hz])

    def alarms(run):
        found = (qapla("detect", run, f"{hz}.csv", "--json").json for hz in hums)
        return [each["alarms"] > 0 for each in found]

    with launch_standin("virtual", None, storage) as process:
        board = ("--board", process.port)

        def hear(recording):
            before = qapla("status", *board, "--json").json["sensor"]["verdicts"]
            with (storage / SENSOR_FILE).open("ab") as sensor:
                sensor.write(recording.values.astype("<f4").tobytes())

            def has_heard():
                sensor = qapla("status", *board, "--json").json["sensor"]
                return sensor["verdicts"] > before and sensor["fault"] == "missing"

            wait_until(has_heard, patience=60)

        assert "not watching" in refusal("accept", *board)
        (storage / SENSOR_FILE).write_bytes(MachineReadings(lesson, 0, 2).raw_bytes())
        qapla("sense", *board, "--collect", "50s", *SHORT)
        hear(lesson)
        assert "no alarm" in refusal("accept", *board)
        assert "watches a machine" in refusal("accept", *board, "--dry-at", 20)
        run = Path(qapla("pull", *board, "--json").json["folder"])
        Run(run).write_file("report.html", "a report")
        assert alarms(run) == [True, True]

        for hz, expected in zip(hums, ([False, True], [False, False]), strict=True):
            hear(hums[hz])
            assert not qapla("accept", *board, "--json").json["sensor"]["in_event"]
            assert "not been pulled" in refusal("erase", *board)
            assert qapla("pull", *board, "--json").json["folder"] == str(run)
            assert alarms(run) == expected and (run / "report.html").exists()
        files, before = stored_files(storage), contents(run)
        assert files["node"] == (run / "readings/node.bin").read_bytes()

        (storage / "node").write_bytes(flipped(files["node"], 900))
        qapla("pull", *board)
        assert contents(run) == before
        assert qapla("accept", *board, "--seconds", 30, "--json").json["sensor"]["teaching"]
        qapla("erase", *board)

    dump = Flash(tmp_path / "dump", blocks=160)
    dump.write({name: data for name, data in files.items() if name != SENSOR_FILE})
    qapla("pull", "--from-flash", dump.path, "--out", "dumped")
    assert Run("dumped").examples.taught == files["node"]
    assert qapla("train", "--from", run, "--out", "again", "--json").json["bits_match"]
    assert alarms("again") == [True, True]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--seconds", 0), "1 to 86,400"),
        (("--dry-at", -1), "from 0 up"),
        (("--board", "virtual"), "not a running board"),
        (("--board", "."), "not a running board"),
    ],
    ids=str,
)
def test_what_cannot_be_accepted_is_explained(options, words):
    assert words in refusal("accept", *options)


def write_field(water):
    hours = np.datetime64("2024-05-01T00") + np.arange(len(water)).astype("timedelta64[h]")
    rows = [f"{hour}:00,{reading:.2f}" for hour, reading in zip(hours, water, strict=True)]
    Path("field.csv").write_text("\n".join(["time,water", *rows]), encoding="utf-8")
    return "field.csv"


def test_a_users_file_of_soil_is_replayed():
    file = write_field(watered_field(21))
    printed = qapla("sense", "--recipe", "soil", "--readings", file, "--out", "node").err
    assert re.search(r"Now \d\d\.\d\d, if dry, 24 h: [\d.]+, 72 h: [\d.]+", printed)
    assert f"after {24 * 7} forecasts" in printed
    assert qapla("forecast", "node", file, "--json").json["forecasts"]["24"][-1]


def test_a_replay_and_its_report_give_the_same_advice():
    file = write_field(watered_field(16)[: LESSON + 1])
    given = ("--readings", file, "--collect", f"{LESSON}h", "--dry-at", DRY_AT, "--out", "node")
    printed = qapla("sense", "--recipe", "soil", *given).err
    (advice,) = re.findall(r"Now [\d.]+, (water in about .*)", printed)
    assert f"for a level of {DRY_AT}: {advice}." in render_report(Run("node"))
    assert qapla("train", "--from", "node", "--json").json["bits_match"]


def test_what_a_replay_learned_later_does_not_reach_an_earlier_forecast():
    water, given = watered_field(22), {"collect": f"{LESSON}h", "dry_at": DRY_AT}
    runs = [
        api.sense("soil", readings=write_field(water[:hours]), out=f"run{hours}", **given)
        for hours in (400, 500)
    ]
    assert runs[0].examples.taught != runs[1].examples.taught
    first, second = (api.forecast(run, write_field(water[:390])) for run in runs)
    assert first == second and first.hours_left[-1] is not None


def test_a_field_on_a_port_accepts_a_level_and_is_pulled_with_it(tmp_path):
    storage, water = tmp_path / "storage", watered_field(20)
    storage.mkdir()
    (storage / SENSOR_FILE).write_bytes(probe_file(water[:400]))
    with launch_standin("virtual", None, storage) as process:
        board = ("--board", process.port)

        def sensor_after(hours):
            def status():
                return qapla("status", *board, "--json").json["sensor"]

            wait_until(lambda: status()["verdicts"] == hours - LESSON, patience=60)
            return status()

        qapla("sense", "--recipe", "soil", *board, "--collect", f"{LESSON}h")
        assert sensor_after(400)["dry_at"] is None
        assert "only the level" in refusal("accept", *board)
        assert "until 22.3" in qapla("accept", *board, "--dry-at", 22.3).out
        run = qapla("pull", *board, "--json").json["folder"]
        assert qapla("forecast", run, write_field(water), "--json").json["dry_at"] == 22.3
        assert evaluate(Run(run)).dry_at == 22.3

        with (storage / SENSOR_FILE).open("ab") as sensor:
            sensor.write(water[400:].tobytes())
        assert sensor_after(len(water))["dry_at"] == 22.3
        assert "not been pulled" in refusal("erase", *board)
        assert qapla("pull", *board, "--json").json["folder"] == run
        assert Run(run).examples.taught == (storage / "node").read_bytes()
        qapla("erase", *board)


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
        assert (export.examples.wanted, export.examples.dry_at) == (24 * 30, 1900)
        raise QaplaError("far enough")

    monkeypatch.setattr("qapla.commands.build.build_image", build_image)
    soil = ("--recipe", "soil", "--collect", "30d", "--dry-at", 1900)
    assert "far enough" in refusal("flash", *soil, "--build-only")
    assert "own sensor" in refusal("flash", "--collect", "30d", "--build-only")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--recipe", "quick"), "no sensor"),
        (("--dry-at", 20), "no use for --dry-at"),
        (("--collect", "soon"), "not a time"),
        (("--collect", "10s"), "from 42s to 491s"),
        (("--recipe", "soil", "--collect", "4m"), "from 11d to"),
        (("--collect", "8m"), "ended before"),
    ],
    ids=str,
)
def test_what_cannot_be_collected_is_explained(options, words):
    assert words in refusal("sense", *options)


def test_a_level_is_refused_for_a_machines_own_sensor():
    machine = ("--recipe", "vibration", "--dry-at", 20)
    assert "no use for --dry-at" in refusal("flash", *machine, "--build-only")
    assert "no use for --dry-at" in refusal("sense", *machine, "--board", "auto")


def test_a_rate_that_the_sensor_lacks_is_refused():
    assert "500, 250" in refusal("flash", "--recipe", "vibration", "--rate", 300, "--build-only")
