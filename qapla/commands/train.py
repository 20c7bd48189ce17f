"""Training a run on a board, from the export to its folder."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from qapla.board import Board, Diverged, connect, start_standin
from qapla.board.chip import Installed, install
from qapla.commands.reporting import analyse
from qapla.commands.request import CHIP, Request, resolve, rewiring_of
from qapla.commands.watch import showing_transfers, watch
from qapla.engine.examples import Examples
from qapla.engine.export import prepare
from qapla.engine.init import Init
from qapla.model.presets import DEFAULT
from qapla.model.recipe import Recipe
from qapla.options import Options, RecipeSource, check_flag, flag
from qapla.progress import say, say_notes
from qapla.runs import Run, names
from qapla.runs.claim import claim, shown
from qapla.runs.run import is_complete
from qapla.runs.saving import save_inputs, save_run


def train(
    recipe: RecipeSource = DEFAULT,
    *,
    report: Annotated[
        bool, flag(None, "Then compare with the host and write report.html.")
    ] = False,
    **keywords: Any,
) -> Run:
    """Export, build, train on the board and pull the results."""
    check_flag("report", report)
    run = train_request(resolve(Options.of("train", recipe=recipe, **keywords)))
    return analyse(run) if report else run


def train_request(request: Request) -> Run:
    with claim(request.options.out, request.wanted(), request.name) as folder:
        if is_complete(folder):
            say("This run had ended already, so there is nothing to resume.")
            (folder / names.MANIFEST).touch()  # so that it is the latest run, which notebooks open
            return refuse_diverged(Run(folder))
        try:
            return _train(request, folder)
        except KeyboardInterrupt as interruption:
            interruption.add_note(
                f"Interrupted. The run in {shown(folder)} is unfinished.\n"
                "To finish it, train it again with --resume."
            )
            raise


def _train(request: Request, folder: Path) -> Run:
    recipe, examples, options = request.recipe, request.examples, request.options
    say_notes(examples.name, examples.notes)
    save_inputs(folder, recipe, examples, request.init)
    with _ready_board(request, folder) as board:
        if start(board, recipe, examples, options, init=request.init):
            # A stand-in has just booted from its checkpoint, and is some steps on by now.
            now = board.status()
            step = now.step if request.board.port else now.resumed_from_step or now.step
            say(f"Resuming from step {step:,}.")
        return finish(board, folder)


def start(
    board: Board,
    recipe: Recipe,
    examples: Examples,
    options: Options,
    keep_weights: bool = False,
    init: Init | None = None,
) -> bool:
    """Send the run to the board. Returns whether the board had it already, and resumes it."""
    with showing_transfers(board):
        return board.start(
            recipe,
            examples,
            keep_weights=keep_weights,
            init=init,
            overwrite=options.overwrite,
            resume=options.resume,
            checkpoint_every=options.checkpoint_every,
        )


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
        screen = board.screen()  # first, because a finished board soon shows another line
        run = save_run(folder, board.pull(), screen)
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
    """A board that runs this release's firmware. The headers for it go into the folder."""
    export, (kind, port) = request.export, request.board
    if port and kind == CHIP:  # a stand-in that someone else started cannot be flashed
        installed = ready_chip(port, request.recipe, request.examples, request.options)
        port, export = installed.port, installed.export
    export.write(folder / names.HEADERS)
    if port:
        return connect(port, export=export)
    return start_standin(kind, export, folder / names.BOARD_FLASH)


def ready_chip(port: str, recipe: Recipe, examples: Examples, options: Options) -> Installed:
    """Flash the chip, unless its firmware can already be sent this model."""
    export_for, rewiring = partial(prepare, recipe, examples), rewiring_of(options)
    return install(
        port, export_for, options.profile, rewiring, any_model=True, overwrite=options.overwrite
    )
