"""Training on readings, and `detect` and `forecast`, as a user does it."""

import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qapla as api
from qapla.analysis.report import render_report
from qapla.commands.grid import points_of, read_grid
from qapla.engine.export import prepare
from qapla.options import Options
from qapla.resources import checkout_dir
from qapla.runs import Run
from qapla.tasks import task_of
from qapla.tasks.machine import simulated_machine, simulated_motor
from qapla.tasks.soil import SOIL, simulated_field
from qapla.tasks.soil.evaluation import evaluate
from qapla.tasks.soil.forecaster import Forecaster
from support.commands import qapla, refusal, spawn
from support.readings import SENSOR_TASKS, with_gaps, write_csv
from support.xtensa import needs_xtensa

FIELD = with_gaps(simulated_field(50), np.s_[700:705])


def summary(run):
    return task_of(run.recipe).summary(run)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readings")
    recordings = {
        "healthy": simulated_machine(200),
        "later": simulated_machine(30, seed=4),
        "faulty": simulated_machine(30, "rhythm", seed=2),
        "field": FIELD,
    }
    return {name: write_csv(folder / f"<{name}>.csv", each) for name, each in recordings.items()}


@pytest.fixture(scope="module")
def machine(files, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "machine"
    given = ("--readings", files["healthy"], "--rate", 200, "--test", files["faulty"])
    printed = qapla("train", "--recipe", "vibration", *given, "--profile", "N4", "--out", out).out
    assert "held out: 0 of 27 windows" in printed
    assert re.search(r"test recording: ([1-9]\d*) of \1 windows; 0 without the network", printed)
    return Run(out)


@pytest.fixture(scope="module")
def field(files, tmp_path_factory):
    return api.train("soil", readings=files["field"], out=tmp_path_factory.mktemp("runs") / "field")


def test_a_preset_takes_fewer_steps_on_few_readings_unless_they_are_given(field, files):
    assert (field.recipe.steps, field.manifest["format"]) == (40, 3)
    assert api.train("soil", readings=files["field"], steps=45).recipe.steps == 45


def test_detect(machine, files):
    healthy, faulty = (
        qapla("detect", machine.path, files[n], "--json").json for n in ("later", "faulty")
    )
    assert healthy.keys() == {
        "seconds",
        "scores",
        "threshold",
        "alarms",
        "events",
        "judged",
        "read",
    }
    assert healthy["seconds"] == pytest.approx(5.6 + 1.28 * np.arange(len(healthy["scores"])))
    assert 30 - 1.28 < healthy["seconds"][-1] <= 30
    assert (healthy["alarms"], faulty["alarms"]) == (0, len(faulty["scores"]))
    assert max(healthy["scores"]) < healthy["threshold"] < min(faulty["scores"])
    (event,) = faulty["events"]
    assert healthy["events"] == [] and (event["start"], event["end"]) == (0.32, 29.92)
    assert (event["peak"], event["change"]) == (max(faulty["scores"]), "rhythm")
    printed = qapla("detect", machine.path, files["faulty"]).out
    assert f"0.3 to 29.9 s: {event['cause']} is out of rhythm" in printed


def test_signals_are_learned_from_300_rows_and_the_channel_is_named(workspace):
    def write(name, recording):
        table = pd.DataFrame(recording.values, columns=["current", "<b>°C</b>", "rpm"])
        table.insert(0, "time", pd.date_range("2026-05-01", periods=len(table), freq="10s"))
        table.to_csv(name, index=False)
        return name

    hot = simulated_motor(300, seed=2)
    hot.values[100:200, 1] += 55
    given = ("--readings", write("a.csv", simulated_motor(300)), "--test", write("b.csv", hot))
    qapla("train", "--recipe", "signals", *given, "--out", "run")
    (event,) = qapla("detect", "run", "b.csv", "--json").json["events"]
    assert (event["cause"], event["change"]) == ("<b>°C</b>", "higher")
    assert 840 <= event["start"] <= 1000 and 2000 <= event["end"] <= 2160
    page = render_report(Run("run"))
    assert "&lt;b&gt;°C" in page and "<b>°C" not in page


def test_a_running_total_is_pointed_out_and_columns_may_be_named_in_any_order():
    table = pd.DataFrame(simulated_motor().values, columns=["current", "temperature", "rpm"])
    table["energy"] = 1000 + table.current.cumsum() / 3600
    run = api.train("signals", readings=table)
    assert [line for line in summary(run) if "only rises" in line and "'energy'" in line]
    assert api.detect(run, table, column=[*table.columns[::-1]]).alarms == 0


def test_every_file_is_learned_and_a_fifth_of_each_is_held_out(workspace):
    quiet, loud = simulated_machine(100), simulated_machine(100, "imbalance", 2)
    files = [write_csv(workspace / f"{n}.csv", each) for n, each in enumerate((quiet, loud))]
    given = ("--readings", files[0], "--readings", files[1], "--rate", 200, "--out", "run")
    assert "held out: 0 of 24 windows" in qapla("train", "--recipe", "vibration", *given).out
    for fault in (None, "imbalance"):
        assert api.detect("run", simulated_machine(30, fault, 3).values).alarms == 0
    assert api.detect("run", 3 * simulated_machine(30, "imbalance", 3).values).events


def test_a_lesson_after_which_nothing_could_alarm_fails_and_writes_nothing(workspace):
    level = np.linspace(-50, 50, 600) + np.random.default_rng(1).standard_normal(600)
    np.savetxt("walk.csv", level, header="level", comments="")
    assert "no alarm" in refusal("train", "--recipe", "signals", "--readings", "walk.csv")
    assert [path.name for path in workspace.iterdir()] == ["walk.csv"]


@pytest.mark.parametrize("spoil", [lambda r: r[:1000], lambda r: replace(r, values=0 * r.values)])
def test_a_short_or_stuck_recording_is_not_called_healthy(machine, workspace, spoil):
    file = write_csv(workspace / "x.csv", spoil(simulated_machine(30)))
    assert "5.6 seconds" in refusal("detect", machine.path, file)


def test_lone_blanks_are_bridged_and_a_verdict_says_how_much_it_covers(machine, workspace):
    later = simulated_machine(60, seed=4)
    whole = api.detect(machine, later.values)
    lone = api.detect(machine, with_gaps(later, np.s_[600::600, 0]).values)
    assert (lone.seconds, lone.alarms) == (whole.seconds, 0) and lone.judged == whole.judged > 0.98
    file = write_csv(workspace / "x.csv", with_gaps(later, np.s_[4000:7000]))
    assert qapla("detect", machine.path, file, "--json").json["judged"] == pytest.approx(
        0.73, abs=0.02
    )
    assert re.search("7[1-5]% of", qapla("detect", machine.path, file).out)
    write_csv(file, with_gaps(later, np.s_[3000::600], np.s_[3001::600]))
    assert re.search("Only 2.%", refusal("detect", machine.path, file))


def test_the_seconds_of_a_verdict_include_the_gaps_of_the_clock(machine):
    values = simulated_machine(60, seed=4).values
    seconds = np.arange(len(values)) / 200
    found = api.detect(machine, np.c_[seconds + 100 * (seconds >= 30), values], time="1")
    assert 160 - 1.28 < found.seconds[-1] <= 160
    assert not [each for each in found.seconds if 30 < each < 135]


@pytest.mark.parametrize(
    ("scales", "hint"),
    [(9.81, "m/s² against g"), ((1, 0, 1), "'y' does not move in 100%"), (1, None)],
)
def test_what_looks_like_a_mistake_is_scored_with_a_note(machine, workspace, scales, hint):
    later = simulated_machine(30, seed=4)
    file = write_csv(workspace / "x.csv", replace(later, values=later.values * scales))
    found = api.detect(machine, file)
    assert "an assumed 200 Hz" in found.read
    assert hint in found.read if hint else "looks like" not in found.read
    assert (min(found.scores) > max(api.detect(machine, later.values).scores)) == bool(hint)


def test_the_training_file_is_refused_as_the_test(files, workspace):
    copy = shutil.copy(files["field"], workspace / "copy.csv")
    assert "--test" in refusal(
        "train", "--recipe", "soil", "--readings", files["field"], "--test", copy
    )


def test_a_run_remembers_how_its_file_was_read_and_says_what_it_read(workspace):
    def write(name, hours):
        times = pd.to_datetime(FIELD.times[:hours], unit="s").strftime("%m/%d/%Y %H:%M")
        pot = pd.DataFrame({"at": times, "probe": "pot", "water": FIELD.values[:hours, 0]})
        pd.concat([pot, pot.assign(probe="bed", water=pot.water + 1)]).to_csv(name, index=False)
        return name

    train = ("train", "--recipe", "soil", "--readings", write("all.csv", 1200), "--out", "run")
    assert "--where 'probe=bed'" in refusal(*train)
    printed = qapla(*train, "--where", "probe=bed", "--time-format", "%m/%d/%Y %H:%M").err
    (said,) = Run("run").manifest["read"]
    assert "where probe is bed: 1,195 hourly readings" in said and f"all.csv: {said}\n" in printed
    assert said in html.unescape(render_report(Run("run")))
    week = qapla("forecast", "run", write("week.csv", 168), "--json").json
    assert week["times"][-1] == "2024-01-07T23:00:00" and week["forecasts"]["24"][-1] > 1
    assert api.forecast("run", "week.csv", where="probe=pot").forecasts["24"][-1] < 1
    other = api.forecast("run", write_csv(workspace / "other.csv", FIELD[:168]))
    assert other.times == week["times"]


def test_a_table_stands_for_a_file_in_every_call(field, files):
    table = pd.read_csv(files["field"], index_col="time", parse_dates=True)
    run = api.train("soil", readings=table)
    assert run.manifest["weights_sha256"] == field.manifest["weights_sha256"]
    assert api.forecast(run, table).forecasts == api.forecast(field, files["field"]).forecasts
    grid = {"recipe": "soil", "readings": [FIELD.values, FIELD.values[::-1]]}
    first, second = api.sweep(grid, rate=1 / 3600).runs
    assert (
        first.manifest["weights_sha256"]
        == run.manifest["weights_sha256"]
        != second.manifest["weights_sha256"]
    )
    with pytest.raises(api.QaplaError, match="must be a file"):
        api.train(test=table)


def test_forecast(field, files):
    found = qapla("forecast", field.path, files["field"], "--json").json
    assert found["times"][:2] == ["2024-01-01T00:00:00", "2024-01-01T01:00:00"]
    assert list(found["forecasts"]) == list(found["spreads"]) == ["12", "24", "48", "72"]
    day = np.array(found["forecasts"]["24"], np.float32)
    assert np.flatnonzero(np.isnan(day)).tolist() == [*range(24), *range(700, 705)]
    assert list(found["if_dry"]) == [str(hours) for hours in (12, *range(24, 169, 24))]
    assert found.keys() == {"times", "forecasts", "spreads", "if_dry", "read"}
    assert f"{day[-1]:.5g}" in qapla("forecast", field.path, files["field"]).out


@pytest.mark.parametrize("first", [0, 900])
def test_a_file_that_holds_the_lessons_end_is_forecast_as_in_the_report(field, workspace, first):
    found = api.forecast(field, write_csv(workspace / "some.csv", FIELD[first:]))
    expected = evaluate(field).outlooks.values[:, 1]
    np.testing.assert_array_equal(np.float32(found.forecasts["24"][-len(expected) :]), expected)


def test_advice_from_before_a_gap_is_not_given_for_the_readings_after_it(field, workspace):
    file = write_csv(workspace / "gap.csv", with_gaps(FIELD, np.s_[-300:-12]))
    assert "no advice yet" in api.forecast(field, file, dry_at=0.2).advice
    assert api.forecast(field, file, dry_at=0.45).advice == "water now"


def test_the_direction_and_a_level_in_other_units_are_remarked_on(field, files, workspace):
    assert "far from" in qapla("forecast", field.path, files["field"], "--dry-at", 20).err
    usual = qapla("forecast", field.path, files["field"], "--dry-at", 0.25).err
    assert "far from" not in usual and "lower" not in usual
    file = write_csv(workspace / "turned.csv", replace(FIELD, values=1 - FIELD.values))
    assert "taken to read lower" in qapla("train", "--recipe", "soil", "--readings", file).out


def test_other_readings_of_the_same_hours_do_not_follow_on_from_the_lesson(field, workspace):
    other, node = replace(FIELD, values=FIELD.values + np.float32(0.01)), Forecaster.of(field)
    found = api.forecast(field, write_csv(workspace / "other.csv", other))
    node.restart()
    expected = node.watch(other.values[:, 0]).values[:, 1]
    np.testing.assert_array_equal(np.array(found.forecasts["24"], np.float32), expected)


def test_a_level_is_kept_by_a_run_and_replaced_by_one_that_is_stated(files):
    given = ("--recipe", "soil", "--steps", 3, "--out", "run")
    printed = qapla("train", *given, "--readings", files["field"], "--dry-at", 0.27).out
    assert "for a level of 0.27: water " in printed
    found = qapla("forecast", "run", files["field"], "--json").json
    assert len(found["hours_left"]) == len(found["hours_left_range"]) == len(found["times"])
    assert f"of 0.27: {found['advice']}" in qapla("forecast", "run", files["field"]).out
    assert api.forecast("run", files["field"], dry_at=0.4).advice == "water now"
    for source in ("run", "run/readings"):
        assert api.train("soil", steps=3, readings=source, dry_at=0.25).examples.dry_at == 0.25
    assert api.train("soil", steps=3, readings="run").examples.dry_at == 0.27
    assert "--out" in refusal("train", *given, "--readings", "run", "--dry-at", 0.26, "--overwrite")


def test_the_longest_lesson_of_a_field_fits_the_smallest_board():
    plan = SENSOR_TASKS["soil"].collection(Options(collect="1095d"))
    sent = SENSOR_TASKS["soil"].split(simulated_field(1300))
    for readings in (plan, sent):
        assert prepare(readings.fit(SOIL), readings, "N4").profile.name == "N4"


def test_no_forecast_changes_when_later_lines_are_cut_off(field, workspace):
    """With a logger's four uneven readings an hour, so that the way to hours is tested too."""
    times = FIELD.times[0] + np.random.default_rng(0).integers(800, 1000, len(FIELD)).cumsum()
    recording = replace(FIELD, times=times.astype(float))
    whole = api.forecast(field, write_csv(workspace / "whole.csv", recording))
    for lines in (110, 111, 403, 404, 405, 406, 900):
        cut = api.forecast(field, write_csv(workspace / "cut.csv", recording[:lines]))
        assert cut.times == whole.times[: len(cut.times)]
        assert cut.forecasts == {h: v[: len(cut.times)] for h, v in whole.forecasts.items()}


def test_a_moved_folder_repeats_its_bits_and_its_results(machine, workspace):
    moved = shutil.copytree(machine.path, workspace / "moved")
    again = api.repeat(moved, chain=False)
    assert again.bits_match
    assert summary(again.run) == summary(machine)


def test_each_report_has_its_pictures_and_baselines_and_keeps_names_as_text(machine, field):
    wanted = {
        machine: ("A spectrogram", "the threshold", "Mahalanobis", "healthy RMS", "&lt;faulty&gt;"),
        field: ("with their spread", "no change", "exponential", "median regression", "&lt;field"),
    }
    for run, phrases in wanted.items():
        page = render_report(run)
        assert [phrase for phrase in phrases if phrase not in page] == []
        assert "simulated" not in page


def test_the_report_says_when_the_baseline_wins(workspace):
    water = 0.1 + 0.3 * np.exp(-np.arange(len(FIELD), dtype=np.float32) / 600)
    file = write_csv(workspace / "drying.csv", replace(FIELD, values=water[:, None]))
    run = api.train("soil", readings=file)
    assert render_report(run).count("in any weather: the baseline wins") == 2


def test_a_state_that_only_the_last_fifth_shows_is_reported_and_then_learned(workspace):
    recording = simulated_machine(100)
    recording.values[16_000:] *= 5
    run = api.train("vibration", readings=write_csv(workspace / "x.csv", recording), rate=200)
    assert re.search("12 of 12.*record for longer", summary(run)[1])
    assert api.detect(run, 5 * simulated_machine(30, seed=3).values).alarms == 0


def test_a_test_file_is_evaluated_whole_and_nothing_is_held_back(files, workspace):
    later = write_csv(workspace / "next.csv", simulated_field(20, seed=2))
    run = api.train("soil", readings=files["field"], test=later)
    evaluated = evaluate(run)
    assert (len(run.examples.frames), evaluated.first, evaluated.recording.name) == (
        1200,
        0,
        "next.csv",
    )


def test_a_sweep_on_readings_gives_the_runs_that_train_would(field, files):
    grid = ("--recipe", "soil", "--readings", files["field"], "--column", "water content")
    rows = qapla("sweep", *grid, "--seeds", "1701,2", "--out", "s", "--json").json["runs"]
    assert [row["corpus"] for row in rows] == ["<field>.csv"] * 2
    assert (
        rows[0]["weights_sha256"] == field.manifest["weights_sha256"] != rows[1]["weights_sha256"]
    )
    assert "bits per value" in Path("s/figures/loss_by_multiply_adds.svg").read_text("utf-8")


def test_a_sweep_with_no_file_is_of_the_simulated_readings():
    (row,) = qapla("sweep", "--recipe", "soil", "--steps", 20, "--json").json["runs"]
    assert (row["status"], row["corpus"]) == ("finished", "simulated field")


def test_a_grid_file_names_readings_beside_it_and_stated_steps_stand(files, workspace):
    grid = files["field"].with_name("grid.toml")
    grid.write_text('recipe = "soil"\nreadings = "<field>.csv"\nsteps = [20, 600]', "utf-8")
    points = points_of(read_grid(grid), Options())
    assert [point.resolved.recipe.steps for point in points] == [20, 600]


def test_each_kind_of_run_refuses_the_others_commands(machine, field, trained, files):
    assert "qapla detect" in refusal("generate", machine.path)
    assert "qapla forecast" in refusal("score", field.path, files["field"])
    assert "qapla forecast" in refusal("detect", field.path, files["later"])
    assert "qapla generate" in refusal("forecast", trained.path, files["field"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("train", "--readings", "x.csv"), "vibration, signals, soil"),
        (("train", "--recipe", "soil", "--corpus", "x.csv"), "with --readings"),
        (("train", "--recipe", "soil", "--split", "stream"), "no use for --split"),
        (("train", "--recipe", "vibration", "--dry-at", 20), "no use for --dry-at"),
        (("train", "--recipe", "soil", "--dry-at", "nan"), "must be a reading"),
        (("train", "--recipe", "soil", "--column", "a"), "--column needs a file"),
        (("train", "--recipe", "soil", "--readings", "x.csv"), "Cannot read x.csv"),
        (("sweep", "--readings", "x.csv"), "vibration, signals, soil"),
    ],
)
def test_options_that_do_not_suit_are_refused_before_anything_is_written(
    arguments, words, workspace
):
    assert words in refusal(*arguments)
    assert not list(workspace.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("task", SENSOR_TASKS)
def test_the_whole_chain_on_simulated_readings(task):
    level = ("--dry-at", 0.26) if task == "soil" else ()
    process = spawn("run", "--recipe", task, *level, "--profile", "N4", "--out", "run", "--json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert [verdict["passed"] for verdict in json.loads(out)["comparison"].values()] == [True, True]
    run = Run("run")
    executed = {path.name.partition("_")[0] for path in run.path.glob("notebooks/*.ipynb")}
    assert executed & {"01", "09a", "18", "18a"} == {"09a", "18a"}
    report = (run.path / "report.html").read_text(encoding="utf-8")
    assert "These readings are simulated" in report
    assert "without its network" in report
    assert ("for a level of 0.26: water" in report) == (task == "soil")


@pytest.mark.slow
@needs_xtensa
@pytest.mark.parametrize("task", ["vibration", "soil"])
def test_the_manual_gives_the_cost_of_the_longest_recording(task):
    longest = SENSOR_TASKS[task].split(
        simulated_field(1300) if task == "soil" else simulated_machine(491)
    )
    manifest = api.train(task, readings=longest, board="xtensa", profile="N4").manifest
    manual = (checkout_dir() / "docs" / "sensors.md").read_text(encoding="utf-8")
    memory, busier = re.search(rf"`{task}` \| ([\d,]+) \| ([\d.]+e9)", manual).groups()
    assert manifest["memory_bytes"] == pytest.approx(int(memory.replace(",", "")), rel=0.05)
    assert manifest["instructions"]["busier_core"] == pytest.approx(float(busier), rel=0.05)
