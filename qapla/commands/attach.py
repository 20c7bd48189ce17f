"""Reaching a board that is already running, without a reset, and showing what it does."""

import shutil
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import numpy as np

from qapla.analysis.comparison import paired
from qapla.board import STANDINS, Board, Status, connect, find_port, start_standin
from qapla.board.divergence import locate_divergence
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.options import flag
from qapla.progress import Bar, in_notebook, progress, say
from qapla.runs import Run, names
from qapla.runs.curves import Curve
from qapla.runs.run import UncheckedRun
from qapla.tasks import task_of

_WORTH_A_BAR = 16 * 1024  # bytes, which take the UART two seconds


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
            f"{run.path} holds no stand-in's flash, and weights are never sent to a board.\n"
            f"Name a real board, or make a run that has one: qapla train --from {run.path}"
        )
    export = prepare(run.recipe, run.examples)
    with tempfile.TemporaryDirectory(prefix="qapla-") as scratch:
        copy = shutil.copytree(flash, Path(scratch, names.BOARD_FLASH))
        with start_standin(kind, export, copy) as board:
            yield board


def watch(board: Board, samples: bool = False) -> None:
    """Follow a board until its run ends: a bar, and outside a notebook a line an evaluation."""
    status = board.status()
    unit = task_of(board.recipe()).loss_unit
    shown = {None, status.val_bpc}
    with progress(status.steps, f"{status.kind} board", initial=status.step) as bar:
        for report in board.follow():
            if report.loss is not None:
                bar.set_postfix_str(f"loss {report.loss:.3f}", refresh=False)
            bar.update(report.step - bar.n)
            for message in report.messages:
                say(message)
            if report.val_bpc not in shown and report.step < report.steps and not in_notebook():
                shown.add(report.val_bpc)
                say(
                    f"{status.kind} board, step {report.step:,} of {report.steps:,}: "
                    f"last validation {report.val_bpc:.3f} {unit}"
                )
            if samples and report.sample:
                say(textwrap.indent(report.sample, "    "))


def show_verdicts(board: Board, until: Callable[[Status], bool] = lambda status: False) -> None:
    """Follow a board that has a sensor. Of a flood of verdicts, only the changes are shown."""
    state, last_kind, shown_at = "", "", 0.0
    for news in board.verdicts():
        if isinstance(news, Status):
            if until(news):
                return
            if news.state != state and news.state in ("collecting", "training"):
                say(f"The board is {news.state}.")
            state = news.state
        elif (kind := news.partition(" ")[0]) != last_kind or time.monotonic() - shown_at >= 0.2:
            say(news)
            last_kind, shown_at = kind, time.monotonic()


@contextmanager
def showing_transfers(board: Board) -> Iterator[None]:
    """A bar for each long file that crosses the wire during the block."""
    bars: dict[str, Bar] = {}
    before = board.on_transfer
    with ExitStack() as open_bars:

        def on_transfer(name: str, done: int, total: int) -> None:
            if total < _WORTH_A_BAR:
                return
            if name not in bars:
                open_bars.close()
                bars[name] = open_bars.enter_context(progress(total, name, "B"))
            bars[name].update(done - bars[name].n)

        board.on_transfer = on_transfer
        try:
            yield
        finally:
            board.on_transfer = before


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
