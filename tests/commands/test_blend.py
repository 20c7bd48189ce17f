"""A blend through the commands and on a board: its counts are rebuilt wherever it goes."""

import random
import shutil

import numpy as np
import pytest

from qapla.board import start_standin
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.errors import QaplaError
from qapla.model.presets import BLEND
from qapla.runs import Run
from qapla.tasks import load_recipe
from qapla.tasks.text.baselines import standing
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.load import corpus_from_text
from support.boards import (
    awkward_corpus,
    bits,
    ever_longer,
    finish,
    launch_standin,
    train,
    wait_for_step,
)
from support.commands import qapla, write_notebook


@pytest.fixture
def recipe(workspace):
    path = workspace / "small blend.toml"
    path.write_text('base = "blend"\nbatch = 2\nepochs = 1\nmost_steps = 50\n')
    return path


@pytest.mark.parametrize("split", ["lines", "stream"])
def test_a_runs_folder_is_enough_by_itself(recipe, own_text, workspace, split):
    qapla("train", "--recipe", recipe, "--corpus", own_text, "--split", split, "--out", "first")
    own_text.unlink()
    run = Run(shutil.move("first", workspace / "moved"))
    assert np.array_equal(run.weights, HostEngine(run.recipe, run.examples).train().best_weights)

    scored = qapla("score", run.path, run.path / "text" / "validation.txt", "--json").json
    assert scored["bits_per_char"] == pytest.approx(run.manifest["val_bpc"], rel=1e-6)
    wanted = ("generate", run.path, "--prompt", "a", "--count", 3, "--length", 300)
    assert qapla(*wanted).out == qapla(*wanted, "--board", "virtual").out

    scores = standing(run)
    assert scores.model.validation.mean == pytest.approx(run.manifest["val_bpc"], rel=1e-4)
    # Counts that held the answers would put the training text far below validation.
    assert scores.training.mean > scores.model.validation.mean - 0.5


@pytest.mark.parametrize("split", ["lines", "stream"])
def test_an_upload_is_counted_afresh_and_gets_steps_to_suit_it(recipe, own_text, tmp_path, split):
    export = prepare(load_recipe(recipe), awkward_corpus(lines=30))
    with launch_standin("virtual", export, tmp_path / "flash", options=[]) as process:
        board = ("--board", process.port)
        qapla("monitor", *board)
        qapla("upload", own_text, *board, "--split", split, "--out", "new")
        pulled = Run(qapla("pull", *board, "--out", "pulled", "--json").json["folder"])
        on_board = qapla("generate", *board).out
    assert export.recipe.steps < pulled.recipe.steps == 50
    assert pulled.recipe == Run("new").recipe
    expected = HostEngine(pulled.recipe, pulled.examples).train().best_weights
    assert np.array_equal(pulled.weights, expected)
    assert qapla("generate", pulled.path).out == on_board


def test_a_sweep_hands_its_notebooks_the_recipe_with_its_epochs(recipe, own_text, workspace):
    given = "recipe = corpus = steps = seed = out = None"
    train = "import qapla\nqapla.train(recipe, corpus=corpus, steps=steps, seed=seed, out=out)"
    write_notebook(workspace, "16_train", train, parameters=given)
    write_notebook(workspace, "19_side_by_side", "runs", parameters="runs = []")
    grid = ("--recipe", recipe, "--corpus", own_text, "--set", "epochs=0.1,0.2")
    rows = qapla("sweep", *grid, "--out", "grid", "--json").json["runs"]
    assert [row["status"] for row in rows] == ["finished"] * 2
    runs = [Run(path.parent) for path in workspace.glob("grid/**/manifest.json")]
    assert sorted(run.recipe.epochs for run in runs) == [0.1, 0.2]
    assert len({run.manifest["step"] for run in runs}) == 2


def test_after_power_cuts_the_index_is_rebuilt_and_the_bits_are_the_same(small_corpus, tmp_path):
    export = prepare(BLEND.replace(batch=2, steps=2000), small_corpus)
    for recipe in ever_longer(export.recipe):
        storage = tmp_path / str(recipe.steps)
        with start_standin("virtual", export, storage / "undisturbed") as board:
            whole = train(board, recipe)
            assert whole.memory_bytes == plan_memory(recipe, small_corpus).memory_bytes
        for share in (0.1, 0.4):
            with start_standin("virtual", export, storage) as board:
                board.start(recipe, resume=True, checkpoint_every=recipe.steps // 21)
                wait_for_step(board, share * recipe.steps)
        with start_standin("virtual", export, storage) as board:
            assert board.start(recipe, resume=True)
            resumed = finish(board)
        assert bits(resumed) == bits(whole)
        if resumed.resumed_from_step:
            break


def test_klingon_and_its_headwords_fit_256_kib_with_no_psram(klingon):
    plan = plan_memory(BLEND, klingon, "N4")
    assert plan["counts"].bytes > 2 * (len(klingon.train) + len(klingon.extra))
    assert plan.internal_bytes == plan.memory_bytes <= 256 * 1024


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize(
    ("profile", "lines", "own_validation"), [("N4", 4000, 0), ("N4", 4000, 600), ("N8R2", 30000, 0)]
)
def test_a_text_that_is_too_big_is_refused_with_the_size_that_would_fit(
    profile, lines, own_validation, is_stream
):
    text = "".join(f"Goat {n} ate {n * n} figs.\n" for n in range(lines))
    held_out = {"validation": "Goat 1 ate 2 figs.\n" * own_validation} if own_validation else {}

    def plan(characters):
        corpus = corpus_from_text(text[:characters], is_stream=is_stream, held_out=held_out)
        return plan_memory(BLEND, corpus, profile)

    with pytest.raises(QaplaError, match="characters would fit") as refusal:
        plan(len(text))
    most = int(str(refusal.value).partition("up to ")[2].split()[0].replace(",", ""))
    plan(most)
    with pytest.raises(QaplaError, match="does not fit"):
        plan(most + 1100 if is_stream else int(1.06 * most))


def test_a_short_text_with_many_symbols_is_not_learned_by_heart():
    dice = random.Random(0)
    characters = [chr(0x4E00 + n) for n in range(500)]
    lexicon = ["".join(dice.sample(characters, 2)) for _ in range(400)]
    zipf = [1 / rank for rank in range(1, 401)]
    corpus = corpus_from_text(
        "\n".join("".join(dice.choices(lexicon, zipf, k=12)) for _ in range(110))
    )
    fitted, fixed = (
        HostEngine(recipe, corpus).train() for recipe in (BLEND, BLEND.replace(weight_decay=0.15))
    )
    assert fitted.test_bpc < fixed.test_bpc - 0.05
