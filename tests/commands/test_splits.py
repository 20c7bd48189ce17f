"""A stream, several files and held-out files, through every command that takes text."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import qapla as api
from qapla.engine.memory import DEFAULT_PROFILE, PROFILES
from qapla.model.batches import batches
from qapla.runs import Run
from qapla.tasks.text.baselines import standing
from qapla.tasks.text.engine import HostEngine
from support.commands import contents, qapla, refusal, spawn, wait_until
from support.xtensa import needs_xtensa

PLAY = "".join(f"{'AB'[n % 2]}:\n\tŋa  {n}.\n\n" for n in range(101))
STREAM = ("--corpus", "play.txt", "--split", "stream", "--shares", "90/10")


@pytest.fixture(autouse=True)
def texts(workspace):
    Path("play.txt").write_text(PLAY, encoding="utf-8")
    Path("more.txt").write_text(PLAY[:300].replace("ŋa", "aŋ"), encoding="utf-8")
    Path("held.txt").write_text("ŋa 7.\nŋa 777.\n", encoding="utf-8")


@pytest.fixture
def stream(tiny):
    qapla("train", "--recipe", tiny, *STREAM, "--out", "stream")
    return Run("stream")


def test_a_stream_with_no_test_text_trains_as_the_host_does(stream):
    corpus, manifest = stream.examples, stream.manifest
    assert (corpus.train, corpus.validation, corpus.test) == (PLAY[:1173], PLAY[1173:], "")
    assert (manifest["format"], manifest["split"], manifest["test_bpc"]) == (2, "stream", None)
    engine = HostEngine(stream.recipe, corpus)
    assert np.array_equal(stream.weights, engine.train().best_weights)
    assert stream.samples == engine.sample(len(stream.samples), seed=1701, weights=stream.weights)
    assert {len(sample) for sample in stream.samples} == {120} and "\n" in stream.samples[0]
    scored = qapla("score", "stream", "stream/text/validation.txt", "--json").json
    assert (scored["bits_per_char"], scored["characters"]) == (manifest["val_bpc"], 131)


@pytest.mark.parametrize("head", ["softmax", "blend"])
@pytest.mark.parametrize("split", ["lines", "stream"])
def test_with_no_test_text_the_baselines_are_met_on_validation(tiny, split, head):
    run = api.train(tiny, corpus="play.txt", split=split, shares="90/10", set={"head": head})
    scores = standing(run)
    assert scores.model.validation.mean == pytest.approx(run.manifest["val_bpc"], abs=1e-4)
    assert scores.model.test is None and scores.summary().startswith("On the validation text")


def test_a_streams_windows_are_stretches_of_it_whatever_the_recipes_order(stream):
    recipe, corpus = stream.recipe, stream.examples
    assert recipe.order == "lines"
    windows = next(batches(recipe.replace(batch=200), corpus)).targets
    assert all(corpus.alphabet.decode(window) in corpus.train for window in windows)
    by_windows = HostEngine(recipe.replace(order="windows"), corpus).train()
    assert np.array_equal(stream.weights, by_windows.best_weights)


@pytest.mark.parametrize("board", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])
def test_every_board_repeats_a_stream_and_generates_across_lines(board, stream):
    assert qapla("train", "--from", "stream", "--board", board, "--json").json["bits_match"]
    asked = ("generate", "stream", "--prompt", "A:\n\tŋa  ", "--count", 2, "--length", 300)
    samples = qapla(*asked, "--json").json["samples"]
    assert [(sample[:8], len(sample)) for sample in samples] == [("A:\n\tŋa  ", 308)] * 2
    assert qapla(*asked, "--board", board).out == "\n---\n".join(samples) + "\n"


def test_a_killed_stream_resumes_to_the_same_bits_and_only_as_a_stream(tiny, workspace):
    command = ("train", "--recipe", tiny, *STREAM, "--steps", 6000, "--out", "run")
    process = spawn(*command, "--checkpoint-every", 20)
    wait_until(lambda: len(list(workspace.glob("run/board/checkpoint*"))) > 1, process)
    process.kill()
    process.communicate()
    as_lines = ["lines" if word == "stream" else word for word in command]
    assert "--corpus" in refusal(*as_lines, "--resume")
    assert 0 < qapla(*command, "--resume", "--json").json["resumed_from_step"] < 6000
    run = Run("run")
    assert np.array_equal(run.weights, HostEngine(run.recipe, run.examples).train().best_weights)


def test_a_board_flashed_for_lines_takes_a_stream(trained):
    before = contents(trained.path)
    files = ("play.txt", "more.txt", "--test", "held.txt", "--split", "stream")
    outcome = qapla("upload", *files, "--board", trained.path, "--out", "new")
    run = Run("new")
    assert "of the test text is in the training" in outcome.err and contents(trained.path) == before
    assert run.examples.is_stream and run.examples.train.startswith(PLAY + "A:\n\taŋ")
    host = HostEngine(run.recipe, run.examples).train()
    assert np.array_equal(run.weights, host.best_weights)
    assert run.manifest["test_bpc"] == host.test_bpc


def test_lines_may_have_no_test_text_either(tiny):
    run = api.train(tiny, corpus=["play.txt", "more.txt"], validation="held.txt", shares=(100, 0))
    assert (run.manifest["corpus"], run.manifest["test_bpc"]) == ("play+more", None)
    assert run.examples.validation == "ŋa 777.\n" and "aŋ 3.\n" in run.examples.train
    assert len(run.samples) == 16 and "\n" not in "".join(run.samples)


@pytest.mark.parametrize(
    "option", [("--split", "stream"), ("--test", "held.txt"), ("--corpus", "play.txt")]
)
def test_a_text_that_is_split_already_takes_no_other_split(option, trained):
    for ready in ("klingon", trained.path):
        assert "split already" in refusal("train", "--corpus", ready, *option)


@pytest.fixture
def overlapping(tiny, klingon, monkeypatch):
    """Trains as a release did that left nothing out. Half of the test text is in training."""
    Path("text.txt").write_text(klingon.train, encoding="utf-8")
    Path("half.txt").write_text(
        klingon.test + klingon.train[-len(klingon.test) :], encoding="utf-8"
    )
    command = ("train", "--recipe", tiny, "--corpus", "text.txt", "--test", "half.txt")
    with monkeypatch.context() as patch:
        patch.setattr("qapla.tasks.text.load.without_overlap", lambda corpus: corpus)
        return command, Run(qapla(*command, "--json").json["folder"])


def test_a_stored_run_keeps_its_split_and_a_new_run_on_its_text_does_not(overlapping, tiny):
    command, old = overlapping
    assert qapla("train", "--from", old.path, "--json").json["bits_match"]
    new = Run(qapla(*command, "--json").json["folder"])
    assert len(new.examples.test) < 0.6 * len(old.examples.test)
    assert api.train(tiny, corpus=old.path).examples == new.examples
    assert api.train(tiny, corpus=new.path).examples == new.examples


@pytest.mark.parametrize("out", [(), ("--out", "results/text-tiny-virtual-seed1701")])
def test_a_stored_run_resumes_on_its_own_split(overlapping, out):
    command, old = overlapping
    (old.path / "weights.bin").unlink()
    again = qapla(*command, *out, "--resume", "--json").json
    assert (again["folder"], again["test_bpc"]) == (str(old.path), old.manifest["test_bpc"])
    other_seed = qapla(*command, "--resume", "--seed", 2, "--json").json
    assert other_seed["corpus_sha256"] != old.manifest["corpus_sha256"]


def test_score_says_how_much_of_its_file_was_in_training(trained):
    seen = "".join(trained.examples.train.splitlines(keepends=True)[::9])
    Path("mixed.txt").write_text(seen + trained.examples.test, encoding="utf-8")
    result = qapla("score", trained.path, "mixed.txt", "--json").json
    # A passage can reach a few characters into the next line.
    assert len(seen) <= result["in_training"] < len(seen) + 50
    share = result["in_training"] / result["characters"]
    assert (
        f"{share:.1%} of them are in the training" in qapla("score", trained.path, "mixed.txt").out
    )


def test_continue_keeps_what_a_blend_knew_of_the_earlier_text(klingon):
    Path("first.txt").write_text(klingon.train, encoding="utf-8")
    Path("more.txt").write_text(klingon.validation + klingon.test, encoding="utf-8")
    first = api.train("blend", corpus="first.txt", set={"symbols": 32})
    continued = api.upload("more.txt", first.path, keep_weights=True)
    assert set(first.examples.train.split("\n")) < set(continued.examples.train.split("\n"))
    assert continued.examples.test.startswith(first.examples.test)
    earlier_test = api.score(continued, first.path / "text" / "test.txt")
    assert earlier_test.bits_per_char < first.manifest["test_bpc"]


def test_continue_refuses_a_text_that_does_not_fit_and_changes_nothing(
    trained, copied, monkeypatch
):
    usual = PROFILES[DEFAULT_PROFILE]
    spare = usual.corpus_bytes - len(trained.examples.image())
    small = replace(usual, app_partition_bytes=usual.app_partition_bytes - spare + 100)
    monkeypatch.setitem(PROFILES, DEFAULT_PROFILE, small)
    Path("more.txt").write_text("".join(f"{'a' * n} b\n" for n in range(1, 40)))
    before = contents(copied)
    command = ("upload", "more.txt", "--board", trained.path, "--continue")
    assert "does not fit" in refusal(*command, "--out", copied, "--overwrite")
    assert contents(copied) == before


@pytest.mark.slow
def test_a_sweep_varies_the_split_and_joins_listed_files(tiny, workspace):
    Path("grid.toml").write_text(
        'corpus = [["play.txt", "more.txt"]]\nsplit = ["lines", "stream"]\ntest = "held.txt"\n'
    )
    qapla("sweep", "grid.toml", "--recipe", tiny, "--shares", "70/30", "--out", "s")
    rows = list(csv.DictReader(Path("s/sweep.csv").read_text(encoding="utf-8").splitlines()))
    assert [row["split"] for row in rows] == ["lines", "stream"]
    for row in rows:
        asked = {"split": row["split"], "shares": "70/30", "test": "held.txt"}
        alone = api.train(tiny, corpus=["play.txt", "more.txt"], **asked)
        assert row["weights_sha256"] == alone.manifest["weights_sha256"]


@pytest.mark.slow
def test_the_analysis_takes_a_stream_with_no_test_text(stream):
    report = (api.analyse(stream).path / "report.html").read_text(encoding="utf-8")
    assert "On the validation text the model is" in report and "FAIL" not in report
    assert np.array_equal(stream.curve("host")["loss"], stream.curve("board")["loss"])
