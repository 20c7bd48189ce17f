import csv
from pathlib import Path

import pytest

from qapla.commands.grid import grid_of_flags, points_of, read_grid
from qapla.options import Options
from qapla.runs import Run
from support.commands import attempt, contents, qapla, refusal, write_notebook


def test_a_sweep_survives_failures_shares_stages_and_ends_with_a_comparison(tiny, trained):
    grid = ("--recipe", tiny, "--seeds", "1701,2", "--set", "heads=2,3")
    outcome = attempt("sweep", *grid, "--out", "s", "--json")
    assert outcome.status == 1 and outcome.json["failed"] == 2
    rows = list(csv.DictReader(Path("s/sweep.csv").read_text(encoding="utf-8").splitlines()))
    assert [(row["heads"], row["status"]) for row in rows] == [
        *[("2", "finished")] * 2,
        *[("3", "failed")] * 2,
    ]
    assert "3 heads" in rows[2]["error"] and "3 heads" in outcome.err
    assert rows[0]["weights_sha256"] == trained.manifest["weights_sha256"]
    assert float(rows[1]["val_bpc"]) == Run(Path("s", rows[1]["run"])).manifest["val_bpc"]
    assert sorted(path.name[:2] for path in Path("s/notebooks").iterdir()) == [
        "01",
        "15",
        "16",
        "16",
    ]
    assert "±" in Path("s/comparison.ipynb").read_text(encoding="utf-8")


def test_a_larger_grid_trains_only_what_is_new_and_a_crash_stops_one_run(tiny, workspace):
    train = "import qapla\nassert seed != 2, 'boom'\nqapla.train(recipe, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = out = seed = None")
    write_notebook(workspace, "19_side_by_side", "print(len(runs))", parameters="runs = []")
    (first,) = qapla("sweep", "--recipe", tiny, "--seed", 1, "--json").json["runs"]
    before = contents(workspace / "results" / "sweep" / first["run"])

    outcome = attempt("sweep", "--recipe", tiny, "--seeds", "1,2,3", "--jobs", 1)
    assert outcome.status == 1 and "boom" in outcome.err
    assert [line.split()[0] for line in outcome.out.splitlines()[:4]] == [
        "status",
        "skipped",
        "failed",
        "finished",
    ]
    assert contents(workspace / "results" / "sweep" / first["run"]) == before


def test_a_grid_file_names_files_beside_itself(own_text, workspace, monkeypatch):
    (workspace / "grid.toml").write_text(
        f'corpus = ["klingon", "{own_text.name}"]\nwidth = [32, 64]\nseed = 5', encoding="utf-8"
    )
    monkeypatch.chdir(workspace.parent)
    points = points_of(read_grid(workspace / "grid.toml"), Options())
    assert [(p.request.examples.name, p.request.recipe.name) for p in points] == [
        (text, recipe)
        for text in ("klingon", own_text.stem)
        for recipe in ("quick", "quick width=64")
    ]


def test_flags_are_repeated_or_listed():
    fields = ["norm=rms,layer", "biases=true", "learning_rate=1e-2, .5,", "width=[32, 64]"]
    assert grid_of_flags(["seed=1,2", "seed=3", *fields], recipe=["quick,best"], corpus=None) == {
        "recipe": ["quick", "best"],
        "seed": [1, 2, 3],
        "norm": ["rms", "layer"],
        "biases": [True],
        "learning_rate": [0.01, 0.5],
        "width": [32, 64],
    }


@pytest.mark.parametrize(
    ("arguments", "keyword"),
    [
        (["--set", "widht=8"], "'width'"),
        (["--set", "width"], "width=32,64"),
        (["--jobs", "0"], "jobs"),
        (["missing.toml"], "missing.toml"),
        (["--set", "board=xtensa"], "pass --board"),
        (["--set", "base=best"], "`recipe`"),
        (["--seeds", "1-3"], "No run of this sweep can start"),
        (["--profile", "N99"], "N16R8"),
    ],
)
def test_a_mistake_in_the_grid_is_refused_before_any_run(arguments, keyword, workspace):
    assert keyword in refusal("sweep", *arguments)
    assert not (workspace / "results").exists()


def test_the_table_holds_no_formula_and_outlasts_a_mistyped_sweep(tiny, workspace):
    train = "import qapla\nqapla.train(recipe, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = out = None")
    write_notebook(workspace, "19_side_by_side", "pass", parameters="runs = []")
    command = ("sweep", "--recipe", tiny, "--out", "s", "--corpus")
    assert attempt(*command, "klingon,=1+1\x1b").status == 1
    _, row = csv.DictReader(Path("s/sweep.csv").read_text(encoding="utf-8").splitlines())
    assert row["corpus"] == r"'=1+1\x1b"

    before = contents(workspace / "s")
    assert "no file" in refusal(*command, "klignon")
    assert contents(workspace / "s") == before


def test_a_grid_file_keeps_the_names_in_it_as_written(workspace):
    name = "it’s  cafe\u0301.txt"
    (workspace / "grid.toml").write_text(f'corpus = "{name}"', encoding="utf-8")
    assert read_grid(workspace / "grid.toml") == {"corpus": [str(workspace / name)]}
