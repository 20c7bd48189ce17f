"""What users stored with release f34b38e still opens, and gives the results that it gave then.

Sensors are the exception: their readings or frames are learned again by today's node.
"""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

from qapla import Run, generate, score
from qapla.analysis.report import render_report
from qapla.board import connect
from qapla.board.frames import exact_float
from qapla.board.stored import read_stored_run
from qapla.tasks.machine.readings import MachineReadings
from qapla.tasks.readings.readings import HEADER, Recording
from qapla.tasks.soil.forecaster import Forecaster
from support.boards import launch_standin, stored_files
from support.commands import attempt, qapla, wait_until
from support.field import forecasts, packets_of, plug
from support.firmware_build import build_rig
from support.firmware_rig import Flash, Rig
from support.own_layers import Swish
from support.readings import write_csv

FIXTURES = Path(__file__).parents[1] / "fixtures" / "f34b38e"
ANSWERS = json.loads((FIXTURES / "answers.json").read_bytes())
MACHINES = ["vibration", "collected"]
FIELDS = ["soil", "collected-soil"]


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    for name in ("stored", "boards", "field"):
        with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # new in 3.11.4
            archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def unchanged(stored, tmp_path):
    """Fails the test if it adds, removes or rewrites a file, hidden ones included."""

    def files():
        paths = filter(Path.is_file, tmp_path.rglob("*"))
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    before = files()
    yield
    assert files() == before


def open_run(name):
    return Run(name, layers={"activation": Swish()}) if name == "numpy" else Run(name)


def assert_same_result(result, name, keys=("weights_sha256", "val_bpc")):
    assert {key: result[key] for key in keys} == {key: ANSWERS[name][key] for key in keys}


@pytest.mark.parametrize("name", ["blend", "stream", *FIELDS, *MACHINES, "numpy"])
def test_a_run_opens_whole(name, unchanged):
    run, manifest = open_run(name), json.loads(Path(name, "manifest.json").read_bytes())
    assert manifest.items() <= run.manifest.items()
    assert {key: getattr(run.recipe, key) for key in manifest["recipe"]} == manifest["recipe"]
    assert run.weights.tobytes() == Path(name, "weights.bin").read_bytes()
    assert run.curve("numpy" if name == "numpy" else "board")["step"].tolist() == [*range(1, 31)]
    assert min(stage["val_bpc"] for stage in run.stages if stage["val_bpc"]) == manifest["val_bpc"]
    assert bool(run.samples) == (name in ("blend", "stream", "numpy"))


@pytest.mark.parametrize("name", ["blend", "stream", "numpy"])
def test_a_text_model_generates_and_scores_as_it_did(name, unchanged):
    run, expected = open_run(name), ANSWERS[name]
    assert generate(run, prompt="the ", count=3, seed=4, length=40) == expected["samples"]
    # The engine has the same bits everywhere, but numpy's rounding depends on the processor.
    tolerance = 1e-6 if name == "numpy" else 0
    assert abs(score(run, "line.txt").bits_per_char - expected["bits_per_char"]) <= tolerance


@pytest.mark.parametrize("name", ["blend", "stream"])
def test_a_board_boots_from_the_runs_flash_and_generates_the_same(name, unchanged):
    samples = generate(name, board="virtual", prompt="the ", count=3, seed=4, length=40)
    assert samples == ANSWERS[name]["samples"]


def humming():
    """What the stored boards' sensor gave, with a new tone after 9 s. It also goes in hum.csv."""
    healthy = np.fromfile("collecting-vibration.sensor", "<f4", offset=HEADER.size).reshape(-1, 3)
    tone = 4 * healthy[:, 0].std() * np.sin(2 * np.pi * 72 * np.arange(1400) / 200)
    values = np.vstack([healthy[:1800], healthy[:1400] + tone[:, None]]).astype(np.float32)
    recording = Recording("hum", values, 200, ("x", "y", "z"))
    write_csv(Path("hum.csv"), recording)
    return MachineReadings(recording, 0, 2)


def assert_finds_the_fault(run, file="later.csv"):
    """Both files go wrong after 9 s."""
    found = qapla("detect", run, file, "--json").json
    for seconds, score_then in zip(found["seconds"], found["scores"], strict=True):
        assert 9 < seconds < 11 or (score_then > found["threshold"]) == (seconds > 9)
    assert len(found["events"]) == 1
    return found["scores"]


@pytest.mark.parametrize("name", MACHINES)
def test_a_machine_is_learned_again_to_detect(name, unchanged):
    assert_finds_the_fault(name)


@pytest.mark.parametrize("name", MACHINES)
def test_a_machines_run_says_why_it_does_not_repeat(name):
    outcome = attempt("train", "--from", name, "--out", "again", "--json")
    assert outcome.status == 1 and outcome.json["bits_match"] is False
    assert outcome.json["differences"] == [Run(name).examples.outdated]
    assert qapla("train", "--from", "again", "--out", "third", "--json").json["bits_match"]
    assert_finds_the_fault("again")


@pytest.mark.parametrize("name", ["watching-vibration", "training-vibration"])
def test_a_board_that_has_collected_learns_again_and_watches(name):
    flash = Path(name).resolve()
    best = (flash / "best").read_bytes() if "watching" in name else None
    with launch_standin("virtual", None, flash, ()) as process, connect(process.port) as board:
        wait_until(lambda: board.status().sensor["node"] != "learning", patience=60)
        assert not board.status().cannot_alarm
        Path("plugged").write_bytes(humming().replayed())
        shutil.move("plugged", flash / "sensor")
        wait_until(
            lambda: (now := board.status().sensor)["alarms"] != "0" and now["fault"] == "missing",
            patience=60,
        )
        scores = [exact_float(e["score"]) for e in board.link.events if "score" in e.fields]
    assert best in (None, (flash / "best").read_bytes())
    with launch_standin("virtual", None, flash, ()) as process:
        board = ("--board", process.port)
        assert qapla("pull", *board, "--out", "pulled", "--json").json["state"] == "finished"
        assert scores == assert_finds_the_fault("pulled", "hum.csv")
        wait_until(lambda: qapla("status", *board, "--json").json["sensor"]["fault"] == "missing")
        qapla("accept", *board)
        qapla("pull", *board, "--out", "pulled")
    assert qapla("detect", "pulled", "hum.csv", "--json").json["alarms"] == 0


def assert_forecasts(run):
    """In dry spells it must beat "no change", on a field that is watered and then dries."""
    found = qapla("forecast", run, "soil.csv", "--dry-at", 22, "--json").json
    assert found["times"][::48] == ANSWERS["soil"]["times"] and found["advice"].startswith("water")
    water = np.loadtxt("soil.csv", delimiter=",", skiprows=1, usecols=1)
    now, then, expected = water[24:-24], water[48:], np.array(found["if_dry"]["24"][24:-24])
    assert np.abs(expected - then)[then < now].mean() < (now - then)[then < now].mean()
    return found


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_learned_again_to_forecast_and_to_report(name, unchanged):
    assert_forecasts(name)
    assert "When to water" in render_report(Run(name))


@pytest.mark.parametrize("name", FIELDS)
def test_a_fields_run_says_why_it_does_not_repeat(name):
    outcome = attempt("train", "--from", name, "--out", "again", "--json")
    assert outcome.status == 1 and outcome.json["differences"] == [Run(name).examples.outdated]
    assert qapla("train", "--from", "again", "--out", "third", "--json").json["bits_match"]
    assert_forecasts("again")


@pytest.mark.parametrize("name", ["collecting-soil", "watching-soil"])
@pytest.mark.parametrize(("flashed", "kept"), [(None, (2600, 1100)), ((2450, 1020), (2450, 1020))])
def test_a_board_that_has_collected_soil_keeps_its_scale(name, flashed, kept, tmp_path):
    """With no calibration, that release guessed one."""
    flash = Flash(tmp_path / "flash", blocks=160)
    flash.write(stored_files(Path(name)))
    plug(flash, np.fromfile("collecting-soil.sensor", "<f4", offset=HEADER.size))
    for _ in range(2):
        with Rig(build_rig(None), flash, mv=flashed) as board:
            board.run()
            status = board.status()
        assert forecasts(board) and (int(status["dry_mv"]), int(status["wet_mv"])) == kept


def test_a_board_that_forecast_learns_again_as_the_host_does_and_keeps_its_files(tmp_path):
    flash, files = Flash(tmp_path / "flash", blocks=160), stored_files(Path("watching-soil"))
    water = np.fromfile("collecting-soil.sensor", "<f4", offset=HEADER.size)
    node = Forecaster.of(Run("collected-soil"))
    flash.write(files)
    for part in (water[:100], water[100:]):
        plug(flash, part)
        with Rig(build_rig(None), flash) as board:
            board.run()
        assert forecasts(board) == packets_of(node, [np.inf, *part]) != []
    assert all(flash.files()[name] == files[name] for name in ("best", "text1", "history"))
    assert read_stored_run(flash.files()).examples.taught[:4] == b"QPNK"


@pytest.mark.parametrize("name", ["blend", "stream"])
def test_a_run_repeats_to_the_bit(name):
    result = qapla("train", "--from", name, "--out", "again", "--json").json
    assert result["bits_match"] is True
    assert Path("again/weights.bin").read_bytes() == Path(name, "weights.bin").read_bytes()


def test_an_interrupted_run_resumes_to_the_same_bits():
    inputs = ("--recipe", "interrupted/recipe.toml", "--corpus", "text.txt")
    result = qapla("train", *inputs, "--out", "interrupted", "--resume", "--json").json
    assert 500 < result["resumed_from_step"] < 2000
    assert_same_result(result, "interrupted", ("weights_sha256", "val_bpc", "test_bpc"))
    assert not list(Path("interrupted").rglob("*.kept*"))


@pytest.mark.parametrize("name", ["collecting-vibration", "collecting-soil"])
def test_a_board_stopped_while_collecting_keeps_its_frames_and_finishes(name):
    flash = Path(name).resolve()
    humming()
    with launch_standin("virtual", None, flash, ()) as board:

        def status():
            return qapla("status", "--board", board.port, "--json").json

        assert status()["state"] == "collecting"
        wait_until(lambda: status()["sensor"]["fault"] == "missing")
        assert_same_result(status()["sensor"], name, ("frames", "wanted"))
        shutil.move(f"{name}.sensor", flash / "sensor")  # plugs the sensor back in
        wait_until(lambda: status()["state"] not in ("collecting", "training"), patience=60)
        result = qapla("pull", "--board", board.port, "--json").json
    assert result["state"] == "finished"
    if "vibration" in name:
        assert_same_result(result, name, ["corpus_sha256"])
        assert_finds_the_fault(result["folder"], "hum.csv")
    else:
        # That release marked the power cut as one missing hour.
        expected = Run("collected-soil").examples.frames.copy()
        expected[200] = np.inf
        assert np.array_equal(Run(result["folder"]).examples.frames, expected)
        assert_forecasts(result["folder"])
