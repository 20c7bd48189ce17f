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
    assert not list(folder.rglob("*.kept*"))


def test_a_dump_of_flash_gives_its_run(finished):
    Path("flash.bin").write_bytes(lzma.decompress((FIRST_RELEASE / "flash.bin.xz").read_bytes()))
    qapla("pull", "--from-flash", "flash.bin", "--out", "pulled")
    assert same_results(Path("pulled"), finished)


def test_overwrite_removes_what_that_release_wrote_and_no_more(finished):
    (finished / "text" / "novel.txt").write_text("mine")
    qapla("train", *INPUTS, "--seed", 2, "--out", finished, "--overwrite")
    qapla("train", *INPUTS, "--seed", 2, "--out", "fresh")
    listed = [
        {path.relative_to(top) for path in contents(top)} for top in (finished, Path("fresh"))
    ]
    assert listed[0] - listed[1] == {Path("text/novel.txt")}
    assert same_results(Path("fresh"), finished)


def test_its_files_are_known_by_content_and_not_by_name(finished):
    command = ("train", *INPUTS, "--seed", 2, "--out", finished, "--overwrite")
    (finished / "report.html").write_text("<p>mine")
    (finished / "samples.txt").write_text("the heron waits by the weir.\n")
    assert "report.html" in refusal(*command)
    (finished / "report.html").unlink()
    assert "kept as samples.txt.kept" in qapla(*command).err
    assert (finished / "samples.txt.kept").read_text() == "the heron waits by the weir.\n"


def test_its_manifest_is_held_to_the_recipe_beside_it(finished):
    (finished / "recipe.toml").write_text("width = 64")  # the headers still bear it out
    manifest = Run(finished).manifest
    manifest["recipe"]["heads"] = 1
    (finished / "manifest.json").write_text(json.dumps(manifest))
    assert "manifest.json is missing or damaged" in refusal("generate", finished)


def test_a_sweep_goes_on(workspace):
    folder = unpack("sweep", workspace / "sweep")
    toy_notebooks(workspace)
    (folder / "sweep.csv").write_text(table := (folder / "sweep.csv").read_text() + "my mean\n")
    rows = qapla(
        "sweep", *INPUTS, "--set", "heads=1,2", "--set", "width=8,16", "--out", folder, "--json"
    ).json["runs"]
    assert [row["status"] for row in rows] == ["skipped", "finished"] * 2
    assert [path.read_text() for path in folder.rglob("*.kept*")] == [table]


def test_an_exported_header_that_may_have_been_edited_is_kept(finished):
    header = shutil.copytree(finished / "headers", Path("mine")) / "qapla_model.h"
    header.write_text(edited := header.read_text().replace("#define", "#define MINE\n#define", 1))
    qapla("export", *INPUTS, "--out", "mine")
    assert Path("mine/qapla_model.h.kept").read_text() == edited
