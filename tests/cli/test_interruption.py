"""Ctrl-C and kill, sent to the real command in a process of its own."""

import signal
import sys

import psutil
import pytest

from qapla.runs import Run
from support.commands import is_gone, qapla, refusal, spawn, wait_until, write_notebook

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

# Long enough to be caught in the middle, since each save waits for the disk.
LONG = ("--steps", 6000)
OFTEN = ("--checkpoint-every", 20)


@pytest.fixture(scope="module")
def undisturbed(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    qapla("train", "--recipe", tiny, *LONG, "--out", folder)
    return Run(folder)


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


@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_chain_leaves_no_kernel_and_no_board(how, tiny, workspace):
    train = "import qapla\nqapla.train(recipe, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = out = None")
    process = spawn("run", "--recipe", tiny, "--steps", 5_000_000, "--out", "out")
    wait_until(lambda: (workspace / "out" / "board" / "run").exists(), process)
    interrupt(process, how)
    assert "has not finished" in refusal("generate", "out")


def test_two_runs_started_together_get_a_folder_each(tiny, trained, workspace):
    processes = [spawn("train", "--recipe", tiny) for _ in range(2)]
    for process in processes:
        _, err = process.communicate()
        assert process.returncode == 0, err
    hashes = [Run(folder).manifest["weights_sha256"] for folder in workspace.glob("results/*")]
    assert hashes == [trained.manifest["weights_sha256"]] * 2
