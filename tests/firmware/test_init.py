"""Starting weights that a host uploads."""

import numpy as np
import pytest

from qapla.board.stored import init_file, init_hash
from qapla.engine.init import Init
from support.firmware_rig import Rig, flipped, patched, resealed


@pytest.fixture
def board(sanitized_program, flash):
    with Rig(sanitized_program, flash, wait=True) as board:
        yield board


def weights(count, value=0.01):
    init = Init(np.full(count, value, np.float32))
    return init_file(init), "weights", f"{init_hash(init):08x}"


def order(board, named, token="0000000b", **fields):
    return {"run": token, "replaces": board.status()["run"], "weights": named, **fields}


def test_damaged_or_unsuitable_weights_leave_the_run_as_it_was(board, export, flash):
    board.start()
    board.run()
    before = flash.outcome()
    file, kind, named = weights(export.layout.parameters)
    for bad in (flipped(file, 100), flipped(file, 20), resealed(patched(file, 4, 2)), file[:50]):
        assert board.upload(bad, kind, named)["code"] == "bad-weights"
        assert board.refusal("start", **order(board, named, overwrite=1)) == "missing"
    short = weights(export.layout.parameters - 4)
    assert board.upload(*short).word == "ok"
    assert board.refusal("start", **order(board, named, overwrite=1)) == "missing"
    assert board.refusal("start", **order(board, short[2], overwrite=1)) == "bad-weights"
    assert flash.outcome() == before and board.status()["continued"] == "0"


def test_a_run_resumes_only_from_the_same_weights(board, export, flash):
    first, second = (weights(export.layout.parameters, value) for value in (0.01, 0.02))
    board.upload(*first)
    board.ok("start", **order(board, first[2]))
    board.run(until=5)
    assert board.read("parent") == first[0] and board.status()["weights"] == first[2]
    assert board.read("run")[4] == 4
    board.upload(*second)
    assert board.refusal("start", **order(board, second[2], "0000000c", resume=1)) == "occupied"
    assert board.refusal("start", run="0000000c", replaces="0000000b", resume=1) == "occupied"
    assert board.ok("start", **order(board, first[2], "0000000c", resume=1))["resumed"] == "1"
    board.ok("erase", run="0000000b")
    assert not {"init", "parent"} & flash.files().keys()


def test_reflashing_before_the_first_result_leaves_the_board_idle(
    boot, bare_program, export, flash
):
    given = weights(export.layout.parameters)
    with boot(wait=True) as board:
        board.upload(*given)
        board.ok("start", **order(board, given[2]))
    with Rig(bare_program, flash) as board:
        assert board.status()["state"] == "idle" and "parent" not in flash.files()
