"""Reading a run's folder."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.corpus import Corpus, load_corpus, load_saved_corpus
from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.model.recipe import Recipe
from qapla.runs import names
from qapla.runs.tables import Curve, curve_from_csv, curve_to_csv

_REQUIRED = ("recipe", "board", "seed", "steps", "state", "weights_sha256", "corpus_sha256")


class Run:
    """A run's folder. It needs nothing outside itself, so it can be moved and shared."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        if self.path.name == names.MANIFEST:
            self.path = self.path.parent
        if not (self.path / names.MANIFEST).is_file():
            raise QaplaError(_why_no_run(Path(path), self.path))
        with self._reading(names.MANIFEST) as file:
            self.manifest: dict[str, Any] = json.loads(file.read_bytes())
            if self.manifest["format"] > names.FORMAT:
                raise QaplaError(
                    f"{path} is in format {self.manifest['format']}, and this version reads up to "
                    f"format {names.FORMAT}. Upgrade qapla."
                )
            if missing := [key for key in _REQUIRED if key not in self.manifest]:
                raise ValueError(f"it lacks {', '.join(missing)}")
            self.board_kind: str = self.manifest["board"]["kind"]

    @classmethod
    def of(cls, run: "Run | str | Path") -> "Run":
        return run if isinstance(run, Run) else cls(run)

    def __repr__(self) -> str:
        return f"<Run {self.name!r} on the {self.board_kind} board>"

    @property
    def name(self) -> str:
        return self.path.name

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe with the settings that were in force."""
        with self._reading(names.MANIFEST):
            return Recipe.from_dict(self.manifest["recipe"])

    @cached_property
    def corpus(self) -> Corpus:
        """The text it learned from. A folder may leave Klingon out: that can be built again."""
        folder = self.path / names.TEXT
        corpus = load_saved_corpus(folder) if folder.exists() else load_corpus()
        if corpus.sha256 != self.manifest["corpus_sha256"]:
            raise QaplaError(
                f"The text that this run learned from is not in {folder}.\n"
                "Restore that folder from a copy, or pull the run again."
            )
        return corpus

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """The best model, flat, in the layout's order; read-only."""
        if self.manifest["weights_sha256"] is None:
            raise QaplaError(
                f"{self.path} has no model: its run had not reached the first evaluation.\n"
                "Pull it again later, or train again."
            )
        with self._reading(names.WEIGHTS) as file:
            data = file.read_bytes()
            if hashlib.sha256(data).hexdigest() != self.manifest["weights_sha256"]:
                raise ValueError("its hash is not the one in the manifest")
            return np.frombuffer(data, "<f4")

    @cached_property
    def samples(self) -> list[str]:
        """What the board generated with its best model."""
        with self._reading(names.SAMPLES) as file:
            return file.read_text(encoding="utf-8").split("\n")[:-1]

    @cached_property
    def stages(self) -> list[dict[str, Any]]:
        """Where the board evaluated or sampled: `step`, `val_bpc`, `seconds` and `samples`."""
        with self._reading(names.STAGES) as file:
            return list(json.loads(file.read_bytes()))

    @property
    def screen(self) -> bytes | None:
        """The display's bytes when the run was pulled; None if it came from a dump of flash."""
        file = self.path / names.SCREEN
        return file.read_bytes() if file.exists() else None

    def has_curve(self, source: str) -> bool:
        return (self.path / _curve_file(source)).exists()

    def curve(self, source: str = "board") -> Curve:
        """The columns of the loss history of the `board`, the `host` engine or `numpy`."""
        if source != "board" and not self.has_curve(source):
            raise QaplaError(
                f"The run {self.name} has no {source} curve yet. The notebook 17_compare makes it."
            )
        with self._reading(_curve_file(source)) as file:
            return curve_from_csv(file.read_text(encoding="utf-8"))

    def write_curve(self, source: str, curve: Mapping[str, ArrayLike]) -> None:
        self.write_file(_curve_file(source), curve_to_csv(curve))

    def write_file(self, name: str, content: str | bytes) -> None:
        """Add a file, whole or not at all."""
        write_bytes(self.path / name, content.encode() if isinstance(content, str) else content)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise QaplaError(
                f"{self.path / name} is missing or damaged: {cause}.\n"
                "Restore it from a copy, or train or pull the run again."
            ) from None


def _curve_file(source: str) -> str:
    if source not in names.CURVES:
        raise QaplaError(f"There is no {source!r} curve. Choose {', '.join(names.CURVES)}.")
    return names.CURVES[source]


def _why_no_run(given: Path, folder: Path) -> str:
    if (folder / names.UNFINISHED).exists():
        return f"The run in {given} has not finished.\nRepeat its command with --resume."
    cause = "it is a file" if folder.is_file() else "there is no such folder"
    if folder.is_dir():
        cause = f"it has no {names.MANIFEST}"
    return (
        f"{given} is not a run: {cause}.\n"
        "Name a folder made by `qapla run`, `qapla train`, `qapla pull` or the notebook 16_train."
    )
