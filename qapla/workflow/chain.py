"""The chain: every notebook from the corpus to the report, through papermill."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Unpack

from qapla.model.presets import DEFAULT
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import HELD_BY_PARENT, has_ended, locked
from qapla.runs.saving import save_inputs
from qapla.workflow.execution import Execution
from qapla.workflow.inputs import RecipeSource, say_notes
from qapla.workflow.notebooks import (
    SIDE_BY_SIDE,
    TRAINING,
    Notebook,
    notebooks_in,
    notebooks_in_use,
)
from qapla.workflow.parallel import execute_all
from qapla.workflow.request import Options, Request, make_request


def run(recipe: RecipeSource = DEFAULT, **options: Unpack[Options]) -> Run:
    """Execute the whole chain, and return the folder of its results. See docs/commands.md."""
    return run_request(make_request(recipe, **options))


def run_request(request: Request) -> Run:
    before, training, after = stages()
    with request.claim() as folder:
        say(f"Writing to {folder}")
        say_notes(request.corpus.name, request.corpus.notes)
        save_inputs(folder, request.recipe, request.corpus)
        offered = {
            **training_parameters(request),
            "recipe": str(folder / names.RECIPE),
            "corpus": None if request.corpus.is_klingon else str(folder),
            "out": str(folder),
        }
        is_reported = has_ended(folder) and (folder / names.REPORT).exists()
        # Nothing is flashed or trained until every derivation has passed its checks.
        _execute(before, folder, offered, skip_done=True)
        _execute([training], folder, offered, skip_done=has_ended(folder))
        offered = {"run": str(folder), "board": request.board.port}
        _execute(after, folder, offered, skip_done=is_reported)
        return Run(folder)


def analyse(run: Run | str | Path) -> Run:
    """Execute the notebooks that follow training on a run's folder, and write its report."""
    run = Run.of(run)
    with locked(run.path):
        _execute(stages()[2], run.path, {"run": str(run.path)}, skip_done=False)
    return run


def run_notebook(
    name: str, output: str | Path, parameters: Mapping[str, object] | None = None
) -> None:
    """Execute one notebook, such as `05_embeddings`, and save the result as `output`."""
    execute_all([Execution(Notebook(notebooks_in_use(), name), Path(output), parameters)])


def stages() -> tuple[list[Notebook], Notebook, list[Notebook]]:
    """The notebooks before training, training, and those after it. Their names order them."""
    folder = notebooks_in_use()
    notebooks = notebooks_in(folder)
    return (
        [notebook for notebook in notebooks if notebook.name < TRAINING],
        Notebook(folder, TRAINING),
        [notebook for notebook in notebooks if TRAINING < notebook.name < SIDE_BY_SIDE],
    )


def training_parameters(request: Request) -> dict[str, object]:
    """The request in the notebooks' terms, but for where its recipe, text and results are."""
    return {
        "encoding": None,
        "fold_rare": False,
        "steps": request.recipe.steps,
        "seed": request.recipe.seed,
        "board": request.board.port or request.board.kind,
        "overwrite": request.overwrite,
        "resume": request.resume,
        "checkpoint_every": request.checkpoint_every,
        "profile": request.profile,
        "display": request.display.kind,
        "sda": request.display.sda,
        "scl": request.display.scl,
        "display_offset": request.display.column_offset,
    }


def declared(notebook: Notebook, offered: Mapping[str, object]) -> dict[str, object]:
    """Those of the offered parameters that the notebook takes."""
    return {name: offered[name] for name in notebook.parameters() if name in offered}


def _execute(
    notebooks: Iterable[Notebook],
    folder: Path,
    offered: Mapping[str, object],
    skip_done: bool,
) -> None:
    """Executed copies are cleared with the folder, so one that is there is from this very run."""
    executions = [
        Execution(
            notebook,
            folder / names.NOTEBOOKS / notebook.ipynb.name,
            declared(notebook, offered),
            {HELD_BY_PARENT: str(folder)},
        )
        for notebook in notebooks
    ]
    execute_all([each for each in executions if not (skip_done and each.succeeded_before())])
