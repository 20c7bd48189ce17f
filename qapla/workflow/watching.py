"""Showing what a board is doing."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from qapla.board import Board
from qapla.progress import Bar, in_notebook, progress, say

_WORTH_A_BAR = 16 * 1024  # bytes, which take the UART two seconds


def watch(board: Board, samples: bool = False) -> None:
    """Follow a board until its run ends: a bar, and outside a notebook a line an evaluation."""
    status = board.status()
    told = {None, status.val_bpc}
    with progress(status.steps, f"{status.kind} board", initial=status.step) as bar:
        for report in board.follow():
            if report.loss is not None:
                bar.set_postfix_str(f"loss {report.loss:.3f}", refresh=False)
            bar.update(report.step - bar.n)
            for message in report.messages:
                say(message)
            if report.val_bpc not in told and report.step < report.steps and not in_notebook():
                told.add(report.val_bpc)
                say(
                    f"{status.kind} board, step {report.step:,} of {report.steps:,}: "
                    f"last validation {report.val_bpc:.3f} bits per character"
                )
            if samples and report.sample:
                say(f"    {report.sample}")


@contextmanager
def showing_transfers(board: Board) -> Iterator[None]:
    """A bar for each long file that crosses the wire during the block."""
    bars: dict[str, Bar] = {}
    before = board.on_transfer
    with ExitStack() as open_bars:

        def meter(name: str, done: int, total: int) -> None:
            if total < _WORTH_A_BAR:
                return
            if name not in bars:
                open_bars.close()
                bars[name] = open_bars.enter_context(progress(total, name, "B"))
            bars[name].update(done - bars[name].n)

        board.on_transfer = meter
        try:
            yield
        finally:
            board.on_transfer = before
