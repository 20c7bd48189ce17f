"""Writing files safely: never half of one, and never over a file of the user's."""

import hashlib
import itertools
import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from qapla.errors import QaplaError
from qapla.progress import say

RECORD = ".qapla-written"
UNKNOWN = "unknown"  # in place of a hash: qapla wrote the file, but it may have changed since


class Occupied(QaplaError):
    """The folder is in use, or holds something that the user has not asked to replace."""


class Record:
    """The hashes of the files that qapla wrote in a folder. Only a file that matches is deleted.

    A line `[name, hash]` is added before each write, and `[name, null]` after each removal. Lines
    are only appended, so processes can share the record, and a crash can cut it anywhere.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hashes: dict[Path, set[str]] = {}
        self._unsaved = ""
        file = folder / RECORD
        for line in file.read_bytes().splitlines() if file.is_file() else ():
            with suppress(ValueError, TypeError):
                name, digest = json.loads(line)
                self._enter(folder / name, digest)

    @classmethod
    def over(cls, path: Path) -> Self | None:
        """The record that covers a file: its folder's, or that of the folder above."""
        return next((cls(up) for up in path.parents[:2] if (up / RECORD).is_file()), None)

    def files(self) -> list[Path]:
        """The files that qapla wrote and that are still there."""
        return list(filter(self.wrote, self._hashes))

    def wrote(self, path: Path) -> bool:
        return path in self._hashes and path.is_file() and not self._obstacle(path)

    def is_unchanged(self, path: Path) -> bool:
        return self.wrote(path) and sha256(path.read_bytes()) in self._hashes[path]

    def refuse_collisions(self, paths: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
        """Raise unless each of `paths` is free, or is qapla's own and none of the `inputs`."""
        inputs = [path for path in inputs if path.exists()]
        taken = {self._obstacle(self.folder / RECORD)}
        for path in paths:
            if path.exists() and any(map(path.samefile, inputs)):
                raise Occupied(
                    f"{path} is an input of this command, and would be replaced.\n"
                    "Move it, or choose another folder with --out."
                )
            is_foreign = path.is_file() and not self.wrote(path)
            taken.add(self._obstacle(path) or (path if is_foreign else None))
        if clashes := sorted(path.relative_to(self.folder).as_posix() for path in taken if path):
            listed = ", ".join(clashes[:5]) + (" and more" if clashes[5:] else "")
            raise Occupied(
                f"{self.folder} holds {listed}, which qapla did not write and would replace.\n"
                f"Move {'them' if clashes[1:] else 'it'}, or choose another folder with --out."
            )

    def add(self, hashes: Mapping[Path, str | None]) -> None:
        """Enter these files as written or, for None, as removed. `save` stores the entries."""
        for path, digest in hashes.items():
            self._enter(path, digest)
            self._unsaved += "\n" + json.dumps([path.relative_to(self.folder).as_posix(), digest])

    def adopt(self, paths: Iterable[Path]) -> None:
        """For a folder whose record is lost: these files may be renamed, but never deleted."""
        self.add({path: UNKNOWN for path in paths if path.is_file() and path not in self._hashes})

    def save(self) -> None:
        """Append the new entries. `write_bytes` then uses the record here and one level down."""
        self.folder.mkdir(parents=True, exist_ok=True)
        _write_durably(self.folder / RECORD, "ab", self._unsaved.encode())
        self._unsaved = ""

    def remove(self, paths: Iterable[Path]) -> None:
        """Delete those that qapla wrote. One that has changed since is renamed instead."""
        for path in list(filter(self.wrote, paths)):
            if self.is_unchanged(path):
                path.unlink()
            else:
                kept = path.rename(free_name(path.with_name(f"{path.name}.kept")))
                say(f"{path} may hold changes of yours, so it is kept as {kept.name}.")
            self.add({path: None})
        if self._unsaved:
            self.save()

    def _enter(self, path: Path, digest: str | None) -> None:
        if digest is None:
            self._hashes.pop(path, None)
        elif path.is_relative_to(self.folder) and ".." not in path.relative_to(self.folder).parts:
            self._hashes.setdefault(path, set()).add(digest)

    def _obstacle(self, path: Path) -> Path | None:
        """A link on the way to a file, a file in a folder's place, or a folder in the file's."""
        place = self.folder
        for part in path.relative_to(self.folder).parts:
            place /= part
            fits = place.is_file() if place == path else place.is_dir()
            if place.is_symlink() or (place.exists() and not fits):
                return place
        return None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def refuse_other_model(path: Path, held: str | None, may_replace: bool, written: str) -> None:
    """For a file that exists. `held` names its model, or is None if the file is the user's."""
    if held is None:
        raise QaplaError(f"{path} is not as qapla {written} it.\nMove it, or name another file.")
    if not may_replace:
        raise QaplaError(f"{path} holds another model.\nPass --overwrite, or name another file.")


def write_bytes(path: Path, data: bytes) -> None:
    """In a folder that has a record, the file is entered, and replaces none but qapla's own."""
    if record := Record.over(path):
        record.refuse_collisions([path])
        if path.exists() and not record.is_unchanged(path) and path.read_bytes() != data:
            record.remove([path])
        record.add({path: sha256(data)})
        record.save()
    with replacing(path) as scratch:
        _write_durably(scratch, "wb", data)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 with the line ends as given, on every system."""
    write_bytes(path, text.encode())


def _write_durably(path: Path, mode: str, data: bytes) -> None:
    with path.open(mode) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def numbered(path: Path, suffix: str = "") -> Iterator[Path]:
    """PATH, PATH-2, PATH-3 and so on, each with `suffix` after it."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return (path.with_name(f"{path.name}{number}{suffix}") for number in numbers)


def free_name(path: Path, suffix: str = "") -> Path:
    return next(each for each in numbered(path, suffix) if not os.path.lexists(each))
