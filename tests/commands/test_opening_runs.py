"""How a notebook finds a run, and that a run's folder is never taken for a workspace."""

import shutil
from pathlib import Path

import pytest

from qapla.chain.sources import notebooks_in_use
from qapla.course import open_run, open_runs
from qapla.errors import QaplaError
from qapla.resources import notebooks_dir
from support.commands import refusal, write_notebook


def test_a_kernel_in_the_notebooks_folder_finds_the_workspaces_runs(trained, monkeypatch):
    shutil.copytree(trained.path, "results/mine")
    Path("notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    assert open_run(None).name == open_run("results/mine").name == "mine"
    with pytest.raises(QaplaError, match="16_train"):
        open_run("results/other")


def test_runs_may_be_given_as_one_word(trained):
    folder = str(trained.path)
    assert [len(open_runs(word)) for word in (folder, f"{folder},{folder}")] == [1, 2]


def test_a_runs_executed_notebooks_are_no_workspace(copied, monkeypatch):
    write_notebook(copied, "16_train", "pass")
    assert "a run's folder" in refusal("init", copied)
    monkeypatch.chdir(copied)
    assert notebooks_in_use() == notebooks_dir()


def test_a_run_with_a_damaged_history_is_left_out(trained, workspace):
    for name in ("whole", "cut"):
        shutil.copytree(trained.path, workspace / "results" / name)
    (workspace / "results/cut/loss_board.csv").write_text("step,loss\n")
    assert [run.name for run in open_runs([])] == ["whole"]
