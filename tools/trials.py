"""Trains and measures presets in a folder, so that an interrupted measurement can resume."""

import hashlib
import json
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import qapla
from qapla.bench.quality import Scores
from qapla.bench.standins import xtensa_compiler
from qapla.chain.sources import notebooks_in_use
from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.model.recipe import Recipe
from qapla.resources import firmware_dir
from qapla.runs import Run
from qapla.runs.claim import results_folder
from qapla.runs.curves import evaluations
from qapla.tasks.text.corpus import Corpus
from qapla.toolchain.host import host_compiler
from qapla.toolchain.xtensa import missing_tools

_CODE = {".py", ".ipynb", ".jinja", ".c", ".h", ".S", ".ld"}
_GENERATED = {"build", "managed_components", ".ipynb_checkpoints"}


def code_folders() -> list[Path]:
    return [Path(qapla.__file__).parent, firmware_dir(), notebooks_in_use(), Path(__file__).parent]


def fingerprint() -> str:
    """A hash of what a figure depends on: the code, Python's packages and the compilers."""
    packages = sorted({f"{each.name} {each.version}" for each in distributions()})
    compilers = host_compiler().identity, missing_tools() or xtensa_compiler()
    digest = hashlib.sha256(repr((sys.version, packages, compilers)).encode())
    for folder in code_folders():
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.suffix in _CODE and path.is_file() and not _GENERATED & set(name.parts):
                digest.update(repr((name.as_posix(), path.read_bytes())).encode())
    return digest.hexdigest()[:12]


class Trials:
    """The folder is named by the fingerprint, so nothing that other code made is found in it."""

    def __init__(self) -> None:
        self.folder = results_folder() / "reproduce" / fingerprint()

    def folder_of(self, recipe: Recipe) -> Path:
        return self.folder / f"{recipe.name}-{recipe.products}"

    def train(self, recipe: Recipe, corpus: Corpus, seeds: Sequence[int]) -> list[Scores]:
        """A sweep: papermill executes the training notebook once for each seed."""
        with self._unchanged_code(recipe) as folder:
            sweep = qapla.sweep({"recipe": [recipe], "seed": list(seeds)}, out=folder / "sweep")
        if sweep.failures:
            raise QaplaError(f"A run of {recipe.name} failed. {sweep.failures[0]['error']}")
        assert all(run.examples.sha256 == corpus.sha256 for run in sweep.runs)
        return list(map(_scores, sweep.runs))

    def kept(self, recipe: Recipe, name: str, measure: Callable[[], Any]) -> Any:
        """What `measure` returns, or returned before."""
        file = self.folder_of(recipe) / f"{name}.json"
        if not file.exists():
            with self._unchanged_code(recipe):
                write_text(file, json.dumps(measure(), indent=1) + "\n")
        return json.loads(file.read_bytes())

    @contextmanager
    def _unchanged_code(self, recipe: Recipe) -> Iterator[Path]:
        """Kernels and compilers read the sources as they go, so an edit spoils the work in hand."""
        try:
            yield self.folder_of(recipe)
        finally:
            if fingerprint() != self.folder.name:
                shutil.rmtree(self.folder_of(recipe), ignore_errors=True)
                raise QaplaError("The code changed while it was being measured. Start again.")


def _scores(run: Run) -> Scores:
    steps, bits = evaluations(run.curve())
    by_step = dict(zip(steps.tolist(), bits.tolist(), strict=True))
    return Scores(by_step, run.manifest["best_step"], run.manifest["test_bpc"])
