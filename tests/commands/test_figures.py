"""A sweep's figures, and the numbers beside them."""

import csv
import statistics
from pathlib import Path

import pytest

import qapla as api
from qapla.errors import QaplaError
from qapla.tasks.soil import simulated_field
from support.commands import contents, refusal, toy_notebooks, write_notebook
from support.xtensa import needs_xtensa


def numbers(sweep, x):
    text = (sweep.path / "figures" / f"loss_by_{x}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


@needs_xtensa
def test_loss_is_drawn_against_the_swept_value_and_emulated_instructions(tiny, workspace):
    toy_notebooks(workspace)
    grid = {"recipe": tiny, "width": [16, 8], "seed": [1, 2]}
    sweep = api.sweep(grid)
    narrow, _ = numbers(sweep, "width")
    scores = [run.manifest["val_bpc"] for run in sweep.runs if run.recipe.width == 8]
    assert (narrow["width"], narrow["seeds"]) == ("8", "2")
    assert float(narrow["mean"]) == statistics.fmean(scores)
    assert float(narrow["deviation"]) == statistics.stdev(scores)

    whole = api.train(tiny, set="width=8", board="xtensa").manifest["instructions"]["training"]
    scaled = int(numbers(sweep, "instructions")[-1]["emulated_instructions"])
    assert scaled == pytest.approx(whole, rel=0.02)
    figures = sweep.path / "figures"
    assert "(emulated)" in (figures / "loss_by_instructions.svg").read_text(encoding="utf-8")
    pdf = (figures / "loss_by_width.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf

    before = contents(figures)
    api.sweep(grid)
    assert contents(figures) == before


def test_without_an_emulator_the_axis_says_multiply_adds(tiny, workspace, monkeypatch):
    def missing():
        raise QaplaError("No QEMU.")

    monkeypatch.setattr("qapla.commands.sweep_results.require_tools", missing)
    toy_notebooks(workspace)
    sweep = api.sweep({"recipe": tiny, "norm": ["rms", "layer"]}, out="s")
    assert [row["deviation"] for row in numbers(sweep, "norm")] == ["", ""]

    Path("s/figures/loss_by_heads.pdf").write_text("mine")
    assert "loss_by_heads.pdf" in refusal(
        "sweep", "--recipe", tiny, "--set", "heads=1,2", "--out", "s"
    )
    api.sweep({"recipe": tiny}, out="s")
    assert {path.stem for path in Path("s/figures").iterdir()} == {
        "loss_by_heads",
        "loss_by_multiply_adds",
    }


def test_files_of_one_name_are_not_averaged_as_seeds(workspace):
    toy_notebooks(workspace)
    train = "import qapla\nqapla.train(recipe, readings=readings, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = readings = out = None")
    for seed, name in enumerate(("north", "south")):
        field = simulated_field(30, seed)
        lines = map("{},{}\n".format, field.iso_times(), field.values[:, 0])
        (workspace / name).mkdir()
        (workspace / name / "log.csv").write_text("time,water\n" + "".join(lines))
    files = ["north/log.csv", "south/log.csv"]
    sweep = api.sweep({"recipe": "soil", "steps": 5, "readings": files})
    assert [(row["readings"], float(row["mean"])) for row in numbers(sweep, "readings")] == [
        (file, run.manifest["val_bpc"]) for file, run in zip(files, sweep.runs, strict=True)
    ]
