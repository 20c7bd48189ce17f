"""Collecting a run that a board made by itself: over serial, or from its flash."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument

from qapla.board import BoardRun, find_port, read_stored_run
from qapla.board.chip import files_in_dump, read_partition
from qapla.commands.attach import RunningBoard, attach, board_files
from qapla.commands.watch import showing_transfers
from qapla.engine.export import prepare
from qapla.errors import QaplaError
from qapla.options import Out, flag
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import Claim, claim
from qapla.runs.manifest import has_ended
from qapla.runs.run import UncheckedRun
from qapla.runs.saving import save_inputs, save_run, saved_examples, weights_sha256
from qapla.tasks import task_of
from qapla.tasks.readings.task import NODE_FILE

_LARGEST_FLASH = 32 * 2**20


def pull(
    board: RunningBoard = "auto",
    *,
    out: Out = None,
    overwrite: Annotated[bool, flag(None, "Replace the run in --out.")] = False,
    from_flash: Annotated[
        bool, flag(None, "Read the flash with esptool, even if the firmware is dead.")
    ] = False,
    dump: Annotated[
        str | Path | None,
        Path,
        Argument(metavar="DUMP", help="With --from-flash: a dump made earlier."),
    ] = None,
) -> Run:
    """Collect a board's run, finished or not, into a folder.

    The board keeps training. `from_flash` needs no working firmware, but restarts the board.
    """
    reads = [Path(dump).expanduser()] if dump else board_files(board)

    def wanted(run: BoardRun) -> Claim:
        writes = [f"{task_of(run.recipe).folder}/{NODE_FILE}"] if run.examples.taught else []
        return Claim(
            run.recipe, run.examples, run.kind, overwrite, not overwrite, reads, writes, run.init
        )

    if from_flash or dump is not None:
        image = _read_dump(dump) if dump else read_partition(find_port(str(board)))
        pulled = read_stored_run(files_in_dump(image))
        return store(pulled, None, out, wanted(pulled))
    with attach(board) as attached:
        with showing_transfers(attached):
            pulled = attached.pull()
        run = store(pulled, attached.screen(), out, wanted(pulled))
        attached.mark_pulled()
        return run


def store(pulled: BoardRun, screen: bytes | None, out: str | Path | None, wanted: Claim) -> Run:
    """Save a pulled run. An earlier pull of the same run is brought up to date, not doubled."""
    with claim(out, wanted) as folder:
        if not has_ended(folder):
            return _write(folder, pulled, screen)
        held = UncheckedRun(folder)
        if held.manifest["weights_sha256"] == weights_sha256(pulled):
            # A board whose flash has lost what it was taught must not take that from the run.
            saved = saved_examples(folder, pulled.recipe)
            earlier = saved.taught if saved else None
            examples = pulled.examples.with_taught(pulled.examples.taught or earlier)
            if held.damage():
                return _write(folder, replace(pulled, examples=examples), screen)
            if examples.taught == earlier:
                say(f"{folder} holds this run already.")
            else:
                save_inputs(folder, held.recipe, examples)
                say(f"{folder} now also holds what the board has been taught since.")
            return Run(folder)
    with claim(out, replace(wanted, resume=False)) as folder:
        return _write(folder, pulled, screen)


def add_headers(run: Run) -> None:
    """The headers that build this run's firmware, for a run that was not exported here."""
    profile = run.manifest["board"]["profile"]
    try:
        prepare(run.recipe, run.examples, profile).write(run.path / names.HEADERS)
    except QaplaError as error:
        say(f"The run is saved, but without headers. {error}")


def _write(folder: Path, pulled: BoardRun, screen: bytes | None) -> Run:
    run = save_run(folder, pulled, screen)
    add_headers(run)
    for note in pulled.notes:
        say(note)
    if pulled.state not in names.ENDED:
        say(f"The board is at step {pulled.step:,} of {pulled.recipe.steps:,}: pull again later.")
    return run


def _read_dump(path: str | Path) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_LARGEST_FLASH + 1)
    except OSError as error:
        raise QaplaError(
            f"Cannot read the dump {path}: {error.strerror}.\n"
            "Name a file that esptool's read-flash wrote, or leave it out to read the board."
        ) from None
    if len(data) > _LARGEST_FLASH:
        raise QaplaError(f"{path} is larger than any board's flash, so it is not a dump.")
    return data
