"""The package, installed in a new environment outside the checkout. This needs a package index."""

import json
import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from qapla.runs import Run

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def install(source, folder):
    """The folder of commands in a new environment that has `source` installed."""
    venv.create(folder, with_pip=True)
    commands = folder / ("Scripts" if sys.platform == "win32" else "bin")
    subprocess.run([commands / "python", "-m", "pip", "install", "--quiet", source], check=True)
    return commands


def run_chain(commands, tiny, path):
    """With an empty cache and that PATH, so that all is built afresh with what is found there."""
    environment = {**os.environ, "PATH": path, "QAPLA_CACHE": str(Path("cache").resolve())}
    for name in ("CC", "QAPLA_CC", "PYTHONPATH"):
        environment.pop(name, None)
    command = [commands / "qapla", "run", "--recipe", tiny, "--json"]
    return Run(json.loads(subprocess.check_output(command, env=environment))["folder"])


def test_a_wheel_runs_the_chain_with_no_system_compiler(tiny, trained, workspace, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--outdir", "dist", ROOT], check=True)
    (wheel,) = workspace.glob("dist/*.whl")
    shipped = set(zipfile.ZipFile(wheel).namelist())
    tracked = subprocess.check_output(["git", "ls-files", "firmware", "notebooks"], cwd=ROOT)
    assert {f"qapla/bundled/{name}" for name in tracked.decode().splitlines()} <= shipped
    assert not [name for name in shipped if "/build/" in name or "managed_components" in name]

    commands = install(wheel, tmp_path / "new environment")
    assert not any(shutil.which(name, path=commands) for name in ("cc", "gcc", "clang"))
    run = run_chain(commands, tiny, str(commands))
    assert (run.path / "report.html").exists()
    for name in ("weights.bin", "loss_board.csv", "samples.txt"):
        assert (run.path / name).read_bytes() == (trained.path / name).read_bytes()
    subprocess.run([commands / "qapla", "page", "page.html", "--from", run.path], check=True)
    assert "class Board" in (workspace / "page.html").read_text("utf-8")


def test_a_git_url_gives_a_workspace_whose_edits_are_run(tiny, trained, workspace, tmp_path):
    commands = install(f"git+{ROOT.as_uri()}", tmp_path / "environment")
    subprocess.run([commands / "qapla", "init", "."], check=True)
    with (workspace / "notebooks" / "src" / "16_train.py").open("a") as source:
        source.write("\n# %%\nprint('my', 'edit')\n")
    run = run_chain(commands, tiny, os.environ["PATH"])
    assert run.manifest["weights_sha256"] == trained.manifest["weights_sha256"]
    assert "my edit" in (run.path / "notebooks" / "16_train.ipynb").read_text(encoding="utf-8")
