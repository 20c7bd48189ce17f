"""Which run a folder holds, how far it has got, and which files are qapla's.

unfinished.json marks a folder from the start of a run until its manifest is written.
"""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from qapla.errors import QaplaError
from qapla.files import UNKNOWN, Record, sha256, write_text
from qapla.model.recipe import Recipe
from qapla.resources import notebooks_dir
from qapla.runs import names
from qapla.tasks import load_recipe, task_of

_REQUIRED = ("recipe", "board", "seed", "steps", "state", "weights_sha256", "corpus_sha256")
# Part of the format: stored manifests were hashed over just these.
_HASHED = (
    *_REQUIRED,
    *("format", "numpy_only", "split", "step", "diverged_step", "best_step", "val_bpc", "test_bpc"),
    *("parameters", "memory_bytes", "seconds", "instructions", "resumed_from_step", "continued"),
    *("notes", "warnings", "file_hashes", "layout_sha256", "tensors"),
)
# An untrained model of text scores within a few hundredths of a bit of guessing.
_CLEARLY_WORSE = 0.5  # bits


@contextmanager
def reading(file: Path) -> Iterator[Path]:
    """Any failure in the block is reported as damage to that file of a run."""
    try:
        yield file
    except (OSError, ValueError, KeyError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise QaplaError(
            f"{file} is missing or damaged: {cause}.\nRestore it from a copy, or {_repair(file)}."
        ) from None


def _repair(file: Path) -> str:
    again = "repeat the run's command with --overwrite"
    # Reading a damaged manifest again would end here again.
    stored = None if file.name == names.MANIFEST else stored_identity(file.parent)
    if stored is None or stored.board == names.NUMPY_ONLY:
        return again
    if file.name in (names.CURVES["host"], names.CURVES["numpy"]):
        return "remove it"
    return f"{again}. `train` and `run` can repair it with --resume, and `pull` with no option"


def read_manifest(folder: Path) -> dict[str, Any]:
    with reading(folder / names.MANIFEST) as file:
        manifest: dict[str, Any] = json.loads(file.read_bytes())
        if manifest["format"] > names.FORMAT:
            raise QaplaError(
                f"{folder} is in format {manifest['format']}, and this version reads up to "
                f"format {names.FORMAT}. Upgrade qapla."
            )
        if missing := [key for key in _REQUIRED if key not in manifest]:
            raise ValueError(f"it lacks {', '.join(missing)}")
        if not isinstance(manifest["board"]["kind"], str):
            raise ValueError("it names no board")
        try:
            recipe = Recipe.from_dict(manifest["recipe"])
        except QaplaError as error:
            raise ValueError(str(error).rstrip(".")) from None
        if "manifest_sha256" in manifest:
            if manifest["manifest_sha256"] != manifest_sha256(manifest):
                raise ValueError("its recipe or its results have been edited")
        elif not _agrees_with_folder(recipe, folder):
            raise ValueError(f"it and {names.RECIPE} disagree, so one of them has been edited")
        if "warnings" not in manifest:  # format 1, whose models guess symbols uniformly
            guessing = math.log2(recipe.vocabulary)
            if found := warnings(recipe, manifest.get("val_bpc"), guessing):
                manifest["warnings"] = found
    return manifest


def manifest_sha256(manifest: Mapping[str, Any]) -> str:
    """The hash of the recipe and the results. Labels may change, and keys may be added."""
    hashed = {key: manifest.get(key) for key in _HASHED}
    hashed["recipe"] = manifest["recipe"] | {"name": None}
    hashed |= {"init": manifest["init"]["weights_sha256"]} if "init" in manifest else {}
    # Some tools write 100.0 back as 100.
    numbers_alike = json.loads(json.dumps(hashed), parse_int=float)
    return sha256(json.dumps(numbers_alike, sort_keys=True).encode())


def warnings(recipe: Recipe, val_bpc: float | None, guessing: float) -> list[str]:
    """Problems with a run that finished without an error."""
    if val_bpc is None or val_bpc <= guessing + _CLEARLY_WORSE:
        return []
    return [
        f"The model is worse than guessing: {val_bpc:,.2f} {task_of(recipe).loss_unit} on "
        f"validation, against {guessing:.2f}. Learning rates that are too high are the usual cause."
    ]


def _agrees_with_folder(recipe: Recipe, folder: Path) -> bool:
    """Format 1 may have no hash of the manifest. Then recipe.toml or the headers must agree."""
    agreed = []
    with suppress(QaplaError):
        agreed.append(load_recipe(folder / names.RECIPE).replace(name=recipe.name) == recipe)
    with suppress(OSError):
        agreed.append(recipe.sha256.encode() in (folder / names.HEADER_FILES[0]).read_bytes())
    return any(agreed) or not agreed


class Identity(NamedTuple):
    """All that decides a run's result, and where it trains."""

    recipe: Recipe
    corpus_sha256: str
    board: str
    init_sha256: str | None = None

    def differences(self, other: "Identity") -> list[str]:
        """In words, how `other` differs. The recipe's name does not count."""
        ours, theirs = self.recipe.in_full(), other.recipe.in_full()
        found = [
            f"{key} {ours.get(key)}, not {theirs.get(key)}"
            for key in ours | theirs
            if key != "name" and ours.get(key) != theirs.get(key)
        ]
        if self.corpus_sha256 != other.corpus_sha256:
            found.insert(0, f"other {task_of(self.recipe).folder}")
        if self.init_sha256 != other.init_sha256:
            found.insert(0, "other starting weights" if self.init_sha256 else "a random start")
        if self.board != other.board:
            found.insert(0, f"board {self.board}, not {other.board}")
        return found


def mark_unfinished(folder: Path, identity: Identity | None) -> None:
    fields = identity and identity._asdict() | {"recipe": identity.recipe.to_dict()}
    write_text(folder / names.UNFINISHED, json.dumps(fields, indent=2) + "\n")


def stored_identity(folder: Path) -> Identity | None:
    """Which run the folder holds, finished or not; None if it does not say."""
    try:
        if (folder / names.MANIFEST).exists():
            fields = read_manifest(folder)
            board, init = fields["board"]["kind"], fields.get("init", {}).get("weights_sha256")
        else:
            fields = json.loads((folder / names.UNFINISHED).read_bytes())
            board, init = fields["board"], fields.get("init_sha256")
        return Identity(Recipe.from_dict(fields["recipe"]), fields["corpus_sha256"], board, init)
    except (OSError, ValueError, KeyError, TypeError, QaplaError):
        return None


def is_run_folder(folder: Path) -> bool:
    return stored_identity(folder) is not None


def has_ended(folder: Path) -> bool:
    """Whether it holds a run that finished or diverged, and so has nothing more to come."""
    try:
        return json.loads((folder / names.MANIFEST).read_bytes())["state"] in names.ENDED
    except (OSError, ValueError, KeyError, TypeError):
        return False


def flash_files(folder: Path) -> dict[Path, str]:
    """A stand-in's files, which it writes itself, each with its hash for the record.

    They count only if its run record or boot count is among them. One with no magic is UNKNOWN.
    """
    paths = (folder / name for name in names.FLASH)
    found = {p.name: (p, p.read_bytes()) for p in paths if p.is_file() and not p.is_symlink()}
    has_run = "run" in found and found["run"][1].startswith(b"QPRN")
    has_booted = "boots" in found and found["boots"][1][2:] == bytes(2)
    if not (has_run or has_booted):
        return {}
    return {
        path: sha256(data) if name in names.BARE_FLASH or b"QP".startswith(data[:2]) else UNKNOWN
        for name, (path, data) in found.items()
    }


def run_files(folder: Path) -> list[Path]:
    """Every file that a run may have written, except its stand-in's. The manifest is first."""
    fixed = (*names.FILES, names.INIT, names.UNFINISHED, *names.EXAMPLE_FILES, *names.HEADER_FILES)
    return [
        *(folder / name for name in fixed),
        *folder.glob(f"{names.NOTEBOOKS}/[0-9][0-9]*.ipynb"),
    ]


def run_record(folder: Path) -> Record:
    """The folder's record. A run that has none is assumed to have written the usual names.

    The first release kept no record, and a copy may have left it behind.
    """
    record = Record(folder)
    marks = (folder / name for name in (names.MANIFEST, names.UNFINISHED))
    if not any(map(record.wrote, marks)) and (identity := stored_identity(folder)):
        record.adopt(
            path
            for path in run_files(folder)
            if (path.suffix != ".ipynb" or (notebooks_dir() / path.name).exists())
            and (path.name != names.INIT or identity.init_sha256)
        )
    return record
