"""constraints.txt pins what pyproject.toml asks for, and make and conda install from it."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
import yaml

from qapla.resources import checkout_dir
from support.pins import PINS_FILE, PLATFORMS, PYTHONS, applying, environment, pins

PROJECT = tomllib.loads((checkout_dir() / "pyproject.toml").read_text("utf-8"))
REQUIRED, EXTRAS = PROJECT["project"]["dependencies"], PROJECT["project"]["optional-dependencies"]


@pytest.mark.parametrize("platform", PLATFORMS)
def test_the_pins_cover_and_satisfy_the_project(platform):
    groups = [PROJECT["build-system"]["requires"], *PROJECT["dependency-groups"].values()]
    asked = [line for lines in (REQUIRED, *EXTRAS.values(), *groups) for line in lines]
    for python in PYTHONS:
        pinned = pins(where := environment(platform, python))
        wanted = applying(asked, where)
        unmet = [
            str(r) for name, r in wanted if name not in pinned or pinned[name] not in r.specifier
        ]
        assert wanted and not unmet, f"on Python {python}: run `make pins`"


def test_the_pins_are_names_and_exact_versions_only():
    text = PINS_FILE.read_text("utf-8")
    assert not re.search(r"[/\\@]|--", text)
    for line in text.splitlines():
        assert re.fullmatch(r"#.*|[a-z0-9-]+==\d[\w.]*( ; [\w .*'()<>=!]+)?", line)


def test_pip_install_keeps_open_ranges():
    exact = [line for line in REQUIRED if "==" in line.partition(";")[0]]
    assert [line.partition("==")[0] for line in exact] == ["yajwiz"]  # it holds the corpus


@pytest.mark.skipif(Path(sys.prefix) != checkout_dir() / ".venv", reason="not the .venv of `make`")
def test_what_make_installed_is_pinned_at_every_depth():
    pinned, seen = pins({}), set()
    waiting = applying(REQUIRED + EXTRAS["test"], {})
    for name, requirement in waiting:
        assert metadata.version(name) == pinned.get(name), name
        for extra in {"", *requirement.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                waiting += applying(metadata.requires(name) or [], {"extra": extra})


def test_conda_takes_every_package_from_the_pins():
    conda = yaml.safe_load((checkout_dir() / "environment.yml").read_text("utf-8"))
    python, pip, through_pip = conda["dependencies"]
    assert python.removeprefix("python=") in PYTHONS and pip == "pip"
    assert through_pip == {"pip": [f"--constraint {PINS_FILE.name}", "--editable ."]}


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
@pytest.mark.parametrize("target", ["run", "test", "docs", "reproduce", "measurements"])
def test_make_installs_again_when_the_pins_change(target, tmp_path):
    def make(*options):
        return subprocess.check_output(["make", *options, target], cwd=tmp_path, text=True)

    for name in ("Makefile", "pyproject.toml", PINS_FILE.name):
        shutil.copy(checkout_dir() / name, tmp_path)
    (tmp_path / ".venv").mkdir()
    make("--touch")
    assert "pip install" not in make("--dry-run")
    lines = make("--dry-run", f"--what-if={PINS_FILE.name}").splitlines()
    installs = [line for line in lines if "pip install" in line]
    assert all(f" --constraint {PINS_FILE.name}" in line for line in installs)
    assert f"--build-constraint {PINS_FILE.name} --editable" in installs[-1]
