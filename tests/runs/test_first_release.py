"""What users stored with the first release opens, resumes to its bits, and can be replaced."""

import hashlib
import json
import lzma
import shutil
from pathlib import Path

import pytest

from qapla.runs import Run
from support.commands import FIRST_RELEASE, contents, qapla, refusal, toy_notebooks, unpack

INPUTS = ("--recipe", FIRST_RELEASE / "recipe.toml", "--corpus", FIRST_RELEASE / "river.txt")
# Of what that release wrote when its run of 3,000 steps was not interrupted
UNDISTURBED = {
    "weights.bin": "1241c2ea26318b2c",
    "loss_board.csv": "b7255762d7782f2d",
    "samples.txt": "c5be8cb80fbb09a5",
}


@pytest.fixture
def finished(workspace):
    return unpack("finished", workspace / "finished")


def same_results(folder, other):
    return all((folder / name).read_bytes() == (other / name).read_bytes() for name in UNDISTURBED)


def test_a_finished_run_opens_unchanged_and_its_recipe_file_repeats_it(finished):
    before, run = contents(finished), Run(finished)
    scored = qapla("score", finished, finished / "text" / "test.txt", "--json").json
    assert scored["bits_per_char"] == run.manifest["test_bpc"]
    command = ("generate", finished, "--temperature", 1, "--seed", 1701, "--count", 16)
    assert qapla(*command).out == qapla(*command, "--board", "virtual").out
    assert qapla(*command).out == (finished / "samples.txt").read_text(encoding="utf-8")
    assert "nothing to resume" in qapla("train", *INPUTS, "--out", finished, "--resume").err
    qapla("train", *INPUTS, "--out", "again")
    assert same_results(Path("again"), finished) and contents(finished) == before


@pytest.mark.parametrize("inputs", ["as first given", "from the folder"])
def test_an_interrupted_run_resumes_to_the_same_bits(inputs, workspace):
    folder = unpack("interrupted", workspace / "run")
    given = (*INPUTS, "--steps", 3000)
    if inputs == "from the folder":
        given = ("--recipe", folder / "recipe.toml", "--corpus", folder)
    result = qapla("train", *given, "--out", folder, "--resume", "--json").json
    assert 1000 < result["resumed_from_step"] < 3000
    for name, digest in UNDISTURBED.items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest().startswith(digest), name


def test_a_dump_of_flash_gives_its_run(finished):
    Path("flash.bin").write_bytes(lzma.decompress((FIRST_RELEASE / "flash.bin.xz").read_bytes()))
    qapla("pull", "--from-flash", "flash.bin", "--out", "pulled")
    assert same_results(Path("pulled"), finished)


def test_overwrite_deletes_nothing_but_the_flash_since_there_is_no_record(finished):
    (finished / "notebooks").mkdir()
    mine = [finished / "text" / "novel.txt", finished / "notebooks" / "99_mine.ipynb"]
    for path in (*mine, finished / "samples.txt", finished / "notebooks" / "16_train.ipynb"):
        path.write_text("mine")
    before = contents(finished)
    qapla("train", *INPUTS, "--seed", 2, "--out", finished, "--overwrite")
    for path, data in before.items():
        stays = path in mine or path.parent.name == "text"  # the new run has the same text
        if path.parent.name != "board":
            assert Path(path if stays else f"{path}.kept").read_bytes() == data
    qapla("train", *INPUTS, "--seed", 2, "--out", "fresh")
    assert same_results(Path("fresh"), finished)


def test_its_manifest_must_agree_with_the_recipe_or_the_headers(finished):
    (finished / "recipe.toml").write_text("width = 64")  # the headers still agree
    manifest = Run(finished).manifest
    manifest["recipe"]["heads"] = 1
    (finished / "manifest.json").write_text(json.dumps(manifest))
    assert "manifest.json" in refusal("generate", finished)


def test_a_sweep_resumes(workspace):
    folder = unpack("sweep", workspace / "sweep")
    toy_notebooks(workspace)
    (folder / "sweep.csv").write_text(table := (folder / "sweep.csv").read_text() + "my mean\n")
    rows = qapla(
        "sweep", *INPUTS, "--set", "heads=1,2", "--set", "width=8,16", "--out", folder, "--json"
    ).json["runs"]
    assert [row["status"] for row in rows] == ["skipped", "finished"] * 2
    assert (folder / "sweep.csv.kept").read_text() == table


def test_headers_exported_without_a_record_are_not_replaced(finished):
    before = contents(shutil.copytree(finished / "headers", Path("mine")))
    assert "qapla_model.h" in refusal("export", *INPUTS, "--out", "mine")
    assert contents(Path("mine")) == before
