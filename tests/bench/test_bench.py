import json

import numpy as np
import pytest

from qapla.bench import benchmark, recorded
from qapla.bench.chip import project, project_sampling
from qapla.bench.host import time_engine
from qapla.bench.quality import SEEDS, summarise, train_seeds
from qapla.bench.recipes import MEASURED
from qapla.bench.standins import count_instructions
from qapla.bench.tables import benchmark_tables
from qapla.cli.app import main
from qapla.errors import QaplaError
from qapla.model.presets import CLASSIC, QUICK
from qapla.resources import checkout_dir
from support.xtensa import needs_xtensa

# Past these, a change has made the engine slower.
QUICK_INSTRUCTIONS, QUICK_BUSIER_CORE, CLASSIC_PER_MULTIPLY_ADD = 15.2e9, 7.8e9, 1.62
CLASSIC_PER_CHARACTER = 2.6e6
INT8_BUSIER_CORE, INT8_CLASSIC_PER_MULTIPLY_ADD = {"quick": 3.2e9, "best": 260e9}, 0.45
EACH_MEASURED = [(key, name) for key, recipes in MEASURED.items() for name in recipes]


@pytest.fixture(scope="module")
def quick_counts(klingon):
    return count_instructions(klingon.fit(QUICK), klingon, steps=10)


@needs_xtensa
def test_quicks_instructions(quick_counts):
    assert quick_counts["training"] + quick_counts["evaluation"] <= QUICK_INSTRUCTIONS
    assert quick_counts["busier_core"] <= QUICK_BUSIER_CORE
    # Ten steps scaled up, against the whole run as it was recorded. Training leaves more and more
    # of ReLU's outputs zero, so the early steps cost the most.
    for count in ("training", "evaluation", "busier_core"):
        whole = recorded()["xtensa"]["recipes"]["quick"][count]
        assert whole <= quick_counts[count] <= 1.06 * whole
    recorded_cost = recorded()["xtensa"]["recipes"]["quick"]["per_character"]
    assert quick_counts["per_character"] == pytest.approx(recorded_cost, rel=0.01)


@needs_xtensa
@pytest.mark.slow
def test_the_recorded_whole_run_is_that_of_this_code(klingon):
    counts = count_instructions(klingon.fit(QUICK), klingon, steps=QUICK.steps)
    for count in ("training", "evaluation", "busier_core"):
        whole = recorded()["xtensa"]["recipes"]["quick"][count]
        assert counts[count] == pytest.approx(whole, rel=0.001)


@needs_xtensa
@pytest.mark.parametrize(
    "name",
    ["quick", *(pytest.param(n, marks=pytest.mark.slow) for n in ("classic", "best", "sprint"))],
)
def test_the_instructions_with_8_bit_products(klingon, name):
    counts = count_instructions(klingon.fit(MEASURED["int8"][name]), klingon, steps=4)
    whole = recorded()["xtensa"]["int8"][name]
    for count in ("training", "busier_core", "per_character"):
        assert counts[count] == pytest.approx(whole[count], rel=0.01)
    assert counts["kernels"]["int8_pie"] < 0.16 < counts["kernels"]["int8_plain"]


def test_8_bit_products_cost_little_loss_and_save_much_work():
    quality, counts = recorded()["quality"], recorded()["xtensa"]["int8"]
    for name, in_floats in quality["recipes"].items():
        assert abs(quality["int8"][name]["val_bpc"] - in_floats["val_bpc"]) <= 0.015
    for name, most in INT8_BUSIER_CORE.items():
        assert counts[name]["busier_core"] <= most
    assert counts["classic"]["per_multiply_add"] <= INT8_CLASSIC_PER_MULTIPLY_ADD
    assert counts["sprint"]["busier_core"] <= counts["quick"]["busier_core"] / 2
    assert recorded()["memory"]["quick"]["int8_memory_bytes"] <= 246 * 1024


@needs_xtensa
def test_the_counts_repeat_exactly(quick_counts, klingon):
    assert count_instructions(klingon.fit(QUICK), klingon, steps=10) == quick_counts


@needs_xtensa
def test_the_profile_accounts_for_a_step(quick_counts):
    step = quick_counts["training"] / quick_counts["steps"]
    assert sum(quick_counts["layers"].values()) == pytest.approx(step, rel=0.02)


@needs_xtensa
@pytest.mark.slow
def test_classics_instructions(klingon):
    counts = count_instructions(klingon.fit(CLASSIC), klingon, steps=3)
    assert counts["per_character"] <= CLASSIC_PER_CHARACTER
    found = counts["per_multiply_add"]
    assert found <= CLASSIC_PER_MULTIPLY_ADD
    whole = recorded()["xtensa"]["recipes"]["classic"]["per_multiply_add"]
    assert found == pytest.approx(whole, rel=0.01)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        pytest.param(key, name, marks=[pytest.mark.slow] * ("best" in name or name == "classic"))
        for key, name in EACH_MEASURED
    ],
)
def test_the_recorded_quality_is_that_of_this_code(klingon, key, name):
    found = summarise(train_seeds(MEASURED[key][name], klingon, SEEDS[name]))
    assert found["val_bpc"] == recorded()["quality"][key][name]["val_bpc"]


@pytest.mark.parametrize(("key", "name"), EACH_MEASURED)
def test_the_recorded_projection_is_that_of_this_model(klingon, key, name):
    recipe, counts = klingon.fit(MEASURED[key][name]), recorded()["xtensa"][key][name]
    projected = project(recipe, klingon, counts)
    assert projected == counts["projected_seconds"]
    assert (projected["psram"][0] > 0) == (name not in ("quick", "blend"))
    rate = project_sampling(recipe, klingon, counts)
    assert rate == counts["projected_characters_per_second"] == sorted(rate)


def test_the_manual_shows_the_recorded_results():
    manual = (checkout_dir() / "docs/measurements.md").read_text("utf-8")
    assert [
        title for title, table in benchmark_tables(recorded()).items() if table not in manual
    ] == []


def test_the_command_measures_memory(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["bench", "--only", "memory", "--json"])
    memory = json.loads(capsys.readouterr().out)["memory"]
    assert memory == recorded()["memory"]
    assert all(r["memory_bytes"] == sum(r["regions"].values()) for r in memory.values())


def test_mistakes_are_named():
    with pytest.raises(QaplaError, match="sped"):
        benchmark(["sped"])
    with pytest.raises(QaplaError, match="stand-in"):
        benchmark(board="virtual")


@pytest.mark.slow
@pytest.mark.parametrize("preset", [CLASSIC, QUICK], ids=lambda recipe: recipe.name)
def test_pytorch_does_the_same_work(preset, klingon):
    peer = pytest.importorskip("qapla.bench.peer", reason="needs the `bench` extra")
    recipe = klingon.fit(preset.replace(steps=20))
    _, losses = time_engine(recipe, klingon, threads=1)
    np.testing.assert_allclose(peer.time_training(recipe, klingon, 1)[1], losses, atol=1e-4)


def test_the_readme_repeats_the_reference_runs_samples():
    readme = (checkout_dir() / "README.md").read_text("utf-8")
    samples = readme.partition("```text\n")[2].partition("```")[0]
    reference = (checkout_dir() / "results/reference/samples.txt").read_text("utf-8")
    assert samples and reference.startswith(samples)
