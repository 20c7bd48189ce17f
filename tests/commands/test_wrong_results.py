"""A result that is wrong or damaged is reported, repaired or refused, and never passed."""

import csv
import json
import re
import subprocess
from pathlib import Path

import pytest

from qapla.analysis.report import render_report
from qapla.resources import checkout_dir
from qapla.runs import Run
from qapla.toolchain.host import build_host
from support.commands import attempt, qapla, toy_notebooks

WILD = ("--set", "learning_rate=1000", "--set", "muon_rate=1000")


def test_a_model_that_is_worse_than_guessing_says_so_everywhere(tiny, workspace):
    outcome = qapla("train", "--recipe", tiny, *WILD, "--out", "wild")
    manifest = json.loads(Path("wild/manifest.json").read_text())
    for text in (outcome.out, outcome.err, *manifest["warnings"], render_report(Run("wild"))):
        assert "worse than guessing" in text
    assert len(manifest["warnings"]) == 1

    toy_notebooks(workspace)
    table = qapla("sweep", "--recipe", tiny, "--set", "learning_rate=0.02,1000", "--out", "s").out
    assert ["worse than guessing" in line for line in table.splitlines()[1:3]] == [False, True]
    rows = csv.DictReader(Path("s/sweep.csv").read_text().splitlines())
    assert ["worse than guessing" in row["warning"] for row in rows] == [False, True]


@pytest.mark.parametrize(("rate", "is_warned"), [(0, False), (1, True)])
def test_readings_are_compared_with_the_untrained_model(rate, is_warned):
    rates = ("--set", f"learning_rate={rate}", "--set", f"muon_rate={rate}")
    found = qapla("train", "--recipe", "vibration", "--steps", 30, *rates, "--json").json
    assert any("bits per value" in warning for warning in found["warnings"]) == is_warned


@pytest.mark.parametrize(
    "options", [("--steps", 1), ("--set", "learning_rate=0", "--set", "muon_rate=0")]
)
def test_a_model_that_has_learned_nothing_is_no_worse(tiny, options):
    assert qapla("train", "--recipe", tiny, *options, "--json").json["warnings"] == []


@pytest.mark.parametrize("victims", ["*program*", "*"])
def test_a_cached_build_that_was_cut_short_is_made_again(victims, workspace, monkeypatch):
    monkeypatch.setenv("QAPLA_CACHE", str(workspace / "cache"))
    source = workspace / "seven.c"
    source.write_text("int main(void) { return 7; }\n")
    for path in list(build_host([source]).parent.glob(victims)):
        if path.suffix != ".sha256":
            path.write_bytes(path.read_bytes()[:40])
    assert subprocess.run([build_host([source])]).returncode == 7


@pytest.mark.parametrize(
    ("rows", "word", "status"), [(slice(3, None), "FAIL", 1), (slice(25, None), "DRIFT", 0)]
)
def test_fail_is_never_printed_by_a_command_that_succeeds(rows, word, status, tiny, copied):
    curve = Run(copied).curve()
    curve["loss"][rows] += 0.5
    Run(copied).write_curve("numpy", curve)
    outcome = attempt("train", "--recipe", tiny, "--out", copied, "--resume")
    assert (re.findall("FAIL|DRIFT", outcome.out), outcome.status) == ([word], status)


def test_the_manifest_names_the_sources_commit(trained):
    git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=checkout_dir(), capture_output=True)
    if git.returncode:
        pytest.skip("not a git checkout")
    assert trained.manifest["source"]["commit"] == git.stdout.decode().strip()


def test_only_a_change_to_the_source_counts_as_one(workspace, monkeypatch):
    from qapla.resources import source_revision

    monkeypatch.setattr("qapla.resources.checkout_dir", lambda: workspace)
    assert source_revision() is None
    Path("qapla").mkdir()
    Path("qapla/a.py").write_text("")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=0"]
    for words in (["init"], ["add", "."], ["commit", "-m", "a"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    for name, changed in (("my text.txt", False), ("qapla/b.py", True), ("qapla/a.py", True)):
        Path(name).write_text("new")
        assert source_revision()["changed"] is changed
        Path(name).unlink()
