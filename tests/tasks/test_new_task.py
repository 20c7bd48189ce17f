"""The manual's example of a new task."""

import random
import re
from pathlib import Path

import pytest

import qapla
from qapla import tasks
from qapla.analysis.report import render_report

MANUAL = Path(__file__).parents[2] / "docs" / "tasks.md"


@pytest.fixture
def dna(monkeypatch):
    exec(re.search(r"(?s)```python\n(.+?)```", MANUAL.read_text("utf-8"))[1], scope := {})
    task = scope["DnaTask"]()
    monkeypatch.setattr(tasks, "TASKS", [*tasks.TASKS, task])
    monkeypatch.setitem(tasks.ALL_PRESETS, "dna", task.presets[0])
    return task


def test_it_trains_on_its_own_files_and_is_known_again_from_the_board(dna, tmp_path):
    bases = "".join(random.Random(2).choices("acgt", k=6000))
    fasta = tmp_path / "genes.fasta"
    fasta.write_text(f">first gene\n{bases[:3000]}\n>second gene\n{bases[3000:]}\n")
    run = qapla.train("dna", corpus=fasta, steps=10, out=tmp_path / "run")
    assert run.examples.train + run.examples.validation + run.examples.test == bases.upper()

    pulled = qapla.pull(run.path, out=tmp_path / "pulled")
    assert (pulled.task, pulled.examples) == (dna, run.examples)
    assert "validation, bits per base" in render_report(pulled)
    with pytest.raises(qapla.QaplaError, match="task dna"):
        qapla.train("quick", corpus=run.path, out=tmp_path / "as text")


def test_a_recipe_cannot_name_a_task_that_its_head_cannot_learn():
    with pytest.raises(qapla.QaplaError, match="must be 'text'"):
        qapla.train("quick", set={"task": "soil"})
