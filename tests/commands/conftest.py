import shutil

import pytest

from qapla.runs import Run
from support.commands import TINY_RECIPE, qapla


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    """Every test works in a folder of its own, whose path has a space and an accent."""
    folder = tmp_path / "mon café"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "tiny recipe.toml"
    path.write_text(TINY_RECIPE)
    return path


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    """A finished run that no test changes."""
    folder = tmp_path_factory.mktemp("runs") / "tiny été"
    qapla("train", "--recipe", tiny, "--out", folder)
    return Run(folder)


@pytest.fixture
def copied(trained, workspace):
    """The folder of that run, moved to where a test may do anything to it."""
    return shutil.copytree(trained.path, workspace / "copy")


@pytest.fixture
def own_text(workspace, klingon):
    """A text that is not Klingon, and has letters outside ASCII."""
    path = workspace / "sámi =text.txt"
    lines = klingon.validation.replace("ch", "č").replace("ng", "ŋ").lower()
    path.write_text(lines, encoding="utf-8")
    return path
