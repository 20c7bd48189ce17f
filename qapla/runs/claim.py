"""Taking a folder for a run: one writer at a time, and nothing destroyed unasked."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from qapla.board.standin import wait_for_board
from qapla.data import Examples
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.progress import say
from qapla.runs import names
from qapla.runs.earlier import run_record
from qapla.runs.examples import evaluates_on_others, example_files
from qapla.runs.identity import (
    Identity,
    flash_files,
    has_ended,
    is_run_folder,
    mark_unfinished,
    stored_identity,
)
from qapla.runs.places import folder_name, numbered_folders, results_folder
from qapla.runs.run import UncheckedRun, is_complete
from qapla.runs.saving import inputs_in_place
from qapla.written import UNKNOWN, Occupied, Record

# Names a folder that this process's parent has claimed for it, as the chain does for 16_train.
HELD_BY_PARENT = "QAPLA_HELD_FOLDER"
_LOCK = ".lock"


@dataclass(frozen=True)
class Claim:
    """A run that is to be written, and what the user allows it to do to a folder."""

    recipe: Recipe
    corpus: Examples
    board_kind: str
    overwrite: bool = False
    resume: bool = False
    reads: Sequence[Path] = ()  # the command's inputs
    writes: Sequence[str] = ()  # its files, beside those that every run has

    @property
    def identity(self) -> Identity:
        return Identity.of(self.recipe.for_corpus(self.corpus), self.corpus, self.board_kind)

    @property
    def usual_name(self) -> str:
        text = () if self.corpus.is_klingon else (self.corpus.name,)
        return folder_name(*text, self.recipe.name, self.board_kind, f"seed{self.recipe.seed}")

    def is_of(self, folder: Path) -> bool:
        stored = stored_identity(folder)
        return stored is not None and not self.differences(stored, folder)

    def would_resume(self, out: str | Path | None) -> bool:
        """Whether `claim` would find this run, in `out` or under its usual name."""
        found = _latest_with(self.usual_name, self) if out is None else Path(out).expanduser()
        return found is not None and self.is_of(found)

    def differences(self, stored: Identity, folder: Path) -> list[str]:
        """In words, how the run in `folder` differs from this one."""
        if found := stored.differences(self.identity):
            return found
        return ["other readings to test on"] if evaluates_on_others(folder, self.corpus) else []


@contextmanager
def claim(out: str | Path | None, wanted: Claim, name: str | None = None) -> Iterator[Path]:
    """Hold a folder that is cleared for this run or, with `resume`, may already have it.

    With no `out` it is results/NAME, numbered if that is taken. `overwrite` may then have been
    meant for the board alone, so it spares every folder.
    """
    if out is not None and os.environ.get(HELD_BY_PARENT) == str(out):
        yield Path(out)
        return
    name = name or wanted.usual_name
    earlier = _latest_with(name, wanted) if out is None else None
    if chosen := out if out is not None else wanted.resume and earlier:
        with _claim(Path(chosen).expanduser().resolve(), wanted) as folder:
            yield folder
        return
    afresh = replace(wanted, overwrite=False, resume=False)
    with ExitStack() as stack:
        for candidate in numbered_folders(name):
            with suppress(Occupied):
                folder = stack.enter_context(_claim(candidate, afresh))
                break
        if earlier and earlier != folder and not has_ended(earlier):
            say(
                f"results/{earlier.name} holds this run, unfinished; --resume would go on with it. "
                f"Starting again in results/{folder.name}."
            )
        yield folder


@contextmanager
def locked(folder: Path, check: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if the process is killed.

    `check` may refuse the folder before the lock has left a file there.
    """
    file = folder / _LOCK
    if folder.is_file():
        raise Occupied(f"{folder} is a file.\nName a folder with --out.")
    if file.is_symlink() or file.is_dir() or (file.exists() and file.stat().st_size):
        Record(folder).refuse_collisions([file])
    if not file.exists():
        check()
    lock = FileLock(file, timeout=0)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise Occupied(
            f"Another run is writing to {folder} now.\nWait for it, or choose another --out."
        ) from None
    except OSError as error:
        raise QaplaError(
            f"Cannot write to {folder}: {error.strerror}.\nChoose another folder with --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def plan_clearing(folder: Path, wanted: Claim) -> tuple[Record, list[Path]]:
    """The folder's record, and what has to go before the run writes there. Changes nothing.

    Raises if the run would cost the user a file, or a run that is kept.
    """
    refuse_workspace(folder)
    record, flash = run_record(folder), flash_files(folder)
    _refuse_other_commands_files(record)
    record.add(flash)
    in_place = inputs_in_place(folder, wanted.recipe, wanted.corpus)
    written = [*names.FILES, names.UNFINISHED, *example_files(wanted.corpus), *names.HEADER_FILES]
    if wanted.resume and (wanted.is_of(folder) or _has_lost_its_mark(record, wanted, in_place)):
        # Even a damaged run stays until the files that mend it are at hand.
        stale = [path for path, digest in flash.items() if digest == UNKNOWN]
        if has_ended(folder) and not UncheckedRun(folder).damage():
            written, stale = [], []
    else:
        if not wanted.overwrite:
            _refuse_to_lose(folder, wanted, record)
        own = _run_files(record)
        results = sorted(own - in_place - set(flash), key=lambda path: path.name != names.MANIFEST)
        stale = [*results, *flash]
    touched = {*stale, *(folder / name for name in (*written, *wanted.writes))}
    record.refuse_collisions(touched - in_place, wanted.reads)
    return record, stale


def _run_files(record: Record) -> set[Path]:
    """Of the recorded files, those with a run's names. Other commands may share the record."""
    fixed = (*names.FILES, *names.TEXT_FILES, *names.READINGS_FILES, *names.HEADER_FILES)
    paths = [record.folder / name for name in (*fixed, *names.FLASH)]
    return set(filter(record.wrote, [*paths, *record.folder.glob(f"{names.NOTEBOOKS}/*.ipynb")]))


def _refuse_other_commands_files(record: Record) -> None:
    """A sweep's notebooks and an export's headers can have the very names that a run's have."""
    folder = record.folder
    if is_run_folder(folder):
        return
    if any(path.match(f"{names.SWEEP_RECIPES}/*.toml") for path in record.files()):
        raise Occupied(f"{folder} holds a sweep.\nGive the run a folder of its own with --out.")
    headers, found = {folder / name for name in names.HEADER_FILES}, _run_files(record)
    if found and found <= headers:
        raise Occupied(
            f"{folder / names.HEADERS} holds exported headers, which a run would replace.\n"
            "Move them, or choose another folder with --out."
        )


def refuse_workspace(folder: Path) -> None:
    if (folder / names.NOTEBOOKS / "jupytext.toml").exists():
        raise Occupied(
            f"{folder} is a workspace, and executed notebooks would be mixed with its own.\n"
            "Choose another folder with --out, such as results/mine."
        )


@contextmanager
def _claim(folder: Path, wanted: Claim) -> Iterator[Path]:
    with locked(folder, lambda: plan_clearing(folder, wanted)):
        wait_for_board(folder / names.BOARD_FLASH)
        record, stale = plan_clearing(folder, wanted)
        record.save()
        record.remove_scratch()
        if wanted.resume and wanted.is_of(folder):
            if has_ended(folder) and not is_complete(folder):
                say(f"{UncheckedRun(folder).damage()} Making it again.")
            record.remove(stale)
        else:
            # In an order that leaves, wherever it is cut, no manifest and no other run's flash.
            mark_unfinished(folder, None)
            record.remove(stale)
            mark_unfinished(folder, wanted.identity)
        yield folder


def _has_lost_its_mark(record: Record, wanted: Claim, in_place: set[Path]) -> bool:
    """Whether only the saved recipe and examples still say that the folder holds this run."""
    folder = record.folder
    is_unmarked = not (stored_identity(folder) or (folder / names.MANIFEST).exists())
    has_inputs = len(in_place) == 1 + len(example_files(wanted.corpus))
    return is_unmarked and has_inputs and record.is_unchanged(folder / names.RECIPE)


def _latest_with(name: str, wanted: Claim) -> Path | None:
    matches = filter(wanted.is_of, results_folder().glob(f"{name}*"))
    return max(matches, key=lambda f: (not has_ended(f), f.stat().st_mtime_ns), default=None)


def _refuse_to_lose(folder: Path, wanted: Claim, record: Record) -> None:
    has_results = any(record.wrote(folder / name) for name in (names.MANIFEST, names.WEIGHTS))
    if not (has_results or has_ended(folder) or flash_files(folder)):
        return
    stored = stored_identity(folder)
    what = "a finished run" if has_ended(folder) else "an unfinished run"
    cure = "--overwrite to replace it, or choose another folder with --out"
    if stored is None:
        what = f"a run whose {names.MANIFEST if has_results else names.UNFINISHED} is damaged"
    elif differences := wanted.differences(stored, folder):
        what += f" with {'; '.join(differences[:3])}"
        if differences == ["another text"] and not has_ended(folder):
            cure = f"--resume --corpus {folder} to finish it on the text that it has, {cure}"
    elif not has_ended(folder):
        cure = f"--resume to finish it, {cure}"
    raise Occupied(f"{folder} holds {what}.\nPass {cure}.")
