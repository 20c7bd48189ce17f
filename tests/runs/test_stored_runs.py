"""The committed runs: results/reference, and a folder of each format that must stay readable."""

import re
from pathlib import Path

import numpy as np
import pytest

from qapla.runs import Run
from qapla.runs.curves import curve_from_csv, curve_to_csv
from qapla.tasks import load_recipe
from support.commands import qapla

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "results" / "reference"
FORMAT_1 = ROOT / "tests" / "fixtures" / "run-folder-1"


def test_the_reference_is_the_default_run_and_repeats_to_the_bit(klingon):
    reference = Run(REFERENCE)
    assert reference.recipe == klingon.fit(load_recipe()), "run `make notebooks`"
    result = qapla("train", "--from", REFERENCE, "--json").json
    assert result["bits_match"] is True
    for name in ("loss_board.csv", "samples.txt"):
        assert Path(result["folder"], name).read_text() == (REFERENCE / name).read_text()


def test_the_manuals_way_of_reading_weights_works(monkeypatch):
    manual = (ROOT / "docs" / "run-folder.md").read_text(encoding="utf-8")
    monkeypatch.chdir(ROOT)
    names = {}
    exec(re.search(r"(?s)```python\n(.*?)```", manual)[1], names)
    flat = np.concatenate([tensor.ravel() for tensor in names["tensors"].values()])
    assert np.array_equal(flat, Run(REFERENCE).weights)


def test_format_1_is_read():
    run = Run(FORMAT_1)
    assert (run.manifest["format"], run.board_kind, run.recipe.width) == (1, "virtual", 8)
    assert load_recipe(FORMAT_1 / "recipe.toml") == run.recipe
    assert run.curve()["step"].tolist() == list(range(1, 91))
    assert [stage["step"] for stage in run.stages if stage["val_bpc"]] == [30, 60, 90]
    assert run.samples and run.stages[0]["samples"] and len(run.screen) == 1024
    assert qapla("generate", FORMAT_1, "--prompt", "čŋ").out.startswith("čŋ")
    scored = qapla("score", FORMAT_1, FORMAT_1 / "text" / "test.txt", "--json").json
    # An engine may round otherwise than the one that wrote the folder, but not read it otherwise.
    assert scored["bits_per_char"] == pytest.approx(run.manifest["test_bpc"], abs=1e-5)


def test_a_curve_restores_every_float():
    bits = np.random.default_rng(0).integers(0, 0x7F800000, 2000, dtype=np.uint32)
    curve = {
        "step": np.arange(1, 2001),
        "loss": bits.view(np.float32),
        "more": [np.nan, 0.1] * 1000,
    }
    restored = curve_from_csv(curve_to_csv(curve))
    assert list(restored) == list(curve)
    for name, column in curve.items():
        assert np.array_equal(restored[name], column, equal_nan=True)
