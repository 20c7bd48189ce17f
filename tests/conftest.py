import dataclasses
import os
import shutil

import pytest

from qapla.engine.export import prepare
from qapla.model.presets import QUICK
from qapla.runs import Run
from qapla.tasks.text.load import load_corpus
from support.commands import TINY_RECIPE, qapla

# Every C build that a test causes has warnings as errors.
os.environ["QAPLA_STRICT"] = "1"
# No test, nor any process that it starts, downloads ESP-IDF.
os.environ["QAPLA_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def klingon():
    return load_corpus()


@pytest.fixture(scope="session")
def small_corpus(klingon):
    def first_lines(text, count):
        return "".join(text.splitlines(keepends=True)[:count])

    return dataclasses.replace(
        klingon,
        train=first_lines(klingon.train, 120),
        validation=first_lines(klingon.validation, 10),
        test=first_lines(klingon.test, 10),
        extra=first_lines(klingon.extra, 100),
    )


@pytest.fixture(scope="session")
def small_recipe():
    return QUICK.replace(
        name="small",
        width=16,
        heads=2,
        feed_forward=16,
        context=8,
        bigram_rows=16,
        batch=4,
        steps=40,
        evaluations=4,
    )


@pytest.fixture(scope="session")
def small_export(small_recipe, small_corpus):
    return prepare(small_recipe, small_corpus)


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """A working folder for the test alone, whose path has a space and an accent."""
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
