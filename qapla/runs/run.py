"""Reading a run's folder."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.files import sha256, write_bytes
from qapla.model.own_layers import Absent, Layer, lacks_layers, layer_shapes, with_layers
from qapla.model.recipe import Recipe
from qapla.options import flag_of
from qapla.runs import names
from qapla.runs.curves import Curve, curve_from_csv, curve_to_csv
from qapla.runs.manifest import has_ended, read_manifest, reading, run_record, stored_identity
from qapla.runs.tensors import read_init
from qapla.tasks import task_of
from qapla.tasks.task import Task

_UNTHINNED_STEPS = 100_000


class Run:
    """A run's folder. It needs nothing outside itself, so it can be moved and shared."""

    def __init__(self, path: str | Path, *, layers: Mapping[str, Layer] | None = None) -> None:
        """`layers` are those that `train_numpy` was given, without which its model cannot run."""
        self.path = Path(path).expanduser().resolve()
        if self.path.name == names.MANIFEST:
            self.path = self.path.parent
        if not (self.path / names.MANIFEST).is_file():
            raise QaplaError(_why_no_run(Path(path), self.path))
        self.manifest = read_manifest(self.path)
        self.board_kind: str = self.manifest["board"]["kind"]
        self._layers = self._own_layers(layers)
        self._check()

    def _own_layers(self, given: Mapping[str, Layer] | None) -> Mapping[str, Layer]:
        with reading(self.path / names.MANIFEST):
            stored = dict(self.manifest["numpy_only"]["layers"]) if self.is_numpy_only else {}
            if given is None:
                return {place: Absent(**layer) for place, layer in stored.items()}
        if (
            found := layer_shapes(with_layers(Recipe.from_dict(self.manifest["recipe"]), given))
        ) != stored:
            raise QaplaError(
                f"The run {self.name} was trained with the layers {stored}, and these are {found}."
            )
        return given

    def _check(self) -> None:
        """The rest is checked when it is read, and a folder may be shared without its weights."""
        if self.manifest["weights_sha256"] and (self.path / names.WEIGHTS).exists():
            _ = self.weights

    def _checked(self, file: Path) -> bytes:
        """Its bytes. A manifest of format 1 may have a hash for the weights alone."""
        data = file.read_bytes()
        if file.suffix != ".bin":
            data = data.replace(b"\r\n", b"\n")  # as git may check it out on Windows
        hashes = self.manifest.get("file_hashes", {names.WEIGHTS: self.manifest["weights_sha256"]})
        if file.name in hashes and hashes[file.name] != sha256(data):
            raise ValueError("its hash is not the one in the manifest")
        return data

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
        return with_layers(Recipe.from_dict(self.manifest["recipe"]), self._layers)

    @property
    def task(self) -> Task[Any]:
        return task_of(self.recipe)

    @cached_property
    def examples(self) -> Examples:
        """The text or readings that it learned from."""
        return read_examples(self.path, self.task, self.manifest["corpus_sha256"])

    @property
    def is_numpy_only(self) -> bool:
        return self.board_kind == names.NUMPY_ONLY

    @property
    def board_name(self) -> str:
        return "numpy-only trainer" if self.is_numpy_only else f"{self.board_kind} board"

    @property
    def title(self) -> str:
        return f"{self.recipe.name} on {self.examples.name}, {self.board_name}"

    @property
    def has_model(self) -> bool:
        """False before its first evaluation, and without the code of a user's own layers."""
        return self.manifest["weights_sha256"] is not None and not lacks_layers(self.recipe)

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        """The best model, flat, in the layout's order; read-only."""
        if self.manifest["weights_sha256"] is None:
            raise QaplaError(
                f"{self.path} has no model: its run had not reached the first evaluation.\n"
                "Pull it again later, or train again."
            )
        with reading(self.path / names.WEIGHTS) as file:
            return np.frombuffer(self._checked(file), "<f4")

    @cached_property
    def init(self) -> Init | None:
        """The weights that it started from; None if they were random, or are not kept."""
        if "init" not in self.manifest:
            return None
        with reading(self.path / names.INIT) as file:
            init = read_init(file, self.recipe)
            if init.sha256 != self.manifest["init"]["weights_sha256"]:
                raise ValueError("its hash is not the one in the manifest")
        return replace(init, source=self.manifest["init"]["source"])

    @property
    def how_to_vary(self) -> str:
        """The options that train it again, but unlike --from may be combined with others."""
        init = f", {self.path / names.INIT} as --init" * ("init" in self.manifest)
        data = f"{self.path} as {flag_of(self.task.options[0])}"
        return f"pass {self.path / names.RECIPE} as --recipe{init}, and {data}"

    @property
    def lacks_init(self) -> bool:
        """It began from a model that an earlier release did not keep, so it cannot be repeated."""
        return bool(self.manifest.get("continued")) and "init" not in self.manifest

    @property
    def start(self) -> str | None:
        """In words, what it started from, unless that was random weights."""
        if not self.manifest.get("continued"):
            return None
        source = self.manifest.get("init", {}).get("source") or "an earlier model"
        return f"not from scratch, but from the weights of {source}"

    @cached_property
    def samples(self) -> list[str]:
        """What the board generated with its best model."""
        with reading(self.path / names.SAMPLES) as file:
            end = names.SAMPLE_ENDS[self.manifest["format"]]
            return self._checked(file).decode().split(end)[:-1]

    @cached_property
    def stages(self) -> list[dict[str, Any]]:
        """Where the board evaluated or sampled: `step`, `val_bpc`, `seconds` and `samples`."""
        with reading(self.path / names.STAGES) as file:
            return list(json.loads(self._checked(file)))

    @property
    def screen(self) -> bytes | None:
        """The display's bytes when the run was pulled; None if it came from a dump of flash."""
        with reading(self.path / names.SCREEN) as file:
            return self._checked(file) if file.exists() else None

    def has_curve(self, source: str) -> bool:
        return self._curve_path(source).exists()

    def _curve_path(self, source: str) -> Path:
        """The run's own curve is asked for as the board's, even if numpy alone trained it."""
        return self.path / _curve_file(
            "numpy" if source == "board" and self.is_numpy_only else source
        )

    def curve(self, source: str = "board") -> Curve:
        """The columns of the loss history of the `board`, the `host` engine or `numpy`."""
        if source != "board" and not self.has_curve(source):
            raise QaplaError(
                f"The run {self.name} has no {source} curve yet. The notebook 17_compare makes it."
            )
        with reading(self._curve_path(source)) as file:
            curve = curve_from_csv(self._checked(file).decode())
            # A long history is thinned, and a board that lost part of one says so in its notes.
            rows, steps = len(curve["step"]), self.manifest.get("step", 0)
            is_whole = self.manifest["state"] == "finished" and not self.manifest.get("notes")
            if source == "board" and is_whole and rows < min(steps, _UNTHINNED_STEPS):
                raise ValueError(f"it has {rows:,} rows for {steps:,} steps")
            return curve

    def write_curve(self, source: str, curve: Mapping[str, ArrayLike]) -> None:
        self.write_file(_curve_file(source), curve_to_csv(curve))

    def write_file(self, name: str, content: str | bytes) -> None:
        """Add a file, whole or not at all."""
        run_record(self.path).save()
        write_bytes(self.path / name, content.encode() if isinstance(content, str) else content)


class UncheckedRun(Run):
    """A run that opens even if its weights are damaged."""

    def _check(self) -> None:
        pass

    def damage(self) -> str | None:
        """What is wrong with the first of its files that cannot be read, if any."""
        try:
            _ = self.manifest["weights_sha256"] and self.weights
            _ = self.examples, self.samples, self.stages, self.screen, self.curve(), self.init
        except QaplaError as error:
            return str(error).partition("\n")[0]
        return None


def read_examples(run: Path, task: Task[Examples], digest: str) -> Examples:
    """The examples in a run's folder, which must have that hash."""
    examples = task.load(run / task.folder)
    if examples.sha256 != digest:
        raise QaplaError(
            f"The {task.folder} that this run learned from cannot be found in {run / task.folder}."
            "\nRestore that folder from a copy, or repeat the run's command with --overwrite."
        )
    return examples


def is_complete(folder: Path) -> bool:
    """Whether it holds a run that has ended, and that training again would not repair."""
    if not has_ended(folder):
        return False
    run = UncheckedRun(folder)
    # Training again would not bring back the model that a continued run began from.
    return run.lacks_init or not run.damage()


def _curve_file(source: str) -> str:
    if source not in names.CURVES:
        raise QaplaError(f"There is no {source!r} curve. Choose {', '.join(names.CURVES)}.")
    return names.CURVES[source]


def _why_no_run(given: Path, folder: Path) -> str:
    if (folder / names.UNFINISHED).exists():
        stored = stored_identity(folder)
        fix = "To finish it, train it again with --resume."
        if not (folder / names.RECIPE).exists():  # `upload` saves nothing until the run has ended
            fix = (
                "Repeat its command or, if a real board has the run, use `qapla pull --board auto`."
            )
        if stored and stored.board == names.NUMPY_ONLY:
            fix = "numpy saves no checkpoints, so call qapla.train_numpy or qapla.sweep again."
        return f"The run in {given} has not finished.\n{fix}"
    cause = "it is a file" if folder.is_file() else "there is no such folder"
    if folder.is_dir():
        cause = f"it has no {names.MANIFEST}"
    return (
        f"{given} is not a run: {cause}.\n"
        "Name a folder made by `qapla run`, `qapla train`, `qapla pull` or the notebook 16_train."
    )
