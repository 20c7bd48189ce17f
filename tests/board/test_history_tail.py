"""Reading a growing history: exactly, and with little on the wire."""

from dataclasses import astuple

import pytest

from qapla.board.frames import Decoder
from qapla.board.history_tail import HistoryTail
from qapla.board.stored import parse_history
from support.bad_cable import BadCable, Faults
from support.boards import TINY, finish, impatient_board, launch_standin, train

LONG = TINY.replace(steps=3000)


@pytest.fixture
def cable(tiny_export, tmp_path):
    with launch_standin("virtual", tiny_export, tmp_path) as board, BadCable(board.port) as cable:
        yield cable


def rows(journal):
    history = journal.history
    evaluations = [astuple(each) for each in journal.evaluations]
    return history.steps.tolist(), history.losses.tolist(), evaluations, journal.stage_samples


def test_each_record_crosses_the_wire_once(cable):
    with impatient_board(cable.port) as board:
        board.link._retry_seconds = 60  # a repeated request would be counted too
        tail = HistoryTail(board.link)
        board.start(LONG)
        for _ in board.follow():
            tail.read()
        cable.transcript.clear()
        again = tail.read()
        frames = Decoder().feed(b"".join(line for _, line in cable.transcript))
        assert [len(each.binary("bytes")) for each in frames if each.word == "data"] == [8]
        assert rows(again) == rows(parse_history(board.read("history")))
        assert len(again.history.steps) == LONG.steps


def test_what_a_bad_cable_loses_is_read_later(cable):
    with impatient_board(cable.port) as board:
        whole, tail = rows(train(board, LONG)), HistoryTail(board.link)
        cable.faults = Faults(drop=0.2, corrupt=0.2, replay=0.1)
        seen = [rows(tail.read()) for _ in range(60)]
    assert cable.counts["drop"] and seen[-1] == whole
    assert all(losses == whole[1][: len(losses)] for _, losses, _, _ in seen)


@pytest.mark.parametrize("steps", [30, 200])
def test_a_history_that_was_rewritten_is_read_from_its_start(cable, steps):
    with impatient_board(cable.port) as board:
        train(board, TINY)
        tail = HistoryTail(board.link)
        tail.read()
        board.start(TINY.replace(seed=2, steps=steps), overwrite=True)
        assert rows(finish(board)) == rows(tail.read())
