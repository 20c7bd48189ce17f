"""Taking a folder for a run: one writer at a time, and nothing destroyed unasked.

A folder is marked by unfinished.json from the start of a run until its manifest is written.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from qapla.corpus import Corpus
from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.model.recipe import Recipe
from qapla.runs import names
from qapla.runs.places import folder_name, numbered_folders, results_folder

# Names a folder that this process's parent has claimed for it, as the chain does for 16_train.
HELD_BY_PARENT = "QAPLA_HELD_FOLDER"


class Occupied(QaplaError):
    """The folder is in use, or holds something that the user has not asked to replace."""


@dataclass(frozen=True)
class Identity:
    """All that decides a run's result, and where it trains."""

    recipe: dict[str, Any]
    corpus_sha256: str
    board: str

    @classmethod
    def of(cls, recipe: Recipe, corpus: Corpus, board_kind: str) -> "Identity":
        return cls(json.loads(json.dumps(recipe.to_dict())), corpus.sha256, board_kind)

    def differences(self, other: "Identity") -> list[str]:
        """In words, how `other` differs. What a recipe is called makes no difference."""
        found = [
            f"{key} {value}, not {other.recipe.get(key)}"
            for key, value in self.recipe.items()
            if key != "name" and value != other.recipe.get(key)
        ]
        if self.corpus_sha256 != other.corpus_sha256:
            found.insert(0, "another text")
        if self.board != other.board:
            found.insert(0, f"board {self.board}, not {other.board}")
        return found


def default_name(recipe: Recipe, corpus: Corpus, board_kind: str) -> str:
    text = () if corpus.is_klingon else (corpus.name,)
    return folder_name(*text, recipe.name, board_kind, f"seed{recipe.seed}")


@contextmanager
def claim(
    out: str | Path | None, name: str, identity: Identity, *, overwrite: bool, resume: bool
) -> Iterator[Path]:
    """Hold a folder that is cleared for this run or, with `resume`, may already have it.

    With no `out` it is results/NAME, numbered if that is taken. `overwrite` may then have been
    meant for the board alone, so it spares every folder.
    """
    if out is not None and os.environ.get(HELD_BY_PARENT) == str(out):
        yield Path(out)
        return
    if out is not None:  # papermill passes `-p out 2024` on as a number
        with _claim(Path(str(out)).expanduser().resolve(), identity, overwrite, resume) as folder:
            yield folder
        return
    with ExitStack() as stack:
        if resume and (earlier := _latest_with(name, identity)):
            yield stack.enter_context(_claim(earlier, identity, overwrite, resume))
            return
        for candidate in numbered_folders(name):
            try:
                folder = stack.enter_context(_claim(candidate, identity, False, False))
            except Occupied:
                continue
            yield folder
            return


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if the process is killed."""
    lock = FileLock(folder / ".lock", timeout=0)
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


def mark_unfinished(folder: Path, identity: Identity | None) -> None:
    write_text(
        folder / names.UNFINISHED, json.dumps(identity and asdict(identity), indent=2) + "\n"
    )


def stored_identity(folder: Path) -> Identity | None:
    """Which run the folder holds, finished or not; None if it does not say."""
    try:
        if (folder / names.MANIFEST).exists():
            manifest = json.loads((folder / names.MANIFEST).read_bytes())
            return Identity(
                dict(manifest["recipe"]), manifest["corpus_sha256"], manifest["board"]["kind"]
            )
        return Identity(**json.loads((folder / names.UNFINISHED).read_bytes()))
    except (OSError, ValueError, KeyError, TypeError):
        return None


def is_run_folder(folder: Path) -> bool:
    """Whether a run has claimed it, so that its notebooks/ and text/ are that run's to replace."""
    marks = (names.UNFINISHED, names.CURVES["board"])
    return any((folder / mark).exists() for mark in marks) or bool(stored_identity(folder))


def has_ended(folder: Path) -> bool:
    """Whether it holds a run that finished or diverged, and so has nothing more to come."""
    try:
        return json.loads((folder / names.MANIFEST).read_bytes())["state"] in names.ENDED
    except (OSError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def _claim(folder: Path, identity: Identity, overwrite: bool, resume: bool) -> Iterator[Path]:
    _refuse_strangers(folder, overwrite)
    with locked(folder):
        stored = stored_identity(folder)
        differences = stored.differences(identity) if stored else ["an unreadable manifest"]
        if differences or not resume:
            if not overwrite:
                _refuse_to_lose(folder, differences)
            _clear(folder, identity)
        for leftover in folder.rglob(".*.partial*"):
            if leftover.relative_to(folder).parts[0] in (*names.FOLDERS, leftover.name):
                leftover.unlink()
        yield folder


def _latest_with(name: str, identity: Identity) -> Path | None:
    matches = [
        folder
        for folder in results_folder().glob(f"{name}*")
        if (stored := stored_identity(folder)) and not stored.differences(identity)
    ]
    return max(matches, key=lambda f: (not has_ended(f), f.stat().st_mtime_ns), default=None)


def _refuse_strangers(folder: Path, overwrite: bool) -> None:
    """A folder of the user's own may be shared, but its notebooks/ or text/ never replaced."""
    if folder.is_file():
        raise Occupied(f"{folder} is a file.\nName a folder with --out.")
    if is_run_folder(folder):
        return
    protected = names.FOLDERS if overwrite else (*names.FILES, *names.FOLDERS)
    if clashes := [name for name in protected if (folder / name).exists()]:
        cure = "" if set(clashes) & set(names.FOLDERS) else ", or pass --overwrite"
        raise Occupied(
            f"{folder} is not a run's folder, and a run would replace its {', '.join(clashes)}.\n"
            f"Choose another folder with --out{cure}."
        )


def _refuse_to_lose(folder: Path, differences: list[str]) -> None:
    has_manifest = (folder / names.MANIFEST).exists()
    if not has_manifest and not any((folder / names.BOARD_FLASH).glob("*")):
        return
    what = "a finished run" if has_ended(folder) else "an unfinished run"
    cure = "--overwrite to replace it, or choose another folder with --out"
    if differences:
        what += f" with {'; '.join(differences[:3])}"
    elif not has_ended(folder):
        cure = f"--resume to finish it, {cure}"
    raise Occupied(f"{folder} holds {what}.\nPass {cure}.")


def _clear(folder: Path, identity: Identity) -> None:
    """In an order that leaves, wherever it is cut, a folder that is ours and has no manifest."""
    mark_unfinished(folder, None)
    for name in names.FILES:
        (folder / name).unlink(missing_ok=True)
    for name in names.FOLDERS:
        if (folder / name).exists():
            shutil.rmtree(folder / name)
    mark_unfinished(folder, identity)
