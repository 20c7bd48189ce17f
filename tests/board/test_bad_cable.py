"""Through a bad cable the results are exact, or the error is clear."""

import contextlib

import pytest

from qapla.board import NoAnswer
from qapla.board.frames import Decoder
from support.bad_cable import BadCable, Faults
from support.boards import (
    TINY,
    awkward_corpus,
    bits,
    ever_longer,
    everything,
    finish,
    impatient_board,
    launch_standin,
    train,
    wait_for_step,
)

FAULTS = ("drop", "corrupt", "repeat", "replay", "split", "noise", "unplug")


@pytest.fixture
def process(tiny_export, tmp_path):
    with launch_standin("virtual", tiny_export, tmp_path / "behind the cable") as launched:
        yield launched


def session(board):
    """Uses every command that moves data or changes the board."""
    first = train(board, TINY)
    board.mark_pulled()
    board.start(TINY, awkward_corpus(seed=1), keep_weights=True)
    second = finish(board)
    text = board.generate('"q" ', count=2, seed=3, length=400)
    probe = board.probe(2)
    board.stop_probing()
    return bits(first), first.examples, bits(second), text, probe


@pytest.fixture(scope="module")
def clean_session(tiny_export, tmp_path_factory):
    with (
        launch_standin("virtual", tiny_export, tmp_path_factory.mktemp("clean")) as process,
        impatient_board(process.port) as board,
    ):
        return session(board)


@pytest.mark.parametrize("fault", FAULTS)
def test_one_kind_of_fault(process, clean_session, fault):
    faults = Faults(**{fault: 0.05})
    with BadCable(process.port, faults) as cable, impatient_board(cable.port) as board:
        assert session(board) == clean_session
        assert cable.counts[fault] > 0
        if fault == "noise":
            assert any("ESP-ROM" in line or "Guru Meditation" in line for line in board.link.log)


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 40))]
)
def test_all_faults_at_once(process, clean_session, seed):
    faults = Faults(**dict.fromkeys(FAULTS, 0.02) | {"unplug": 0.005})
    with BadCable(process.port, faults, seed) as cable, impatient_board(cable.port) as board:
        assert session(board) == clean_session


def test_every_command_can_arrive_again_later(process):
    with BadCable(process.port) as cable, impatient_board(cable.port) as board:
        train(board, TINY.replace(seed=9), overwrite=True)
        board.erase(overwrite=True)
        session(board)
        before = everything(board.pull()), board.status().token
        requests = Decoder().feed(b"".join(line for way, line in cable.transcript if way == ">"))
        assert {"start", "erase", "put", "pulled"} <= {request.word for request in requests}
        for request in requests:
            board.link.send(request.word, request.fields)
            board.status()
        assert (everything(finish(board)), board.status().token) == before


def test_a_board_that_stays_unplugged_is_reported_and_can_be_pulled_later(process, undisturbed_run):
    with BadCable(process.port) as cable, impatient_board(cable.port) as board:
        board.start(TINY)
        cable.plugged = False
        board.link.patience = 0.5
        with pytest.raises(NoAnswer, match="unplugged"):
            finish(board)
        cable.plugged = True
        board.link.patience = 20
        assert bits(finish(board)) == bits(undisturbed_run)


@pytest.fixture
def resettable(tiny_export, tmp_path):
    """A client of a board that runs by itself, and a function that cuts that board's power."""
    with contextlib.ExitStack() as power:

        def boot():
            power.close()
            return power.enter_context(launch_standin("virtual", tiny_export, tmp_path, [])).port

        def reset():
            cable.plugged = False
            cable.board_port = boot()
            cable.plugged = True

        with BadCable(boot()) as cable, impatient_board(cable.port) as board:
            yield board, reset


def test_a_run_is_followed_across_a_reset(resettable):
    board, reset = resettable
    for recipe in ever_longer(TINY.replace(steps=4000)):
        whole = train(board, recipe, overwrite=True)
        board.start(recipe, overwrite=True, checkpoint_every=recipe.steps // 20)
        wait_for_step(board, recipe.steps // 10)
        reports = board.follow()
        first = next(reports)
        reset()
        assert [first, *reports][-1].step == recipe.steps
        run = board.pull()
        assert bits(run) == bits(whole)
        if run.resumed_from_step:
            break


def test_an_upload_begins_again_after_a_reset(resettable):
    board, reset = resettable
    sent = []

    def reset_part_way(name, done, total):
        sent.extend([done] if name == "text" else [])
        if len(sent) == 2:
            reset()

    board.on_transfer = reset_part_way
    corpus = awkward_corpus(seed=1)
    board.start(TINY, corpus)
    assert 0 in sent[2:]
    assert board.read("text") == corpus.image()


def test_a_cable_that_garbles_everything_is_reported(process):
    with (
        BadCable(process.port, Faults(corrupt=1)) as cable,
        impatient_board(cable.port, patience=0.3) as board,
        pytest.raises(NoAnswer, match="cable"),
    ):
        board.status()
