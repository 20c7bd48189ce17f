"""Taking a folder for a run: one writer at a time, and nothing destroyed unasked."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from qapla.board.standin import wait_for_board
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.files import UNKNOWN, Occupied, Record, numbered
from qapla.model.recipe import Recipe
from qapla.progress import say
from qapla.resources import workspace_folder
from qapla.runs import names
from qapla.runs.manifest import (
    Identity,
    flash_files,
    has_ended,
    is_run_folder,
    mark_unfinished,
    run_files,
    run_record,
    stored_identity,
)
from qapla.runs.run import UncheckedRun, is_complete
from qapla.runs.saving import inputs_in_place, saved_examples, saved_init
from qapla.tasks import task_of

REFERENCE = "reference"
_LOCK = ".lock"


def results_folder() -> Path:
    return workspace_folder() / "results"


def stored_runs() -> list[Path]:
    """The user's own runs in results/, finished or not, oldest first."""
    marks = [
        mark
        for name in (names.MANIFEST, names.UNFINISHED)
        for mark in results_folder().glob(f"*/{name}")
    ]
    folders = (mark.parent for mark in sorted(marks, key=lambda mark: mark.stat().st_mtime_ns))
    return [folder for folder in dict.fromkeys(folders) if folder.name != REFERENCE]


def shown(path: Path) -> Path:
    """The path relative to the workspace, if it is inside."""
    root = workspace_folder()
    return path.relative_to(root) if path.is_relative_to(root) else path


def folder_name(*words: object) -> str:
    """The words as a name that is safe on every system, whatever they hold."""
    encoding = sys.getfilesystemencoding()
    texts = (str(word).encode(encoding, "replace").decode(encoding) for word in words)
    return "-".join(re.sub(r"[^\w.]+", "_", text).strip("._")[:40] for text in texts)


@dataclass(frozen=True)
class Claim:
    """A run that is to be written, and what the user allows it to do to a folder."""

    recipe: Recipe
    examples: Examples
    board_kind: str
    overwrite: bool = False
    resume: bool = False
    reads: Sequence[Path] = ()  # the command's inputs
    writes: Sequence[str] = ()  # its files, beside those that every run has
    init: Init | None = None
    can_resume: bool = False  # the command has that option, so advice may name it

    @property
    def identity(self) -> Identity:
        recipe, init = self.examples.fit(self.recipe), self.init.sha256 if self.init else None
        return Identity(recipe, self.examples.sha256, self.board_kind, init)

    @property
    def usual_name(self) -> str:
        data = () if self.examples.is_default else (self.examples.name,)
        return folder_name(*data, self.recipe.name, self.board_kind, f"seed{self.recipe.seed}")

    def differences(self, folder: Path) -> list[str]:
        """In words, how the run in `folder` differs from this one."""
        if (stored := stored_identity(folder)) is None:
            return [f"a damaged {names.MANIFEST} or {names.UNFINISHED}, or one of a later release"]
        if found := stored.differences(self.identity):
            return found
        held_back = self.examples.held_back_sha256
        saved = saved_examples(folder, self.recipe) if held_back else None
        is_other = (
            saved and saved.sha256 == self.examples.sha256 and saved.held_back_sha256 != held_back
        )
        return [f"other {task_of(self.recipe).folder} to test on"] if is_other else []

    def is_of(self, folder: Path) -> bool:
        return not self.differences(folder)

    def find(self, out: str | Path | None, name: str | None = None) -> Path | None:
        """The folder that holds this run: `out`, or else the latest under its name in results/."""
        places = (
            [Path(out).expanduser()]
            if out
            else results_folder().glob(f"{name or self.usual_name}*")
        )
        matches = filter(self.is_of, places)
        return max(matches, key=lambda f: (not has_ended(f), f.stat().st_mtime_ns), default=None)


@contextmanager
def claim(out: str | Path | None, wanted: Claim, name: str | None = None) -> Iterator[Path]:
    """Hold a folder that is cleared for this run or, with `resume`, may already have it.

    Without `out` it is results/NAME, numbered if that is taken. `overwrite` then replaces no
    folder, because it may have been meant for the board.
    """
    earlier = None if out else wanted.find(None, name)
    if chosen := out or (wanted.resume and earlier):
        with _claim(Path(chosen).expanduser().resolve(), wanted) as folder:
            yield folder
        return
    with ExitStack() as stack:
        for candidate in numbered(results_folder() / (name or wanted.usual_name)):
            if not is_run_folder(candidate):
                with suppress(Occupied):
                    folder = stack.enter_context(
                        _claim(candidate, replace(wanted, overwrite=False, resume=False))
                    )
                    break
        if wanted.can_resume and earlier and not has_ended(earlier):
            say(
                f"results/{earlier.name} holds this run, unfinished, and --resume would finish it. "
                f"Starting again in results/{folder.name}."
            )
        yield folder


@contextmanager
def _claim(folder: Path, wanted: Claim) -> Iterator[Path]:
    with locked(folder, lambda: plan_clearing(folder, wanted)):
        wait_for_board(folder / names.BOARD_FLASH)
        record, stale = plan_clearing(folder, wanted)
        record.save()
        is_kept = wanted.is_of(folder) and (wanted.resume or not stale)
        if is_kept and has_ended(folder) and not is_complete(folder):
            say(f"{UncheckedRun(folder).damage()} Repairing it.")
        if is_kept:
            record.remove(stale)
        else:
            # The mark is blank meanwhile, so a crash cannot leave the old flash under the new run.
            mark_unfinished(folder, None)
            record.remove(stale)
            mark_unfinished(folder, wanted.identity)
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

    Raises if the user would lose a file, or a run that they have not asked to replace.
    """
    refuse_workspace(folder)
    record, flash, task = run_record(folder), flash_files(folder), task_of(wanted.recipe)
    own = [
        path for path in run_files(folder) if record.wrote(path) and path.name != names.UNFINISHED
    ]
    if not is_run_folder(folder):
        _refuse_other_commands_files(record, own)
    record.add(flash)
    in_place = inputs_in_place(folder, wanted.recipe, wanted.examples)
    examples = [f"{task.folder}/{name}" for name in task.files]
    written = [*names.FILES, names.UNFINISHED, *examples, *names.HEADER_FILES]
    written += [names.INIT] if wanted.init else []
    has_results = any(record.wrote(folder / name) for name in (names.MANIFEST, names.WEIGHTS))
    has_begun, is_same = has_results or has_ended(folder) or bool(flash), wanted.is_of(folder)
    # If the marks are lost, the saved recipe and examples still say which run it is.
    is_unmarked = not (is_run_folder(folder) or (folder / names.MANIFEST).exists())
    is_same_unmarked = (
        is_unmarked and len(in_place) > len(examples) and record.is_unchanged(folder / names.RECIPE)
    )
    if saved_init(folder, wanted.recipe, wanted.init):
        in_place.add(folder / names.INIT)
    elif wanted.init or record.wrote(folder / names.INIT):
        is_same_unmarked = False
    if (wanted.resume and (is_same or is_same_unmarked)) or (is_same and not has_begun):
        # Even a damaged run stays until the files that repair it are at hand.
        stale = [path for path, digest in flash.items() if digest == UNKNOWN]
        if has_ended(folder) and not UncheckedRun(folder).damage():
            written, stale = [], []
    elif has_begun and not wanted.overwrite:
        raise _occupied(folder, wanted)
    else:
        old_flash = filter(record.wrote, (folder / name for name in names.FLASH))
        stale = [*(path for path in own if path not in in_place), *old_flash]
    touched = {*stale, *(folder / name for name in (*written, *wanted.writes))}
    record.refuse_collisions(touched - in_place, wanted.reads)
    return record, stale


def _occupied(folder: Path, wanted: Claim) -> Occupied:
    what = "a finished run" if has_ended(folder) else "an unfinished run"
    fix = "--overwrite to replace it, or choose another folder with --out"
    task, differences = task_of(wanted.recipe), wanted.differences(folder)
    if differences:
        what += f" with {'; '.join(differences[:3])}"
    kept = {
        f"other {task.folder}": f" with this folder as --{task.options[0]}",
        "other starting weights": f" with its {names.INIT} as --init",
    }
    if wanted.can_resume and not has_ended(folder) and kept.keys() >= set(differences):
        fix = f"--resume{' and'.join(kept[each] for each in differences)} to finish it, {fix}"
    return Occupied(f"{folder} holds {what}.\nPass {fix}.")


def _refuse_other_commands_files(record: Record, own: Sequence[Path]) -> None:
    """A sweep's notebooks and an export's headers can have the same names as a run's."""
    folder = record.folder
    if any(path.match(f"{names.SWEEP_RECIPES}/*.toml") for path in record.files()):
        raise Occupied(f"{folder} holds a sweep.\nGive the run a folder of its own with --out.")
    if own and all(path.parent.name == names.HEADERS for path in own):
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
