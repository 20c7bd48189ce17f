"""Collecting a run that a board made by itself: over serial, or from its flash."""

from pathlib import Path

from qapla.board import BoardRun, read_stored_run
from qapla.board.chip import files_in_dump, find_port, read_partition
from qapla.errors import QaplaError
from qapla.prepare import prepare
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import Identity, claim, default_name, has_ended
from qapla.runs.saving import save_run, weights_sha256
from qapla.workflow.attaching import attach
from qapla.workflow.watching import showing_transfers

_LARGEST_FLASH = 32 * 2**20


def pull(
    board: str | Path = "auto",
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    from_flash: bool = False,
    dump: str | Path | None = None,
) -> Run:
    """Make a run's folder from what the board holds, finished or not. The board goes on.

    `from_flash` reads the storage partition with esptool instead, which needs no working firmware
    but restarts the board; `dump` is a file that was read so earlier.
    """
    if from_flash or dump is not None:
        image = _read_dump(dump) if dump else read_partition(find_port(str(board)))
        return store(read_stored_run(files_in_dump(image)), None, out, overwrite)
    with attach(board) as attached:
        with showing_transfers(attached):
            pulled = attached.pull()
        run = store(pulled, attached.screen(), out, overwrite)
        attached.mark_pulled()
        return run


def store(pulled: BoardRun, screen: bytes | None, out: str | Path | None, overwrite: bool) -> Run:
    """Save a pulled run. An earlier pull of the same run is brought up to date, not doubled."""
    identity = Identity.of(pulled.recipe.for_corpus(pulled.corpus), pulled.corpus, pulled.kind)
    name = default_name(pulled.recipe, pulled.corpus, pulled.kind)
    with claim(out, name, identity, overwrite=overwrite, resume=not overwrite) as folder:
        if not has_ended(folder):
            return _write(folder, pulled, screen)
        if Run(folder).manifest["weights_sha256"] == weights_sha256(pulled):
            say(f"{folder} holds this run already.")
            return Run(folder)
    with claim(out, name, identity, overwrite=False, resume=False) as folder:
        return _write(folder, pulled, screen)


def add_headers(run: Run) -> None:
    """The headers that build this run's firmware, for a run that was not exported here."""
    profile = run.manifest["board"]["profile"]
    try:
        prepare(run.recipe, run.corpus, run.path / names.HEADERS, profile)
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
