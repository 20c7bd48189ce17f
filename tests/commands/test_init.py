"""`--init`: a run that starts from given weights."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

import qapla as api
from qapla.analysis.comparison import compare_closely, compare_exactly, replay_host, replay_numpy
from qapla.analysis.groups import group_runs
from qapla.analysis.report import render_report
from qapla.board import read_stored_run
from qapla.commands.attach import diagnose
from qapla.model.input.embedding import bigram_index
from qapla.model.layout import make_layout
from qapla.model.own_layers import own_tensors
from qapla.resources import notebooks_dir
from qapla.runs import Run
from support.commands import contents, qapla, refusal, spawn, wait_until, without_hashes
from support.own_layers import Swish
from support.xtensa import needs_xtensa

FROZEN = {"learning_rate": 0, "muon_rate": 0}


@pytest.fixture(scope="module")
def tuned(tiny, trained, tmp_path_factory):
    return api.train(tiny, init=trained, seed=2, out=tmp_path_factory.mktemp("tuned"))


@pytest.fixture
def saved(trained):
    """Its tensors, and a function that writes changed ones with its alphabet."""

    def write(tensors, metadata=None):
        save_file(tensors, "given.safetensors", metadata or trained.examples.metadata())
        return "given.safetensors"

    return load_file(api.save(trained, "model.safetensors")), write


def tensors_of(run, weights):
    return make_layout(run.recipe).views(weights)


def test_the_board_starts_from_those_very_weights(tiny, trained):
    still = api.train(tiny, init=trained.path, steps=1, set=FROZEN)
    assert still.manifest["weights_sha256"] == trained.manifest["weights_sha256"]
    assert still.manifest["val_bpc"] == trained.manifest["val_bpc"]


def test_it_says_so_everywhere_and_a_run_from_scratch_does_not(trained, tuned):
    init = {"source": "tiny été", "weights_sha256": trained.manifest["weights_sha256"]}
    assert (tuned.manifest["init"], tuned.manifest["format"]) == (init, 6)
    assert tuned.manifest["continued"] and "init" not in trained.manifest
    assert "not from scratch, but from the weights of tiny été" in render_report(tuned)
    assert "from scratch" not in render_report(trained)
    assert not (trained.path / "init.safetensors").exists()


def test_the_host_and_numpy_replay_it(tuned):
    host = replay_host(tuned)
    assert compare_exactly(tuned.curve(), host.curve).passed
    assert np.array_equal(host.best_weights, tuned.weights)
    verdict = compare_closely(tuned.curve(), replay_numpy(tuned).curve)
    assert verdict.passed and not verdict.drifted
    assert "no tensor differs" in diagnose(tuned)


@pytest.mark.parametrize("board", ["virtual", pytest.param("xtensa", marks=needs_xtensa)])
@pytest.mark.parametrize("products", ["float32", "int8"])
def test_from_repeats_it_once_its_source_is_gone(tiny, copied, board, products):
    changes = {"products": products, "average": 0.9}
    first = api.train(tiny, init=copied, steps=6, set=changes)
    shutil.rmtree(copied)
    result = qapla("train", "--from", first.path, "--board", board, "--json").json
    assert result["bits_match"] and result["init"] == first.manifest["init"]
    assert compare_exactly(first.curve(), replay_host(first).curve).passed
    message = refusal("train", "--from", first.path, "--init", first.path)
    assert f"{first.path / 'init.safetensors'} as --init" in message


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metadata", [None, {"format": "pt", "recipe": "soup"}])
def test_a_file_gives_the_bits_that_its_run_does(tiny, tuned, saved, dtype, metadata):
    tensors, write = saved
    file = write({name: values.astype(dtype) for name, values in tensors.items()}, metadata)
    outcome = qapla("train", "--recipe", tiny, "--init", file, "--seed", 2, "--json")
    assert outcome.json["weights_sha256"] == tuned.manifest["weights_sha256"]
    assert ("names no alphabet" in outcome.err) == bool(metadata)


@pytest.mark.parametrize("changes", [{}, {"tied_head": True}, {"head": "blend"}], ids=str)
def test_new_characters_get_new_rows_and_the_others_keep_theirs(tiny, own_text, changes):
    first = api.train(tiny, set=changes)
    # Its own recipe file names the smaller `symbols`.
    grown = api.train(first.path / "recipe.toml", init=first, corpus=own_text)
    known, now = first.examples.alphabet.characters, grown.examples.alphabet.characters
    assert now[: len(known)] == known and {"č", "ŋ"} <= set(now[len(known) :])
    assert grown.recipe.symbols > first.recipe.symbols
    before, after = tensors_of(first, first.weights), tensors_of(grown, grown.init.weights)
    for name in before.keys() - {"bigram"}:
        rows = len(known) if name in ("embedding", "head") else None
        assert np.array_equal(before[name][:rows], after[name][:rows]), name
    assert len(np.unique(after["embedding"], axis=0)) == grown.recipe.symbols
    assert api.repeat(grown, chain=False).bits_match
    other_seed = api.train(grown.recipe, init=first, corpus=own_text, seed=5, steps=1)
    assert other_seed.manifest["init"] == grown.manifest["init"]


def test_growing_moves_each_pairs_row_of_the_bigram_table(tiny):
    first = api.train(tiny, steps=200, set={"bigram_rows": 8192})
    grown = api.train(first.recipe.replace(symbols=40), init=first, steps=1)
    symbols = first.examples.alphabet.encode(first.examples.train)
    old, new = (bigram_index(symbols, run.recipe.symbols, 8192)[1:] for run in (first, grown))
    before = tensors_of(first, first.weights)["bigram"][old]
    after = tensors_of(grown, grown.init.weights)["bigram"][new]
    # Few pairs share a row in so large a table.
    assert (old != new).mean() > 0.9 and before.any(axis=1).mean() > 0.9
    assert np.isclose(before, after, rtol=1e-6, atol=1e-9).all(axis=1).mean() > 0.9


def test_a_table_of_any_length_is_padded(tiny, trained, saved):
    tensors, write = saved
    file = write(
        tensors | {name: np.tile(tensors[name], (2, 1))[:33] for name in ("embedding", "head")}
    )
    run = api.train(tiny, init=file, steps=1)
    assert np.array_equal(tensors_of(run, run.init.weights)["head"][:32], tensors["head"])
    assert run.recipe.symbols == 36


def test_a_rare_character_that_the_model_knows_is_not_folded(tiny, trained, klingon):
    lines = [line for line in klingon.test.splitlines(keepends=True) if "Q" not in line]
    Path("rare.txt").write_text("".join(lines) + "Qapla' ж\n", encoding="utf-8")
    corpus = api.train(tiny, init=trained, corpus="rare.txt", fold_rare=True, steps=1).examples
    assert "Qapla' \N{REPLACEMENT CHARACTER}\n" in corpus.train + corpus.validation + corpus.test


def test_numpy_starts_from_them_and_own_layers_from_their_first_values(tiny, trained, tuned):
    run = api.train_numpy(tiny, init=trained, seed=2)
    assert run.manifest["init"] == tuned.manifest["init"] and run.manifest["format"] == 6
    assert np.allclose(run.curve()["loss"][:20], tuned.curve()["loss"][:20], rtol=0, atol=1e-4)
    layers = {"activation": Swish()}
    own = api.train_numpy(tiny, init=trained, layers=layers, steps=2)
    first = tensors_of(own, Run(own.path).init.weights)
    assert np.array_equal(first["head"], tensors_of(trained, trained.weights)["head"])
    assert np.array_equal(
        first["block0.activation.beta"],
        own_tensors(own.recipe)["block0.activation.beta"].astype("f4"),
    )
    again = api.train_numpy(tiny, init=own, layers=layers, steps=2)
    assert again.init.sha256 == own.manifest["weights_sha256"]
    assert "train_numpy" in refusal("train", "--recipe", tiny, "--init", own.path)


def test_readings_of_other_columns_or_another_rate_are_announced(capsys):
    values = np.random.default_rng(0).normal(size=(40_000, 3))
    frame = pd.DataFrame(values, columns=["x", "y", "z"])
    first = api.train("vibration", readings=frame, rate=200, steps=2)
    for columns, rate, expected in (
        ("xyz", 200, []),
        ("zxy", 200, ["columns"]),
        ("xyz", 400, ["rate"]),
    ):
        capsys.readouterr()
        api.train("vibration", readings=frame[list(columns)], rate=rate, steps=2, init=first)
        assert re.findall(r"learned from the (\w+)", capsys.readouterr().err) == expected


def test_a_text_takes_the_models_apostrophe(tiny, trained, klingon):
    Path("curly.txt").write_text(klingon.validation.replace("'", "ʼ"), encoding="utf-8")
    run = api.train(tiny, init=trained, corpus="curly.txt", steps=1)
    assert run.examples.alphabet == trained.examples.alphabet and "'" in run.examples.train


def test_held_out_text_that_the_first_run_learned_is_left_out(tiny, trained, klingon):
    learned = "".join(klingon.train.splitlines(keepends=True)[:60])
    Path("new.txt").write_text(klingon.test)
    Path("held.txt").write_text(learned + klingon.validation)
    run = api.train(tiny, init=trained, corpus="new.txt", validation="held.txt", steps=1)
    assert not set(learned.split("\n")[:-1]) & set(run.examples.validation.split("\n"))
    assert any("training text of tiny été" in note for note in run.examples.notes)


WRONG = {
    "block0.w_up is [16, 8], not [16, 16]": lambda t: {"block0.w_up": t["block0.w_up"][:, :8]},
    "embedding is [32, 8], not [32, 16]": lambda t: {"embedding": t["embedding"][:, :8]},
    "embedding of given.safetensors has 20 rows": lambda t: {"embedding": t["embedding"][:20]},
    "embedding is [], not": lambda t: {"embedding": np.zeros((), np.float32)},
    "embedding is missing": lambda t: {"embedding": None},
    "head is [16, 32], not [32, 16]": lambda t: {"head": t["head"].T},
    "block0.wq is missing": lambda t: {"block0.wq": None},
    "'block7.wq' is not one of them": lambda t: {"block7.wq": t["block0.wq"]},
    "block0.wk in given.safetensors has a value": lambda t: {"block0.wk": t["block0.wk"] * np.nan},
    "bigram in given.safetensors has a value": lambda t: {"bigram": np.full((16, 16), 1e300)},
    "'head' in given.safetensors is of type I32": lambda t: {"head": t["head"].astype(np.int32)},
}


@pytest.mark.parametrize("expected", WRONG)
def test_a_wrong_tensor_is_refused_by_name(tiny, saved, expected):
    tensors, write = saved
    tensors |= WRONG[expected](tensors)
    file = write({name: it.copy() for name, it in tensors.items() if it is not None})
    assert expected in refusal("train", "--recipe", tiny, "--init", file)
    assert not Path("results").exists()


def test_other_mistakes_are_refused_with_advice_that_works(tiny, trained, saved):
    message = refusal("train", "--init", trained.path)
    assert "embedding is [32, 16], not [32, 32]" in message
    qapla(
        "train", "--init", trained.path, "--recipe", re.search("Pass (.*) as --recipe", message)[1]
    )
    assert "width=16" in refusal("train", "--init", "model.safetensors")
    assert "a model of text" in refusal("train", "--recipe", "soil", "--init", trained.path)
    Path("cut.safetensors").write_bytes(Path("model.safetensors").read_bytes()[:-9])
    for file, cause in {
        "cut.safetensors": "not a whole",
        tiny: "not a whole",
        "x": "no file",
    }.items():
        assert cause in refusal("train", "--recipe", tiny, "--init", file)
    tensors, write = saved
    for alphabet in ("\naab", "\na\0"):
        file = write(tensors, {"alphabet": alphabet})
        assert "`alphabet`" in refusal("train", "--recipe", tiny, "--init", file)
    with pytest.raises(api.QaplaError, match="one run"):
        api.train(tiny, init=[trained, trained])


def test_the_boards_flash_must_have_room_for_them_too():
    recipe = api.load_recipe("classic").replace(width=176, feed_forward=256, steps=1)
    first = api.train(recipe, profile="N8R8")
    with pytest.raises(api.QaplaError, match="With its starting weights"):
        api.train(recipe, profile="N8R8", init=first)


def test_a_continued_run_that_lacks_them_is_neither_repeated_nor_compared(copied):
    run = without_hashes(copied, continued=True)
    assert "earlier model" in refusal("train", "--from", copied)
    assert "not from scratch" in render_report(run) and run.init is None


def test_the_chain_passes_them_on_and_report_needs_no_derivation(tiny, trained, workspace):
    command = ("--recipe", tiny, "--init", trained.path, "--seed", 2, "--json")
    result = qapla("train", *command, "--report").json
    folder = Path(result["folder"])
    assert [each["passed"] for each in result["comparison"].values()] == [True, True]
    assert sorted(path.name[:2] for path in folder.glob("notebooks/*")) == ["17", "18"]
    assert "not from scratch" in (folder / "report.html").read_text("utf-8")

    source = notebooks_dir() / "src/16_train.py"
    (workspace / "notebooks/src").mkdir(parents=True)
    shutil.copy(source, workspace / "notebooks/src")
    # This model has learned a part of the Klingon's validation text, which must be left out.
    Path("mixed.txt").write_text(trained.examples.validation[:1500].rpartition("\n")[0])
    mixed = api.train(tiny, corpus="mixed.txt", steps=1)
    chained, direct = api.run(tiny, init=mixed), api.train(tiny, init=mixed)
    assert len(chained.examples.validation) < len(trained.examples.validation) - 900
    for key in ("init", "weights_sha256", "corpus_sha256"):
        assert chained.manifest[key] == direct.manifest[key]


def test_the_same_shapes_with_another_meaning_are_announced(tiny, trained):
    command = ("train", "--recipe", tiny, "--init", trained.path, "--steps", 1)
    assert "activation=relu" in qapla(*command, "--set", "activation=gelu").err
    assert "trained with" not in qapla(*command, "--set", "context=16").err


def test_its_source_and_a_users_file_of_that_name_are_never_lost(tiny, copied, saved):
    before = contents(copied)
    command = ("train", "--recipe", tiny, "--init")
    assert "is an input" in refusal(*command, copied, "--out", copied, "--overwrite")
    assert contents(copied) == before
    Path("mine").mkdir()
    Path("mine/init.safetensors").write_text("mine")
    assert "did not write" in refusal(*command, copied, "--out", "mine")
    qapla("train", "--recipe", tiny, "--out", "mine")
    assert Path("mine/init.safetensors").read_text() == "mine"


def test_only_the_same_start_resumes_and_ends_with_the_same_bits(tiny, trained, tuned):
    command = ("train", "--recipe", tiny, "--steps", 20_000, "--out", "out")
    process = spawn(*command, "--init", trained.path, "--checkpoint-every", 200)
    wait_until(lambda: len(list(Path("out/board").glob("checkpoint*"))) > 1, process)
    process.kill()
    process.communicate()
    for other in ((), ("--init", tuned.path)):
        assert "its init.safetensors as --init" in refusal(*command, "--resume", *other)
    qapla(*command, "--resume", "--init", "out/init.safetensors")
    run = Run("out")
    assert run.manifest["resumed_from_step"] and run.manifest["init"] == tuned.manifest["init"]
    assert compare_exactly(run.curve(), replay_host(run).curve).passed
    qapla("train", "--recipe", tiny, "--out", "out", "--overwrite")
    assert Run("out").init is None and not Path("out/init.safetensors").exists()


def test_a_pull_brings_the_starting_weights_back(tuned):
    pulled = api.pull(tuned.path, out="pulled")
    assert pulled.manifest["init"] == tuned.manifest["init"] | {"source": None}
    assert api.repeat(pulled, chain=False).bits_match
    flash = {file.name: file.read_bytes() for file in (tuned.path / "board").iterdir()}
    assert read_stored_run(flash).init.sha256 == tuned.init.sha256
    damaged = read_stored_run(flash | {"parent": flash["parent"][:-1]})
    assert damaged.init is None and "starting weights" in damaged.notes[0]


def test_damaged_starting_weights_are_named_and_repaired(tiny, trained, tuned):
    folder = shutil.copytree(tuned.path, Path("copy"))
    data = (folder / "init.safetensors").read_bytes()
    (folder / "init.safetensors").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert "init.safetensors is missing or damaged" in refusal("train", "--from", folder)
    api.train(tiny, init=trained, seed=2, out=folder, resume=True)
    assert Run(folder).init.sha256 == tuned.init.sha256
    manifest = json.loads((folder / "manifest.json").read_bytes())
    del manifest["init"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert "edited" in refusal("generate", folder)


@pytest.mark.parametrize("recipe", ["vibration", "soil"])
def test_a_model_of_readings_is_tuned_too(recipe):
    first = api.train(recipe, steps=60)
    second = api.train(recipe, steps=20, init=first)
    assert second.init.sha256 == first.manifest["weights_sha256"]
    assert second.curve()["loss"][0] < first.curve()["loss"][0]
    assert compare_exactly(second.curve(), replay_host(second).curve).passed


def test_the_manuals_federated_averaging_beats_one_node(klingon, capsys):
    manual = (Path(__file__).parents[2] / "docs/weights.md").read_text("utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    Path("nahuatl.txt").write_text(klingon.train[:40_000])
    names = {}
    exec(re.sub(r"(?m)^ROUNDS = \d+", "ROUNDS = 4", script), names)
    assert names["together"].manifest["val_bpc"] < names["alone"].manifest["val_bpc"] - 0.1


def test_seeds_are_pooled_only_if_they_started_from_the_same_weights(tiny, trained, tuned):
    others = [api.train(tiny, init=start, seed=3) for start in (trained, tuned)]
    (groups,) = group_runs([trained, tuned, *others])
    pooled = {frozenset(group.runs) for group in groups}
    assert pooled == {frozenset(runs) for runs in ([trained], [tuned, others[0]], others[1:])}
