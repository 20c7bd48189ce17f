"""What a notebook calls to check its parameters, find its inputs and show progress."""

import ast
import atexit
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qapla.errors import QaplaError
from qapla.progress import progress

if TYPE_CHECKING:
    from qapla.corpus import Corpus
    from qapla.model.recipe import Recipe
    from qapla.runs import Run

__all__ = [
    "check_parameters",
    "open_corpus",
    "open_inputs",
    "open_run",
    "open_runs",
    "progress",
    "scratch_folder",
]

_INJECTED_CELL_START = "# Parameters\n"


def check_parameters() -> None:
    """Refuse a parameter that the notebook does not declare, or a word given for a flag.

    Call it in the first cell after the one tagged `parameters`, or in the very first if there is
    none. Papermill runs its own cell of assignments in between, which is found in the history.
    """
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    earlier_cells = shell.user_ns["In"][:-1] if shell else []
    if shell and earlier_cells and earlier_cells[-1].startswith(_INJECTED_CELL_START):
        from qapla.workflow.inputs import check_flag

        refuse_unknown(assigned_names(earlier_cells[-1]), assigned_names(earlier_cells[-2]))
        for name in re.findall(r"(?m)^(\w+) = (?:True|False)\b", earlier_cells[-2]):
            check_flag(name, shell.user_ns[name])


def assigned_names(source: str) -> list[str]:
    """The names that a cell of parameters sets, in order."""
    return [
        node.id
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]


def refuse_unknown(given: Sequence[str], declared: Sequence[str]) -> None:
    """Raise if any of the `given` parameters is not among the `declared`."""
    if unknown := [name for name in given if name not in declared]:
        raise QaplaError(
            f"Unknown parameter: {', '.join(unknown)}.\n"
            f"This notebook takes {', '.join(declared) or 'no parameters'}."
        )


def open_corpus(
    corpus: str | None = None, encoding: str | None = None, fold_rare: bool = False
) -> "Corpus":
    """The text of a file or of a run's folder; Klingon if `corpus` is None."""
    from qapla.workflow.inputs import choose_corpus

    return choose_corpus(corpus, encoding, fold_rare)


def open_inputs(
    recipe: str = "quick",
    corpus: str | None = None,
    encoding: str | None = None,
    fold_rare: bool = False,
    steps: int | None = None,
    seed: int | None = None,
) -> tuple["Recipe", "Corpus"]:
    """A recipe, fitted to its text, and that text."""
    from qapla.workflow.inputs import choose_inputs

    return choose_inputs(recipe, corpus, encoding, fold_rare, steps, seed)


def open_run(run: str | None = None) -> "Run":
    """The run in that folder. For None, the latest in results/, trained now if there is none."""
    return open_runs([] if run is None else [run])[-1]


def open_runs(runs: Sequence[str] | str) -> list["Run"]:
    """The runs in those folders. For none, all in results/, oldest first, and at least one."""
    from qapla.runs import Run
    from qapla.runs.places import finished_runs, workspace_folder

    def find(folder: Path) -> Path:
        """JupyterLab starts a kernel in notebooks/, where `results/NAME` should work too."""
        beside = workspace_folder() / folder
        return beside if beside.exists() and not folder.exists() else folder

    if isinstance(runs, str):  # all that papermill's -p can pass
        runs = [runs] if find(Path(runs)).exists() else runs.split(",")
    if folders := runs or finished_runs():
        return [Run(find(Path(str(folder)))) for folder in folders]

    from qapla.workflow.training import train

    print("There is no run in results/ yet, so this trains the default one, as 16_train does.")
    return [train()]


def scratch_folder() -> Path:
    """An empty folder that lasts as long as the kernel."""
    folder = Path(tempfile.mkdtemp(prefix="qapla-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
