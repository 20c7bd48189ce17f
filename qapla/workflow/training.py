"""Export, build, train on a board and pull the results."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Unpack

from qapla.board import Board, connect, start_standin
from qapla.board.chip import install
from qapla.board.errors import Diverged
from qapla.export import Export
from qapla.model.presets import DEFAULT
from qapla.prepare import prepare
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import has_ended
from qapla.runs.saving import save_inputs, save_run
from qapla.workflow.inputs import RecipeSource, say_notes
from qapla.workflow.request import CHIP, Options, Request, make_request
from qapla.workflow.watching import showing_transfers, watch


def train(recipe: RecipeSource = DEFAULT, **options: Unpack[Options]) -> Run:
    """Train on a board, and return the folder of its results. See docs/commands.md."""
    return train_request(make_request(recipe, **options))


def train_request(request: Request) -> Run:
    with request.claim() as folder:
        if has_ended(folder):
            say("This run had ended already, so there is nothing to resume.")
            return refuse_diverged(Run(folder))
        say_notes(request.corpus.name, request.corpus.notes)
        save_inputs(folder, request.recipe, request.corpus)
        with _ready_board(request, folder) as board:
            with showing_transfers(board):
                resumed = board.start(
                    request.recipe,
                    request.corpus,
                    overwrite=request.overwrite,
                    resume=request.resume,
                    checkpoint_every=request.checkpoint_every,
                )
            if resumed:
                say(f"Going on from step {board.status().step:,}.")
            return finish(board, folder)


def finish(board: Board, folder: Path) -> Run:
    """Watch the board to the end of its run, and collect that, even if it diverges."""
    try:
        watch(board)
    except Diverged as error:
        _collect(board, folder)
        raise Diverged(f"{error}\nIts history and last good model are in {folder}") from None
    return _collect(board, folder)


def _collect(board: Board, folder: Path) -> Run:
    with showing_transfers(board):
        run = save_run(folder, board.pull(), board.screen())
    board.mark_pulled()
    return run


def refuse_diverged(run: Run) -> Run:
    if run.manifest["state"] == "diverged":
        raise Diverged(
            f"{run.path} diverged at step {run.manifest['diverged_step']}, and would again.\n"
            "Lower the recipe's learning rates, or set its `clip`."
        )
    return run


def _ready_board(request: Request, folder: Path) -> AbstractContextManager[Board]:
    """A board that runs firmware for the request's shapes."""

    def export_for(profile: str | None) -> Export:
        return prepare(request.recipe, request.corpus, folder / names.HEADERS, profile)

    kind, port = request.board
    if port is None:
        return start_standin(kind, export_for(request.profile), folder / names.BOARD_FLASH)
    if kind == CHIP:
        port = install(
            port,
            export_for,
            request.profile,
            request.display,
            any_settings=True,
            overwrite=request.overwrite,
        ).port
    else:
        export_for(request.profile)  # a stand-in that someone else started cannot be flashed
    return connect(port, corpus=request.corpus)
