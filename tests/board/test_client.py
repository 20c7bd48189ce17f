"""The client against the virtual board."""

import os
import subprocess

import numpy as np
import pytest

from qapla.board import Diverged, Refused, connect, start_standin
from qapla.board.stored import parse_history, parse_model
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.errors import QaplaError
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.formats import alphabet_from_image
from support.boards import (
    AWKWARD_WORDS,
    TINY,
    awkward_corpus,
    bits,
    command_with,
    everything,
    finish,
    launch_standin,
    train,
)


def host_losses(recipe, corpus):
    engine = HostEngine(recipe, corpus)
    return np.array([engine.step() for _ in range(recipe.steps)], np.float32)


def test_the_curve_is_the_host_engines_to_the_bit(undisturbed_run):
    run = undisturbed_run
    assert run.history.steps.tolist() == list(range(1, TINY.steps + 1))
    assert run.history.losses.tobytes() == host_losses(TINY, run.examples).tobytes()


def test_a_pull_gives_the_whole_run(undisturbed_run):
    run = undisturbed_run
    assert (run.kind, run.state, run.step) == ("virtual", "finished", TINY.steps)
    assert (run.recipe, run.examples) == (TINY, awkward_corpus())
    assert tuple(each.step for each in run.evaluations) == TINY.evaluation_steps
    assert (run.val_bpc, run.best_step) == min((e.val_bpc, e.step) for e in run.evaluations)
    assert (run.instructions, run.resumed_from_step, run.notes) == (None, None, ())
    engine = HostEngine(TINY, run.examples)
    for _ in range(run.best_step):
        engine.step()
    assert run.weights.tobytes() == engine.weights.tobytes()


def test_the_parts_of_a_run_can_be_asked_for_singly(board):
    with pytest.raises(QaplaError, match="no such file"):
        board.read("best")
    run = train(board, TINY)
    stored = parse_history(board.read("history"))
    assert (stored.evaluations, stored.samples) == (run.evaluations, run.samples)
    assert board.history().losses.tobytes() == run.history.losses.tobytes()
    assert parse_model(board.read("best")).weights.tobytes() == run.weights.tobytes()
    assert board.examples() == run.examples


def test_settings_travel_over_serial(board):
    recipe = TINY.replace(steps=7, seed=2**32 - 1, learning_rate=0.0123)
    run = train(board, recipe)
    assert run.recipe == board.recipe() == recipe
    assert run.history.losses.tobytes() == host_losses(recipe, run.examples).tobytes()


def test_a_board_left_alone_trains_and_is_collected_later(tiny_export, undisturbed_run, tmp_path):
    with launch_standin("virtual", tiny_export, tmp_path, options=[]) as process:
        with connect(process.port) as board:
            *_, last = board.follow()
        assert last.step == last.steps == TINY.steps
        with connect(process.port) as board:
            run = board.pull()
            assert len(board.screen()) == 1024
            assert board.status().lines["board"]["boots"] == "1"
    assert (bits(run), run.examples) == (bits(undisturbed_run), undisturbed_run.examples)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_board_on_a_terminal_device(tiny_export, undisturbed_run, tmp_path):
    import tty

    far_end, device = os.openpty()
    tty.setraw(device)
    command = command_with("virtual", tiny_export)
    with subprocess.Popen(command, stdin=far_end, stdout=far_end, cwd=tmp_path) as process:
        try:
            with connect(os.ttyname(device)) as board:
                assert bits(train(board, TINY)) == bits(undisturbed_run)
        finally:
            process.kill()
            os.close(far_end)
            os.close(device)


def test_a_run_is_kept_until_it_is_collected(board):
    train(board, TINY)
    with pytest.raises(Refused, match=r"qapla pull.*--overwrite"):
        board.start(TINY.replace(seed=2))
    with pytest.raises(Refused, match="--overwrite"):
        board.start(TINY, awkward_corpus(seed=1))
    assert board.start(TINY, resume=True)
    board.mark_pulled()
    assert train(board, TINY.replace(seed=2)).recipe.seed == 2
    assert train(board, TINY.replace(seed=3), overwrite=True).recipe.seed == 3


def test_erase_leaves_an_idle_board(board):
    train(board, TINY.replace(seed=2))
    board.erase(overwrite=True)
    assert board.status().state == "idle"
    for ask in (board.pull, lambda: next(board.follow())):
        with pytest.raises(QaplaError, match="no run"):
            ask()


def test_one_board_trains_recipe_after_recipe(board):
    for change in ({"width": 32}, {"batch": 3}, {"blocks": 2, "norm": "rms"}):
        recipe = TINY.replace(steps=5, **change)
        run = train(board, recipe, overwrite=True)
        assert run.recipe == recipe
        assert run.history.losses.tobytes() == host_losses(recipe, run.examples).tobytes()
        assert run.memory_bytes == plan_memory(recipe, run.examples).memory_bytes


def test_a_stand_in_keeps_to_its_profile(tmp_path):
    export = prepare(TINY, awkward_corpus(), "N4")
    with start_standin("virtual", export, tmp_path) as board:
        with pytest.raises(QaplaError, match="does not fit an N4"):
            board.start(TINY.replace(width=128))
        assert board.status().lines["board"]["builtin_model"] == "00000000"


def test_uploaded_text_continues_from_the_saved_model(board):
    first = train(board, TINY)
    board.mark_pulled()
    alphabet = alphabet_from_image(board.read("text"))
    corpus = awkward_corpus(1, [*AWKWARD_WORDS, "!"], base_alphabet=alphabet)
    board.start(TINY, corpus, keep_weights=True)
    second = finish(board)
    engine = HostEngine(TINY, corpus)
    engine.reset(first.weights)
    assert second.examples == corpus and second.continued and not first.continued
    assert second.history.losses.tolist() == [engine.step() for _ in range(TINY.steps)]


def test_text_that_does_not_suit_the_model_changes_nothing(board):
    before = bits(train(board, TINY))
    with pytest.raises(QaplaError, match="room for 32"):
        board.start(
            TINY, awkward_corpus(words=[chr(0x4E00 + i) for i in range(40)]), overwrite=True
        )
    with pytest.raises(Refused, match="alphabet"):
        board.start(TINY, awkward_corpus(words="uvwxyz"), keep_weights=True, overwrite=True)
    assert bits(board.pull()) == before


def test_text_stays_text(board):
    run = train(board, TINY)
    for prompt in (*AWKWARD_WORDS, " ".join(AWKWARD_WORDS * 30)):
        assert board.generate(prompt, length=1)[0].startswith(prompt)
    lines = board.generate("𝔸", count=40, temperature=5, length=300)
    assert set("".join(lines)) == set(run.examples.alphabet.characters) - {"\n"}
    engine = HostEngine(TINY, run.examples)
    assert lines == engine.sample(40, prompt="𝔸", temperature=5, length=300, weights=run.weights)
    assert not board.link.log


def test_a_bad_prompt_or_temperature_is_explained(board):
    train(board, TINY)
    with pytest.raises(QaplaError, match="LATIN SMALL LETTER Z"):
        board.generate("z")
    with pytest.raises(QaplaError, match="temperature"):
        board.generate(temperature=float("nan"))


def test_a_run_that_blows_up_stops_and_names_the_step(board):
    board.start(TINY.replace(learning_rate=1e25))
    with pytest.raises(Diverged, match="rate") as failure:
        finish(board)
    run = board.pull()
    assert run.state == "diverged"
    assert f"step {run.diverged_step}" in str(failure.value)
    assert np.isfinite(run.history.losses).all()


def test_too_little_memory_is_explained(tiny_export, tmp_path):
    with (
        launch_standin("virtual", tiny_export, tmp_path, ["--ram", "4096"]) as process,
        connect(process.port) as board,
        pytest.raises(QaplaError, match="memory"),
    ):
        finish(board)


def test_text_too_large_for_the_flash_is_refused(tiny_export, tmp_path):
    with (
        launch_standin("virtual", tiny_export, tmp_path, ["--wait", "--flash", "20000"]) as process,
        connect(process.port) as board,
        pytest.raises(Refused, match="Flash"),
    ):
        board.start(TINY, awkward_corpus(lines=3000))


def test_a_run_is_kept_from_another_recipe_and_can_be_pulled(tiny_export, tmp_path):
    with start_standin("virtual", tiny_export, tmp_path) as board:
        run = train(board, TINY)
    other = prepare(TINY.replace(width=8), awkward_corpus(seed=1))
    with start_standin("virtual", other, tmp_path) as board:
        with pytest.raises(Refused, match="qapla pull"):
            board.start(other.recipe, resume=True)
        assert everything(board.pull()) == everything(run)
        board.mark_pulled()
        assert train(board, other.recipe).examples == other.examples


def test_bench_leaves_the_run_unharmed(board, undisturbed_run):
    board.start(TINY)
    bench = board.bench(steps=2)
    assert bench.steps == 2
    assert len(bench.layer_cycles) > 5
    assert bits(finish(board)) == bits(undisturbed_run)


def test_an_unknown_stand_in(tiny_export, tmp_path):
    with pytest.raises(QaplaError, match="virtual or xtensa"):
        start_standin("arduino", tiny_export, tmp_path).__enter__()
