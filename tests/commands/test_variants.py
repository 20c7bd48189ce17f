"""A sweep with one's own optimisers and layers."""

import csv
import itertools
import re
import statistics
from pathlib import Path

import pytest

import qapla
from qapla import QaplaError
from qapla.analysis.groups import group_runs
from support.commands import toy_notebooks
from support.own_layers import Signum, Step, Swish


@pytest.fixture(autouse=True)
def _quick_notebooks(workspace, monkeypatch):
    toy_notebooks(workspace)
    monkeypatch.setattr("qapla.chain.stages.run_notebook", lambda *_: None)  # the comparison


def table(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines(keepends=True)))


def statuses(sweep):
    return [row["status"] for row in sweep.rows]


def test_the_manuals_variants_are_drawn_beside_the_preset():
    manual = (Path(__file__).parents[2] / "docs/experiments.md").read_text("utf-8")
    example = re.search(r"(?s)## Comparing your own ideas.+?```python\n(.+?)```", manual)[1]
    exec(example.replace("[1, 2, 3]", '[1, 2], "steps": 5'), scope := {})
    sweep, labels = scope["sweep"], ["quick", "signum", "binary"]
    rows = table(sweep.path / "sweep.csv")
    assert [(r["variant"], r["board"], r["surrogate"], r["status"]) for r in rows[::2]] == [
        ("quick", "virtual", "", "finished"),
        ("signum", "numpy", "", "finished"),
        ("binary", "numpy", "activation", "finished"),
    ]
    figures = sweep.path / "figures"
    assert {path.stem for path in figures.iterdir()} == {"loss_by_variant", "loss_by_step"}
    scores = [run.manifest["val_bpc"] for run in sweep.runs]
    drawn = table(figures / "loss_by_variant.csv")
    assert [(row["variant"], row["seeds"]) for row in drawn] == [(label, "2") for label in labels]
    assert float(drawn[1]["mean"]) == pytest.approx(statistics.fmean(scores[2:4]), 1e-12)
    assert [*table(figures / "loss_by_step.csv")[0]][:3] == ["variant", "step", "seeds"]
    (groups,) = group_runs(sweep.runs)
    assert {g.key["model"].split(",")[0]: len(g.finished) for g in groups} == dict.fromkeys(
        ["quick steps=5", *labels[1:]], 2
    )
    assert qapla.generate(sweep.runs[-1], count=1)  # which needs its layer


def test_each_seed_starts_afresh_and_only_unedited_runs_are_skipped(tiny, monkeypatch):
    monkeypatch.setattr("qapla.commands.sweep.write_figures", lambda *_: None)  # which is slow

    def sweep(**variant):
        grid = {"recipe": tiny, "steps": 4, "seed": [1, 2]}
        return qapla.sweep(grid, variants={"mine": variant})

    first = sweep(optimiser=(mine := Signum(0.9)))
    alone = qapla.train_numpy(tiny, optimiser=Signum(0.9), steps=4, seed=2)
    assert first.rows[3]["weights_sha256"] == alone.manifest["weights_sha256"]
    assert statuses(sweep(optimiser=mine)) == ["skipped"] * 4
    for edited in ({"optimiser": Signum(0.5)}, {"optimiser": mine, "learning_rate": 0.001}):
        assert statuses(sweep(**edited)) == [*["skipped"] * 2, *["finished"] * 2]

    (first.path / first.rows[2]["run"] / "weights.bin").unlink()
    assert statuses(sweep(optimiser=mine))[2:] == ["finished", "skipped"]

    def reading(weights, gradients, step, rate):
        weights["head"] *= float(Path("factor").read_text())

    for factor in ("0.5", "0.9"):
        Path("factor").write_text(factor)
        assert statuses(again := sweep(optimiser=reading))[2:] == ["finished"] * 2
    assert [len(group.finished) for group in group_runs(again.runs)[0]] == [2, 2]


def test_a_failing_variant_is_reported_and_the_rest_go_on(tiny):
    def mistaken(weights, gradients, step, rate):
        weights["haed"] += 1

    def counting(weights, gradients, step, rate, steps=itertools.count(1)):  # noqa: B008
        weights["head"] /= next(steps)

    undeclared = Step()
    undeclared.surrogate = False
    variants = {
        "crash": {"optimiser": mistaken},
        "wrong": {"layers": {"activation": undeclared}},
        "class": {"optimiser": Signum},
        "heads": {"heads": 3},
        "counting": {"optimiser": counting},
        "tiny recipe.toml": {"layers": {"activation": Swish()}, "optimiser": "adamw"},
    }
    sweep = qapla.sweep({"recipe": tiny, "steps": 2, "seed": [1, 2]}, variants=variants)
    errors = {row["variant"]: row["error"] for row in sweep.failures}
    causes = ["KeyError in mistaken", "surrogate = True", "Pass Signum()", "3 heads", "put back"]
    assert all(cause in error for cause, error in zip(causes, errors.values(), strict=True))
    drawn = table(sweep.path / "figures" / "loss_by_variant.csv")
    assert [(row["variant"], row["seeds"]) for row in drawn] == [
        ("tiny recipe.toml (preset)", "2"),
        ("counting", "1"),
        ("tiny recipe.toml", "2"),
    ]


def test_a_variant_is_trained_at_each_point_unless_it_sets_that_key(tiny):
    variants = {"free": {"optimiser": Signum(0)}, "fixed": {"learning_rate": 0.5}}
    sweep = qapla.sweep(
        {"recipe": tiny, "steps": 2, "learning_rate": [0.1, 0.2]}, variants=variants
    )
    drawn = table(sweep.path / "figures" / "loss_by_learning_rate.csv")
    assert [(row["variant"], row["learning_rate"]) for row in drawn[2:]] == [
        ("free", "0.1"),
        ("free", "0.2"),
        ("fixed", "0.5"),
    ]
    assert [run.recipe.learning_rate for run in sweep.runs[2:]] == [0.1, 0.2, 0.5]


@pytest.mark.parametrize(
    ("grid", "variants", "pattern"),
    [
        ({}, {"mine": Signum(0)}, "dict of dicts"),
        ({}, {"mine": {"optimizer": Signum(0)}}, "'mine'.*Did you mean 'optimiser'"),
        ({}, {"mine": {"seed": 1}}, "cannot set `seed`"),
        ({}, {"x" * 65: {}}, "64 characters"),
        ({"optimiser": [Signum(0)]}, None, "variants="),
    ],
)
def test_a_mistake_is_refused_before_any_run(grid, variants, pattern):
    with pytest.raises(QaplaError, match=pattern):
        qapla.sweep(grid, variants=variants)
    assert not Path("results").exists()
