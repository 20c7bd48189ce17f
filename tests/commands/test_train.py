import csv
import hashlib
import json
import shutil
import sys

import numpy as np
import pytest

import qapla as api
from qapla.commands.grid import as_grid
from qapla.runs import Run
from qapla.runs.claim import locked
from qapla.tasks.text.engine import HostEngine
from support.commands import TINY_RECIPE, attempt, contents, qapla, refusal, spawn, without_hashes


def test_the_folder_keeps_the_contract(trained):
    manifest = json.loads((trained.path / "manifest.json").read_text())
    assert (manifest["format"], manifest["seed"], manifest["steps"]) == (1, 1701, 40)
    assert (manifest["recipe"]["name"], manifest["board"]["kind"]) == ("tiny", "virtual")
    assert manifest["instructions"] is None and manifest["resumed_from_step"] is None
    assert manifest["memory_bytes"] > 3 * 4 * manifest["parameters"]
    assert 2 < manifest["val_bpc"] < 5 and 2 < manifest["test_bpc"] < 5
    weights = (trained.path / "weights.bin").read_bytes()
    assert len(weights) == 4 * manifest["parameters"]
    assert hashlib.sha256(weights).hexdigest() == manifest["weights_sha256"]
    assert all(manifest[key] for key in ("corpus_sha256", "layout_sha256", "firmware_hash"))
    assert [path.name for path in trained.path.glob("loss_*")] == ["loss_board.csv"]
    assert len(list(trained.path.glob("headers/*.h"))) == 2
    assert trained.samples and all(trained.samples)
    assert [stage["step"] for stage in trained.stages if stage["val_bpc"]] == [10, 20, 30, 40]
    assert not (trained.path / "unfinished.json").exists()


def test_samples_are_kept_from_steps_that_were_not_evaluated(tiny):
    first = api.train(tiny, steps=64).stages[0]
    assert (first["step"], first["val_bpc"], len(first["samples"])) == (0, None, 1)


def test_the_files_hold_the_host_engines_bits(trained):
    host = HostEngine(trained.recipe, trained.examples).train()
    header, *rows = csv.reader((trained.path / "loss_board.csv").read_text().splitlines())
    assert header[:2] == ["step", "loss"]
    assert [int(row[0]) for row in rows] == list(range(1, 41))
    assert [float(row[1]) for row in rows] == host.losses.tolist()
    assert np.array_equal(trained.weights, host.best_weights)
    assert trained.manifest["test_bpc"] == host.test_bpc


def test_json_is_the_manifest_and_a_second_run_gets_a_folder_of_its_own(tiny, workspace):
    first, second = (qapla("train", "--recipe", tiny, "--seed", 3, "--json") for _ in range(2))
    folder = workspace / "results" / "tiny-virtual-seed3"
    assert first.json == {"folder": str(folder), **Run(folder).manifest}
    assert second.json["folder"] == f"{folder}-2"


def test_set_changes_the_recipe_alike_from_a_flag_a_dict_and_a_word(tiny):
    changes = ("--set", "heads=1", "--set", "biases=true")
    flags = qapla("train", "--recipe", tiny, *changes, "--json").json
    assert flags["recipe"]["name"] == "tiny biases=True heads=1"
    run = api.train(tiny, set={"heads": 1, "biases": True})
    assert (run.recipe.heads, run.manifest["weights_sha256"]) == (1, flags["weights_sha256"])
    assert api.export_headers(tiny, set="heads=1")["recipe"] == "tiny heads=1"


def test_overwrite_spares_a_folder_that_was_not_named(tiny):
    first = api.train(tiny)
    assert api.train(tiny, overwrite=True).path != first.path


def test_a_finished_run_is_replaced_only_when_asked(tiny, copied):
    (copied / "my notes.txt").write_text("mine")
    Run(copied).write_file("report.html", "of the old run")
    before = contents(copied)
    command = ("train", "--recipe", tiny, "--out", copied)
    assert "--overwrite" in refusal(*command)
    assert "seed 1701, not 2" in refusal(*command, "--resume", "--seed", 2)
    assert "steps" in refusal(*command, "--overwrite", "--steps", -1)
    assert "nothing to resume" in qapla(*command, "--resume").err
    assert contents(copied) == before

    qapla(*command, "--overwrite", "--seed", 2)
    assert Run(copied).manifest["seed"] == 2
    assert (copied / "my notes.txt").exists() and not (copied / "report.html").exists()


def test_a_workspace_is_not_made_a_runs_folder(tiny):
    qapla("init", ".")
    for command in ("train", "sweep"):
        assert "is a workspace" in refusal(command, "--recipe", tiny, "--out", ".", "--overwrite")


def test_a_folder_in_use_is_refused_or_passed_over(tiny, workspace):
    busy = workspace / "results" / "tiny-virtual-seed1701"
    with locked(busy):
        assert "Another run" in refusal("train", "--recipe", tiny, "--out", busy, "--overwrite")
        assert qapla("train", "--recipe", tiny, "--json").json["folder"] == f"{busy}-2"


def test_resume_starts_afresh_where_there_is_no_checkpoint(tiny, trained):
    result = qapla("train", "--recipe", tiny, "--out", "new {x}", "--resume", "--json").json
    assert result["weights_sha256"] == trained.manifest["weights_sha256"]
    assert result["resumed_from_step"] is None


def test_a_diverged_run_fails_and_keeps_what_it_had(workspace):
    (workspace / "wild.toml").write_text(TINY_RECIPE + "learning_rate = 1e30\n")
    command = ("train", "--recipe", "wild.toml", "--out", "wild")
    outcome = attempt(*command)
    assert (outcome.status, outcome.err.count("not finite")) == (1, 1)
    manifest = Run("wild").manifest
    assert manifest["state"] == "diverged"
    assert f"step {manifest['diverged_step']}" in outcome.err
    assert "would again" in refusal(*command, "--resume")


def test_a_run_on_own_text_works_after_a_move_without_that_text(tiny, own_text):
    qapla("train", "--recipe", tiny, "--corpus", own_text, "--out", "here")
    own_text.unlink()
    shutil.move("here", "there")
    assert qapla("generate", "there", "--prompt", "čaŋ", "--count", 1).out.startswith("čaŋ")
    again = qapla("train", "--from", "there", "--json").json
    assert again["bits_match"] is True and again["folder"].endswith("there-repeat")


def test_from_says_where_the_bits_differ(copied):
    run = without_hashes(copied)
    curve = run.curve()
    curve["loss"][6] = np.nextafter(np.float32(curve["loss"][6]), np.float32(9))
    run.write_curve("board", curve)
    outcome = attempt("train", "--from", copied)
    assert outcome.status == 1
    assert "The bits differ" in outcome.out and "at step 7" in outcome.out


def test_a_board_that_differs_from_the_host_fails_the_command(tiny, copied):
    run = Run(copied)
    curve = run.curve()
    curve["loss"][2] += 0.5
    run.write_curve("host", curve)
    outcome = attempt("train", "--recipe", tiny, "--out", copied, "--resume", "--json")
    assert (outcome.status, outcome.json["comparison"]["host"]["first_step"]) == (1, 3)


def test_from_is_not_mixed_with_other_settings_or_aimed_at_itself(copied):
    assert "--seed" in refusal("run", "--from", copied, "--seed", 0)
    assert "its own folder" in refusal("run", "--from", copied, "--out", copied, "--overwrite")


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["--recipe", "quik"], "quick"),
        (["--recipe", "misspelt.toml"], "width"),
        (["--recipe", "shapes.toml"], "heads"),
        (["--recipe", "classic", "--profile", "N4"], "N16R8"),
        (["--profile", "N1"], "N16R8"),
        (["--steps", "-5"], "steps"),
        (["--set", "widht=32"], "width"),
        (["--set", "width"], "width=64"),
        (["--set", "width=32,64"], "qapla sweep"),
        (["--set", "steps=3", "--steps", "4"], "Both"),
        (["--checkpoint-every", "0"], "--checkpoint-every"),
        (["--corpus", "missing.txt"], "missing.txt"),
        (["--corpus", "empty.txt"], "empty"),
        (["--corpus", "latin.txt", "--encoding", "utf-8"], "--encoding"),
        (["--set", "symbols=8", "--fold-rare"], "symbols"),
        (["--display", "lcd"], "sh1106"),
        (["--sda", "9"], "GPIO 9"),
        (["--out", "empty.txt"], "is a file"),
        (["--out", "empty.txt/run"], "--out"),
        (["--board", "virtul"], "--board virtual"),
        (["--from", "nowhere"], "not a run"),
    ],
)
def test_a_mistake_is_reported_before_anything_is_written(arguments, word, workspace):
    (workspace / "misspelt.toml").write_text("widht = 32")
    (workspace / "shapes.toml").write_text("heads = 3")
    (workspace / "empty.txt").write_text("")
    (workspace / "latin.txt").write_bytes("un café\n".encode("latin-1") * 200)
    before = set(workspace.rglob("*"))
    assert word in refusal("run", *arguments)  # `train` resolves its options in the same way
    assert set(workspace.rglob("*")) == before


def test_a_message_cannot_command_the_terminal():
    message = refusal("train", "--corpus", "\x1b[2Jgone.txt")
    assert "\x1b" not in message and "gone.txt" in message


def test_python_refuses_an_unknown_keyword():
    with pytest.raises(TypeError, match="stepz"):
        api.train(stepz=3)


def test_the_word_false_does_not_overwrite(tiny, copied):
    with pytest.raises(api.QaplaError, match="True or False"):
        api.train(tiny, out=copied, overwrite="false")


@pytest.mark.parametrize("option", ["--out", "--corpus", "--from"])
def test_an_empty_path_is_not_the_working_directory(option, workspace):
    outcome = attempt("train", option, "")
    assert outcome.status == 2 and "it is empty" in outcome.err
    assert not any(workspace.iterdir())


def test_the_manifests_name_for_the_default_text_is_accepted(tiny, trained):
    run = api.train(tiny, corpus=trained.manifest["corpus"], out=2024)
    assert (run.name, run.manifest["val_bpc"]) == ("2024", trained.manifest["val_bpc"])


def test_a_file_is_neither_a_port_nor_a_run(tiny):
    assert "is a file, not a serial port" in refusal("train", "--board", tiny)
    assert "it is a file" in refusal("generate", tiny)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere file names are always Unicode")
def test_a_name_that_the_locale_cannot_write_gives_no_traceback(tmp_path, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "r.toml").write_text(TINY_RECIPE.replace("tiny", "tiné"), encoding="utf-8")
    (tmp_path / "g.toml").write_text('corpus = "é.txt"', encoding="utf-8")
    out, err = spawn("train", "--recipe", "r.toml", cwd=tmp_path).communicate()
    assert "tin-virtual-seed1701" in out, err
    _, err = spawn("sweep", "g.toml", cwd=tmp_path).communicate()
    assert "PYTHONUTF8=1" in err and "Traceback" not in err


def test_numpys_numbers_serve_wherever_pythons_do(tiny):
    changes = {"warmup": np.float32(0.25), "biases": np.True_, "blocks": np.uint8(2)}
    run = api.train(
        tiny, steps=np.int64(4), seed=np.int64(3), set=changes, checkpoint_every=np.int32(2)
    )
    recipe = run.recipe
    assert (recipe.steps, recipe.seed, recipe.blocks) == (4, 3, 2)
    assert (recipe.warmup, recipe.biases) == (0.25, True)
    settings = {"count": np.int64(1), "seed": np.int64(5), "length": np.int64(9)}
    expected = api.generate(run, count=1, seed=5, length=9)
    assert api.generate(run, **settings) == expected
    assert api.generate(run, board="virtual", **settings) == expected
    grid = as_grid({"seed": np.arange(2), "width": [np.int64(8)]})
    assert json.dumps(grid) == '{"seed": [0, 1], "width": [8]}'
