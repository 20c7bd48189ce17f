"""Faults are planted in a board's firmware, and must be found where they were put."""

from pathlib import Path

import pytest

from qapla.board import connect
from qapla.board.divergence import locate_divergence
from qapla.board.standin import BoardProcess, standin_sources
from qapla.toolchain.host import build_host, engine_sources
from support.boards import TINY, bits, finish, train


@pytest.fixture(scope="module")
def faulty_firmware(tiny_export, tmp_path_factory):
    replaced = {path for path in engine_sources() if path.name in ("trainer.c", "update.c")}
    sources = [path for path in standin_sources("virtual") if path not in replaced]
    faulty = Path(__file__).with_name("faulty_trainer.c")
    headers = tiny_export.write(tmp_path_factory.mktemp("export"))
    return build_host([*sources, faulty], headers=headers)


def test_a_correct_board_has_no_divergence(board):
    run = train(board, TINY)
    assert locate_divergence(board, TINY, run.examples) is None


@pytest.mark.parametrize(
    ("stage", "step", "tensor"),
    [
        ("initialisation", 1, "block0.wv"),
        ("update", 23, "block0.w_up"),
        ("forward", 23, None),
        ("backward", 23, "block0.wo"),
        ("unrepeatable", 23, None),
    ],
)
def test_a_fault_is_located(
    faulty_firmware, tiny_export, tmp_path, monkeypatch, stage, step, tensor
):
    offsets = {each.name: each.offset for each in tiny_export.layout.tensors}
    monkeypatch.setenv("FAULT", stage)
    monkeypatch.setenv("FAULT_AT", str(offsets.get(tensor, 0)))
    with (
        BoardProcess([str(faulty_firmware), ".", "--wait"], tmp_path) as process,
        connect(process.port) as board,
    ):
        run = train(board, TINY)
        found = locate_divergence(board, TINY, run.examples)
        assert bits(finish(board)) == bits(run)
    assert (found.stage, found.step, found.tensor) == (stage, step, tensor)
    assert f"step {found.loss_step}" in str(found)
    if stage in ("update", "backward"):
        assert found.loss_step > step  # so the search had to go back
