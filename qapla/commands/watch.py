"""Showing what a board does while a command waits for it."""

import textwrap
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from qapla.board import Board, Diverged, Progress, Status
from qapla.model.recipe import Recipe
from qapla.progress import Bar, in_notebook, progress, say
from qapla.tasks import task_of

_WORTH_A_BAR = 16 * 1024  # bytes, which take the UART two seconds

Redraw = Callable[[str], None]  # it is told the run's stage: training, finished or diverged
# A notebook's live view sets this, so that no command has to pass one on, or import matplotlib.
drawing: ContextVar[Callable[[Board, Status, Recipe], Redraw] | None] = ContextVar(
    "drawing", default=None
)


def watch(board: Board, samples: bool = False) -> None:
    """Follow a board until its run ends: a bar, and outside a notebook a line an evaluation."""
    status, recipe = board.status(), board.recipe()
    unit = task_of(recipe).loss_unit
    shown = {None, status.val_bpc}
    with progress(status.steps, f"{status.kind} board", initial=status.step) as bar:
        for report in _drawn_reports(board, status, recipe):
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


def _drawn_reports(board: Board, status: Status, recipe: Recipe) -> Iterator[Progress]:
    follow = drawing.get()
    redraw = follow(board, status, recipe) if follow else lambda stage: None
    try:
        for report in board.follow():
            yield report
            redraw("training")
    except Diverged:
        redraw("diverged")
        raise
    redraw("finished")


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
