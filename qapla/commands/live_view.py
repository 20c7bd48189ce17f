"""A picture of a board's run, which a notebook redraws in place as the board trains."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from qapla.analysis.plots import plot_training
from qapla.board import STANDINS, Board, Refused, Status
from qapla.board.history_tail import HistoryTail
from qapla.board.stored import Damaged
from qapla.commands import watch
from qapla.model.recipe import Recipe
from qapla.progress import UNWATCHED, InPlace, in_notebook
from qapla.runs import Run
from qapla.runs.curves import Curve
from qapla.style import png_bytes
from qapla.tables import Table
from qapla.tasks import task_of

_STANDIN_SECONDS = 1.0
_CHIP_SECONDS = 3.0  # the screen then takes a twentieth of a UART's time
_REST = 15  # times as long as the drawing took, since a stand-in needs this computer's cores too


class LiveView:
    """The loss curve, the display and the newest sample."""

    def __init__(self) -> None:
        self._picture, self._sample = InPlace(), InPlace()

    def show(self, run: Run) -> None:
        """Replace the picture with that of the run's end, as its folder has it."""
        if not in_notebook():
            return
        step = run.manifest.get("step", run.recipe.steps)
        state = _state(step, run.recipe.steps, run.manifest.get("diverged_step"))
        self._draw(run.recipe, run.board_kind, state, run.curve("board"), run.screen)
        if run.samples:
            self._quote(run.board_kind, "with its best model", run.samples[-1])

    def follow(self, board: Board, status: Status, recipe: Recipe) -> watch.Redraw:
        tail, due = HistoryTail(board.link), 0.0
        least = _STANDIN_SECONDS if status.kind in STANDINS else _CHIP_SECONDS

        def redraw(stage: str) -> None:
            nonlocal due
            if stage == "training" and time.monotonic() < due:
                return
            if stage != "diverged" and os.environ.get(UNWATCHED):  # `show` will draw the end
                return
            rest = least
            with suppress(Refused, Damaged):  # failing flash must not end the watch
                journal, screen = tail.read(), board.screen()
                diverged_step = board.status().diverged_step if stage == "diverged" else None
                began, steps = time.monotonic(), journal.history.steps
                val_bpc = np.full(len(steps), np.nan)
                for evaluation in journal.evaluations:
                    val_bpc[steps == evaluation.step] = evaluation.val_bpc
                curve: Curve = {"step": steps, "loss": journal.history.losses, "val_bpc": val_bpc}
                state = _state(int(steps.max(initial=0)), recipe.steps, diverged_step)
                self._draw(recipe, status.kind, state, curve, screen)
                for sample in journal.stage_samples[-1:]:
                    self._quote(status.kind, f"at step {sample.step:,}", sample.text)
                rest = max(least, _REST * (time.monotonic() - began))
            due = time.monotonic() + rest

        return redraw

    def _draw(
        self, recipe: Recipe, kind: str, state: str, curve: Curve, screen: bytes | None
    ) -> None:
        caveat = " (not a chip)" if kind in STANDINS else ""
        title = f"The {kind} board{caveat}, {state}: {recipe.name}"
        figure = plot_training(title, task_of(recipe).loss_unit, curve, screen)
        self._picture.show(
            {"image/png": png_bytes(figure), "text/plain": figure.description},
            {"image/png": {"alt": figure.description}},
        )

    def _quote(self, kind: str, when: str, text: str) -> None:
        table = Table([f"written by the {kind} board {when}"], [[text]], verbatim=[0])
        self._sample.show({"text/html": table._repr_html_(), "text/plain": repr(table)})


def _state(step: int, steps: int, diverged_step: int | None) -> str:
    return f"diverged at step {diverged_step:,}" if diverged_step else f"step {step:,} of {steps:,}"


@contextmanager
def live_view() -> Iterator[LiveView]:
    """In a notebook, any board that is watched during the block is drawn."""
    view = LiveView()
    before = watch.drawing.set(view.follow if in_notebook() else None)
    try:
        yield view
    finally:
        watch.drawing.reset(before)
