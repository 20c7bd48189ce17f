import copy
import json

import numpy as np
import pytest

from qapla.bench import benchmark, recorded
from qapla.bench.bars import (
    CLASSIC_PER_MULTIPLY_ADD,
    QUICK_BUSIER_CORE,
    QUICK_INSTRUCTIONS,
    check_bars,
)
from qapla.bench.chip import ask_board
from qapla.bench.emulated import count_instructions
from qapla.bench.host import time_engine
from qapla.bench.projection import project
from qapla.bench.quality import SEEDS, summarise, train_seeds
from qapla.bench.standins import trained_board
from qapla.bench.tables import render
from qapla.cli import main
from qapla.errors import QaplaError
from qapla.model.presets import CLASSIC, PRESETS, QUICK
from qapla.resources import checkout_dir
from support.xtensa import needs_xtensa


@pytest.fixture(scope="module")
def quick_counts(klingon):
    return count_instructions(QUICK.for_corpus(klingon), klingon, steps=10)


@needs_xtensa
def test_quicks_instructions(quick_counts):
    assert quick_counts["training"] + quick_counts["evaluation"] <= QUICK_INSTRUCTIONS
    assert quick_counts["busier_core"] <= QUICK_BUSIER_CORE
    # Ten steps scaled up, against the whole run as it was recorded.
    for count in ("training", "evaluation", "busier_core"):
        whole = recorded()["xtensa"]["recipes"]["quick"][count]
        assert quick_counts[count] == pytest.approx(whole, rel=0.01)


@needs_xtensa
def test_the_counts_repeat_exactly(quick_counts, klingon):
    assert count_instructions(QUICK.for_corpus(klingon), klingon, steps=10) == quick_counts


@needs_xtensa
def test_the_profile_accounts_for_a_step(quick_counts):
    step = quick_counts["training"] / quick_counts["steps"]
    assert sum(quick_counts["layers"].values()) == pytest.approx(step, rel=0.02)


@needs_xtensa
def test_classics_instructions(klingon):
    found = count_instructions(CLASSIC.for_corpus(klingon), klingon, steps=1)["per_multiply_add"]
    assert found <= CLASSIC_PER_MULTIPLY_ADD
    whole = recorded()["xtensa"]["recipes"]["classic"]["per_multiply_add"]
    assert found == pytest.approx(whole, rel=0.01)


@pytest.mark.parametrize(
    "name", ["quick", *(pytest.param(name, marks=pytest.mark.slow) for name in ("classic", "best"))]
)
def test_the_recorded_quality_is_that_of_this_code(klingon, name):
    found = summarise(train_seeds(PRESETS[name], klingon, SEEDS[name]))
    assert found["val_bpc"] == recorded()["quality"]["recipes"][name]["val_bpc"]


@pytest.mark.parametrize("name", PRESETS)
def test_the_recorded_projection_is_that_of_this_model(klingon, name):
    counts = recorded()["xtensa"]["recipes"][name]
    projected = project(PRESETS[name].for_corpus(klingon), klingon, counts)
    assert projected == counts["projected_seconds"]
    assert (projected["psram"][0] > 0) == (name != "quick")


def test_the_manual_shows_the_recorded_results():
    manual = (checkout_dir() / "docs/measurements.md").read_text("utf-8")
    assert [title for title, table in render(recorded()).items() if table not in manual] == []


def test_a_missed_bar_is_shown():
    results = copy.deepcopy(recorded())
    results["quality"]["recipes"]["best"]["test_bpc"] = 2.341
    assert "best: test" in [bar.figure for bar in check_bars(results) if not bar.met]
    assert "| NO " in render(results)["Against the bars"]


def test_the_command_measures_memory(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["bench", "--only", "memory", "--json"])
    memory = json.loads(capsys.readouterr().out)["memory"]
    assert memory == recorded()["memory"]
    assert all(r["memory_bytes"] == sum(r["regions"].values()) for r in memory.values())


def test_a_boards_own_figures_are_named_for_it(small_recipe, small_corpus):
    with trained_board("virtual", small_recipe, small_corpus) as board:
        tables = render({"board": ask_board(board)})
    assert all("virtual" in title for title in tables)
    assert "cycles a multiply-add" in "".join(tables.values())


def test_mistakes_are_named():
    with pytest.raises(QaplaError, match="no part 'sped'"):
        benchmark(["sped"])
    with pytest.raises(QaplaError, match="real board"):
        benchmark(board="virtual")


@pytest.mark.slow
@pytest.mark.parametrize("preset", [CLASSIC, QUICK], ids=lambda recipe: recipe.name)
def test_pytorch_does_the_same_work(preset, klingon):
    peer = pytest.importorskip("qapla.bench.peer", reason="needs the `bench` extra")
    recipe = preset.replace(steps=20).for_corpus(klingon)
    _, losses = time_engine(recipe, klingon, threads=1)
    np.testing.assert_allclose(peer.time_training(recipe, klingon, 1)[1], losses, atol=1e-4)


def test_the_readme_repeats_the_recorded_figures_and_the_reference_runs_samples():
    readme = (checkout_dir() / "README.md").read_text("utf-8")
    for name, found in recorded()["quality"]["recipes"].items():
        counts = recorded()["xtensa"]["recipes"][name]
        billions = (counts["training"] + counts["evaluation"]) / 1e9
        count = f"{billions:.1f}" if billions < 100 else f"{billions:,.0f}"
        assert f"| {found['val_bpc']:.3f}, {found['test_bpc']:.3f} | {count}e9 |" in readme
    samples = readme.partition("```text\n")[2].partition("```")[0]
    reference = (checkout_dir() / "results/reference/samples.txt").read_text("utf-8")
    assert samples and reference.startswith(samples)
