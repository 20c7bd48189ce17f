"""Reaching a board that is already running, without a reset."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np

from qapla.analysis.comparison import paired
from qapla.board import STANDINS, Board, connect, find_port, start_standin
from qapla.board.divergence import locate_divergence
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.options import flag
from qapla.runs import Run, names
from qapla.runs.curves import Curve
from qapla.runs.run import UncheckedRun

RunningBoard = Annotated[
    str | Path,
    str,
    flag("auto|PORT|RUN", "The board; auto finds it on USB. A run's folder means its stand-in."),
]
Chip = Annotated[str, flag("auto|PORT", "The board; auto finds it on USB.")]


@contextmanager
def attach(board: str | Path) -> Iterator[Board]:
    """The board that `auto` or a port names, or the stand-in that a run's folder was made on."""
    if board in STANDINS:
        raise QaplaError(
            f"The {board} board runs only while a command uses it, so there is none to ask.\n"
            f"Give --board the folder of a run that trained on it, such as results/NAME."
        )
    if is_folder(board):
        run = UncheckedRun(board)
        with boot_from_run(run, run.board_kind) as standin:
            yield standin
    else:
        with connect(find_port(str(board))) as connected:
            yield connected


def is_folder(board: str | Path) -> bool:
    return board != "auto" and Path(board).expanduser().is_dir()


def board_files(board: str | Path) -> list[Path]:
    """The flash that a stand-in boots from, if `board` is a run's folder."""
    return [Path(board, name).expanduser() for name in names.FLASH if is_folder(board)]


@contextmanager
def boot_from_run(run: Run, kind: str) -> Iterator[Board]:
    """A stand-in that boots from a copy of the flash that the run left; the folder is untouched."""
    flash = run.path / names.BOARD_FLASH
    if not flash.is_dir():
        raise QaplaError(
            f"{run.path} holds no stand-in's flash, so no board can boot from it.\n"
            f"Its model needs no board: use it with {run.examples.commands}, without --board."
        )
    export = prepare(run.recipe, run.examples)
    with tempfile.TemporaryDirectory(prefix="qapla-") as scratch:
        copy = shutil.copytree(flash, Path(scratch, names.BOARD_FLASH))
        with start_standin(kind, export, copy) as board:
            yield board


def diagnose(run: Run, board: str | None = None) -> str:
    """The first step and tensor that differ, or why the board cannot say.

    With no `board`, a stand-in boots from the flash in the run's folder, and a chip is looked for.
    """
    try:
        with attach(board or ("auto" if run.board_kind == "esp32s3" else run.path)) as attached:
            history = attached.history()
            held: Curve = {"step": history.steps, "loss": history.losses}
            steps, saved, on_board = paired(run.curve("board"), held)
            if not steps.size or not np.array_equal(saved, on_board, equal_nan=True):
                return (
                    "The board's own history is not the one in this folder: either it has begun "
                    "another run since, or loss_board.csv was changed after it was pulled."
                )
            divergence = locate_divergence(attached, run.recipe, run.examples)
    except QaplaError as error:
        return f"The board cannot be asked which tensor differs. {error}"
    return str(divergence or "The board's training losses are the host's, so no tensor differs.")
