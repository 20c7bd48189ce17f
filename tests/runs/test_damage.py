"""A run's file that is cut short, edited or missing is refused by name, and --resume repairs."""

import json
import shutil
from pathlib import Path

import pytest

import qapla as api
from qapla.runs import Run
from support.commands import (
    contents,
    qapla,
    refusal,
    toy_notebooks,
    without_hashes,
    write_notebook,
)

READERS = {
    "weights.bin": lambda run: run.weights.tobytes(),
    "loss_board.csv": lambda run: run.curve()["loss"].tobytes(),
    "samples.txt": lambda run: run.samples,
    "stages.json": lambda run: [stage["val_bpc"] for stage in run.stages],
    "screen.bin": lambda run: len(run.screen),
    "text/test.txt": lambda run: run.examples,
}


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def edit(file):
    """One digit or letter, so that the file still parses."""
    data = bytearray(file.read_bytes())
    place = max(map(data.rfind, (b"2", b"4", b"b")))
    data[place] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "harm"),
    [(name, edit) for name in READERS]
    + [("weights.bin", cut), ("loss_board.csv", cut)]
    + [(name, Path.unlink) for name in ("weights.bin", "stages.json", "text/test.txt")],
)
def test_it_is_refused_and_then_repaired(name, harm, tiny, trained, copied):
    harm(copied / name)
    with pytest.raises(api.QaplaError, match=name.partition("/")[0]):
        READERS[name](Run(copied))
    if harm is cut:
        shutil.rmtree(copied / "board")
    assert "Repairing" in qapla("train", "--recipe", tiny, "--out", copied, "--resume").err
    for read in READERS.values():
        assert read(Run(copied)) == read(trained)


def test_line_ends_are_no_damage(trained, copied):
    for name in ("manifest.json", "loss_board.csv", "samples.txt", "stages.json", "text/test.txt"):
        (copied / name).write_bytes((copied / name).read_bytes().replace(b"\n", b"\r\n"))
    for read in READERS.values():
        assert read(Run(copied)) == read(trained)


def test_a_repair_that_fails_costs_nothing(tiny, copied, monkeypatch):
    def no_board(*_):
        raise api.QaplaError("no board")

    cut(copied / "stages.json")
    before = contents(copied)
    monkeypatch.setattr("qapla.commands.train._ready_board", no_board)
    assert "no board" in refusal("train", "--recipe", tiny, "--out", copied, "--resume")
    assert contents(copied) == before


def test_pulling_again_repairs_a_run_that_training_could_not(trained):
    qapla("pull", "--board", trained.path, "--out", "pulled")
    without_hashes(Path("pulled"), continued=True)
    cut(Path("pulled/weights.bin"))
    qapla("pull", "--board", trained.path, "--out", "pulled")
    assert Run("pulled").weights.tobytes() == trained.weights.tobytes()


def test_a_sweep_repairs_a_run_that_it_would_have_skipped(tiny, trained, workspace):
    toy_notebooks(workspace)
    (row,) = qapla("sweep", "--recipe", tiny, "--out", "s", "--json").json["runs"]
    Path("s", row["run"], "weights.bin").unlink()
    qapla("sweep", "--recipe", tiny, "--out", "s")
    assert Run(Path("s", row["run"])).weights.tobytes() == trained.weights.tobytes()


def test_the_chain_makes_a_damaged_report_again(tiny, workspace):
    toy_notebooks(workspace)
    report = "import qapla\nqapla.Run(run).write_file('report.html', 'whole')"
    write_notebook(workspace, "17_compare", report, parameters="run = None")
    qapla("run", "--recipe", tiny, "--out", "r")
    cut(Path("r/report.html"))
    qapla("run", "--recipe", tiny, "--out", "r", "--resume")
    assert Path("r/report.html").read_text() == "whole"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"heads": 2', '"heads": 1'),
        ('"rotary_base": 100.0', '"rotary_base": 50'),
        ('"seed": 1701', '"seed": 2'),
        ('"val_bpc": ', '"val_bpc": -'),
        ('"finished"', '"diverged"'),
        ('"virtual"', '"esp32s3"'),
        ('"offset": 0', '"offset": 4'),
    ],
)
def test_an_edited_manifest_is_refused(old, new, tiny, copied):
    file = copied / "manifest.json"
    file.write_text(file.read_text().replace(old, new))
    command = ("train", "--recipe", tiny, "--out", copied)
    assert "edited" in refusal("generate", copied)
    assert "damaged" in refusal(*command, "--resume")
    assert "manifest.json.kept" in qapla(*command, "--overwrite").err


def test_a_manifest_may_be_labelled_and_laid_out_otherwise(copied):
    manifest = Run(copied).manifest | {"my note": "harmless", "corpus": "mine"}
    manifest["recipe"] |= {"name": "renamed", "rotary_base": 100}
    (copied / "manifest.json").write_text(json.dumps(manifest, sort_keys=True))
    assert Run(copied).recipe.name == "renamed"


def test_a_manifest_alone_repeats_its_run(trained, workspace):
    shutil.copy(trained.path / "manifest.json", workspace)
    outcome = qapla("train", "--from", "manifest.json", "--out", "again", "--json")
    assert outcome.json["bits_match"] and "not compared" in outcome.err


@pytest.mark.parametrize("harm", [cut, Path.unlink])
def test_a_checkpoint_outlives_the_file_that_marks_its_run(harm, tiny, trained, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("qapla.commands.train.save_run", interrupt)
        api.train(tiny, out="run")
    harm(Path("run/unfinished.json"))
    command = ("train", "--recipe", tiny, "--out", "run", "--resume")
    assert "damaged" in refusal(*command, "--seed", 2)
    assert "step 40" in qapla(*command).err
    assert Run("run").weights.tobytes() == trained.weights.tobytes()


@pytest.mark.parametrize(
    ("damage", "word"),
    [
        (lambda data: data[:50], "damaged"),
        (lambda data: b"[]", "damaged"),
        (lambda data: data.replace(b'"format": 1', b'"format": 99'), "Upgrade"),
    ],
)
def test_an_unreadable_manifest_is_refused(damage, word, copied):
    file = copied / "manifest.json"
    file.write_bytes(damage(file.read_bytes()))
    assert word in refusal("generate", copied)
