"""Ctrl-C and kill, sent to the real command in a process of its own."""

import os
import signal
import sys

import psutil
import pytest

from qapla.board.stored import parse_checkpoint, parse_history
from qapla.runs import Run
from support.commands import is_gone, qapla, refusal, spawn, wait_until, write_notebook
from support.xtensa import needs_xtensa

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# Long enough to be caught in the middle, since each save waits for the disk.
LONG = ("--steps", 6000)
OFTEN = ("--checkpoint-every", 20)
ENDLESS = ("--steps", 5_000_000, "--checkpoint-every", 10**9)


@pytest.fixture(scope="module")
def undisturbed(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    qapla("train", "--recipe", tiny, *LONG, "--out", folder)
    return Run(folder)


def trained_steps(folder):
    """At least so many, by the history that the board has written so far."""
    history = folder / "board" / "history"
    data = history.read_bytes() if history.exists() else b""
    return len(parse_history(data).history.steps) if len(data) > 16 else 0


def interrupt(process, how):
    """Returns its messages, once it and all that it started have ended."""
    started = psutil.Process(process.pid).children(recursive=True)
    assert started
    process.send_signal(getattr(signal, how))
    _, err = process.communicate(timeout=120)
    wait_until(lambda: all(map(is_gone, started)), patience=60)
    if how != "SIGKILL":
        assert process.returncode == 130
        assert "--resume" in err and "Traceback" not in err
    return err


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_resume_ends_as_if_nothing_had_happened(how, tiny, undisturbed, workspace):
    command = ("train", "--recipe", tiny, *LONG)
    folder = workspace / "results" / "tiny-virtual-seed1701"
    process = spawn(*command, *OFTEN)
    wait_until(lambda: len(list(folder.glob("board/checkpoint*"))) > 1, process)
    interrupt(process, how)
    assert not any((folder / name).exists() for name in ("manifest.json", "loss_board.csv"))

    assert "--resume" in refusal(*command, "--out", folder)
    assert "seed 1701, not 2" in refusal(*command, "--out", folder, "--resume", "--seed", 2)
    result = qapla(*command, "--resume", "--json").json
    assert result["folder"] == str(folder)
    assert 0 < result["resumed_from_step"] < result["steps"]
    for name in ("weights.bin", "loss_board.csv", "samples.txt"):
        assert (folder / name).read_bytes() == (undisturbed.path / name).read_bytes()


def saved_step(folder):
    return max(
        parse_checkpoint(file.read_bytes()).step for file in folder.glob("board/checkpoint*")
    )


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.parametrize("board", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])
def test_a_signal_to_the_terminals_whole_group_loses_no_step(how, board, tiny, workspace):
    process = spawn("train", "--recipe", tiny, *ENDLESS, "--board", board, "--out", "out")
    wait_until(lambda: trained_steps(workspace / "out"), process)
    reached, started = trained_steps(workspace / "out"), psutil.Process(process.pid).children()
    os.killpg(process.pid, getattr(signal, how))
    process.communicate(timeout=120)
    wait_until(lambda: all(map(is_gone, started)), patience=60)
    assert saved_step(workspace / "out") >= reached


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_chain_leaves_no_kernel_and_no_board(how, tiny, workspace):
    train = "import qapla\nqapla.train(recipe, out=out, checkpoint_every=10**9)"
    write_notebook(workspace, "16_train", train, parameters="recipe = out = None")
    process = spawn("run", "--recipe", tiny, "--steps", 5_000_000, "--out", "out")
    wait_until(lambda: trained_steps(workspace / "out"), process)
    reached = trained_steps(workspace / "out")
    interrupt(process, how)
    assert saved_step(workspace / "out") >= reached
    assert "has not finished" in refusal("generate", "out")


def test_two_runs_started_together_get_a_folder_each(tiny, trained, workspace):
    processes = [spawn("train", "--recipe", tiny) for _ in range(2)]
    for process in processes:
        _, err = process.communicate()
        assert process.returncode == 0, err
    hashes = [Run(folder).manifest["weights_sha256"] for folder in workspace.glob("results/*")]
    assert hashes == [trained.manifest["weights_sha256"]] * 2
