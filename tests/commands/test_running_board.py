"""The commands for a board that runs by itself. The virtual one plays the chip, on a port."""

import shutil

import numpy as np
import pytest

from qapla.board.chip import Installed, Rewiring
from qapla.commands.request import Location
from qapla.engine.export import prepare
from qapla.runs import Run
from qapla.tasks.text.engine import HostEngine
from support.boards import launch_standin
from support.commands import contents, qapla, refusal, write_notebook


@pytest.fixture(scope="module")
def export(trained):
    return prepare(trained.recipe, trained.examples)


@pytest.fixture
def board(export, tmp_path):
    """The options that name a board which has finished its header's run with no host."""
    with launch_standin("virtual", export, tmp_path / "flash", options=[]) as process:
        qapla("monitor", "--board", process.port)
        yield "--board", process.port


@pytest.fixture
def new_text(workspace, klingon):
    path = workspace / "new.txt"
    path.write_text(klingon.test, encoding="utf-8")
    return path


def test_status_reports_the_run_and_the_boards_health(board, trained):
    status = qapla("status", *board, "--json").json
    assert (status["kind"], status["state"], status["step"]) == ("virtual", "finished", 40)
    assert status["val_bpc"] == trained.manifest["val_bpc"]
    assert (status["boots"], status["selftest_passed"]) == (1, True)
    assert "reset_cause" in qapla("status", *board).out


def test_pull_makes_the_folder_that_training_does_from_the_board_alone(board, trained):
    first = qapla("pull", *board, "--json").json
    pulled = Run(first["folder"])
    for name in ("weights.bin", "loss_board.csv", "samples.txt", "recipe.toml", "text/train.txt"):
        assert (pulled.path / name).read_bytes() == (trained.path / name).read_bytes()
    assert len(list(pulled.path.glob("headers/*.h"))) == 2
    assert qapla("pull", *board, "--json").json == first


def test_train_on_a_port_sends_a_new_model_without_compiling_and_resumes(board, tiny, monkeypatch):
    monkeypatch.delattr("qapla.board.standin.standin_command")
    command = ("train", "--recipe", tiny, *board, "--seed", 8, "--set", "width=24")
    qapla(*command, "--out", "first")
    run = Run("first")
    assert (run.recipe.seed, run.recipe.width, run.board_kind) == (8, 24, "virtual")
    assert np.array_equal(run.weights, HostEngine(run.recipe, run.examples).train().best_weights)
    assert "from step 40" in qapla(*command, "--out", "elsewhere", "--resume").err


def test_a_chip_is_flashed_first_and_may_come_back_on_another_port(board, tiny, monkeypatch):
    """Flashing itself is tested in tests/board/chip."""
    asked = []

    def install(port, export_for, profile, display, **options):
        asked.append((port, profile, display, options))
        return Installed(board[1], export_for(profile), "", flashed=True)

    monkeypatch.setattr("qapla.commands.request.find_board", lambda port: Location("esp32s3", port))
    monkeypatch.setattr("qapla.commands.train.install", install)
    chip = ("--board", "COM7", "--profile", "N4", "--display", "ssd1306", "--sda", 5, "--scl", 6)
    qapla("train", "--recipe", tiny, *chip, "--out", "out")
    options = {"any_model": True, "overwrite": False}
    assert asked == [("COM7", "N4", Rewiring("ssd1306", 5, 6), options)]
    assert Run("out").manifest["state"] == "finished"


def test_a_sweep_on_one_board_takes_its_runs_in_turn(board, tiny, workspace):
    train = "import qapla\nqapla.train(recipe, board=board, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = board = out = None")
    write_notebook(workspace, "19_side_by_side", "runs", parameters="runs = []")
    rows = qapla("sweep", "--recipe", tiny, "--seeds", "1,2", *board, "--json").json["runs"]
    assert [row["status"] for row in rows] == ["finished"] * 2
    assert qapla("status", *board, "--json").json["val_bpc"] == rows[1]["val_bpc"]


def test_generate_needs_no_folder_and_refuses_anothers(board, trained, new_text):
    assert qapla("generate", *board).out == qapla("generate", trained.path, *board).out
    qapla("upload", new_text, *board, "--wait")
    assert "another model" in refusal("generate", trained.path, *board)


def test_upload_learns_new_text_as_the_host_would(board, new_text):
    qapla("upload", new_text, *board, "--steps", 30, "--seed", 4, "--out", "new")
    run = Run("new")
    assert (run.examples.name, run.recipe.steps, run.recipe.seed) == ("new", 30, 4)
    assert np.array_equal(run.weights, HostEngine(run.recipe, run.examples).train().best_weights)


def test_upload_makes_room_for_a_larger_alphabet(board, trained, new_text):
    greek = [f"{chr(code)} {chr(code)}\n" for code in range(0x3B1, 0x3C9)]
    new_text.write_text(trained.examples.test + "".join(greek), encoding="utf-8")
    assert "The model grows" in qapla("upload", new_text, *board, "--out", "new").err
    run = Run("new")
    assert run.recipe.symbols > trained.recipe.symbols
    assert np.array_equal(run.weights, HostEngine(run.recipe, run.examples).train().best_weights)


def test_a_run_pulled_in_progress_is_brought_up_to_date_and_is_not_lost(board, new_text, copied):
    assert qapla("upload", new_text, *board, "--steps", 9_000_000, "--json").json["steps"] > 1e6
    early, later = (qapla("pull", *board, "--out", "going", "--json").json for _ in range(2))
    assert early["state"] == later["state"] == "training"
    assert early["step"] < later["step"]
    assert "did not finish" in refusal("run", "--from", "going")
    assert "--overwrite" in refusal("upload", new_text, *board, "--seed", 2)
    assert "--overwrite" in refusal("pull", *board, "--out", copied)
    assert "--overwrite" in refusal("erase", *board)
    assert qapla("erase", *board, "--overwrite", "--json").json["state"] == "idle"
    assert "no run" in refusal("pull", *board)


def test_erase_keeps_a_run_until_it_has_been_pulled(board, trained):
    assert "has not been pulled" in refusal("erase", *board)
    assert np.array_equal(
        Run(qapla("pull", *board, "--json").json["folder"]).weights, trained.weights
    )
    for _ in ("the pulled run", "no run"):
        assert qapla("erase", *board, "--json").json["state"] == "idle"


def test_a_runs_folder_stands_in_for_its_board_and_is_left_as_it_was(trained, new_text):
    before = contents(trained.path)
    qapla("upload", new_text, "--board", trained.path, "--continue", "--out", "tuned")
    tuned = Run("tuned")
    assert tuned.manifest["continued"] is True
    host = HostEngine(tuned.recipe, tuned.examples)
    host.reset(trained.weights)
    assert tuned.curve()["loss"].tolist() == [host.step() for _ in range(tuned.recipe.steps)]
    assert np.array_equal(tuned.init.weights, trained.weights)
    assert qapla("train", "--from", "tuned", "--json").json["bits_match"]
    assert contents(trained.path) == before


def test_upload_names_characters_that_do_not_fit(trained, new_text):
    new_text.write_text(trained.examples.test + "ŋ\n", encoding="utf-8")
    assert "'ŋ'" in refusal("upload", new_text, "--board", trained.path, "--continue")


def test_pull_from_a_dump_of_flash(trained, workspace):
    from littlefs import LittleFS

    volume = LittleFS(block_size=4096, block_count=256)
    for file in (trained.path / "board").iterdir():
        with volume.open(file.name, "wb") as copy:
            copy.write(file.read_bytes())
    (workspace / "dump.bin").write_bytes(volume.context.buffer)
    run = Run(qapla("pull", "--from-flash", "dump.bin", "--json").json["folder"])
    assert np.array_equal(run.weights, trained.weights)
    assert np.array_equal(run.curve()["loss"], trained.curve()["loss"])
    assert "Cannot read the dump" in refusal("pull", "--from-flash", "missing.bin")


def test_a_stand_in_that_is_not_running_is_explained(copied):
    assert "results/NAME" in refusal("status", "--board", "virtual")
    assert "needs no flashing" in refusal("flash", "--board", "virtual")
    assert "not a board" in refusal("erase", "--board", copied)
    shutil.rmtree(copied / "board")
    assert "no stand-in's flash" in refusal("generate", copied, "--board", "virtual")


@pytest.mark.parametrize(
    "command", ["status", "monitor", "pull", "erase", "flash", "train", "run", "sweep"]
)
def test_no_board_is_reported_at_once(command, monkeypatch, workspace):
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    assert "No ESP32-S3 board" in refusal(command, "--board", "auto")
    assert not list(workspace.iterdir())
