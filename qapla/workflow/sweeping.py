"""A sweep: a run for each point of a grid, one table, and a notebook that compares them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from qapla.board.chip import Display
from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.model.recipe import Recipe
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import has_ended, locked
from qapla.runs.places import folder_name, results_folder
from qapla.runs.saving import save_recipe
from qapla.runs.tables import table_to_csv
from qapla.workflow.chain import declared, run_notebook, stages, training_parameters
from qapla.workflow.execution import Execution
from qapla.workflow.grid import SOURCES, Point, as_grid, points_of, read_grid
from qapla.workflow.inputs import KLINGON
from qapla.workflow.notebooks import SIDE_BY_SIDE, Notebook
from qapla.workflow.parallel import execute_all, usable_cores
from qapla.workflow.request import Location, Request, locate, make_request
from qapla.workflow.training import refuse_diverged

TABLE = "sweep.csv"
COMPARISON = "comparison.ipynb"
_RESULTS = ("val_bpc", "test_bpc", "parameters", "memory_bytes", "seconds", "weights_sha256")


class SweepOptions(TypedDict, total=False):
    """As for `train`, and the same for every run."""

    overwrite: bool
    encoding: str | None
    fold_rare: bool
    checkpoint_every: int | None
    profile: str | None
    display: Display


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder, and the rows of its table."""

    path: Path
    rows: tuple[dict[str, Any], ...]

    @property
    def runs(self) -> list[Run]:
        return [Run(self.path / row["run"]) for row in self.rows if row["status"] != "failed"]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]


@dataclass
class _Entry:
    """A point on its way through the sweep."""

    point: Point
    name: str = ""
    status: str = "waiting"  # then finished, skipped or failed
    error: str = ""
    parameters: dict[str, object] = field(default_factory=dict)

    def fail(self, error: object) -> None:
        self.status, self.error = "failed", str(error)
        values = " ".join(f"{key}={value}" for key, value in self.point.values.items())
        say(f"Failed: {values}\n{error}")


def sweep(
    grid: Mapping[str, Any] | str | Path,
    *,
    board: str = "virtual",
    out: str | Path | None = None,
    jobs: int | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Train every combination of the grid that `out` does not hold yet. See docs/commands.md."""
    if jobs is not None and jobs < 1:
        raise QaplaError(f"--jobs is {jobs}, but must be 1 or more.")
    values = as_grid(grid) if isinstance(grid, Mapping) else read_grid(grid)
    points = points_of(values, options.get("encoding"), options.get("fold_rare", False))
    _refuse_hopeless(points, options)
    location = locate(board)
    folder = Path(out).expanduser().resolve() if out else results_folder() / "sweep"
    if (folder / names.MANIFEST).exists() or (folder / names.UNFINISHED).exists():
        raise QaplaError(f"{folder} holds a single run.\nGive the sweep a folder of its own.")
    with locked(folder):
        planned = [_plan(point, location, folder, options) for point in points]
        # Two points can be the same run, as a preset and a file that copies it are.
        entries = list({entry.name or id(entry): entry for entry in planned}.values())
        waiting = [entry for entry in entries if entry.status == "waiting"]
        say(f"{len(waiting)} of {len(entries)} runs to do, in {folder}")
        _train(waiting, folder, 1 if location.port else jobs or usable_cores())
        return _conclude(entries, folder, location.kind)


def _refuse_hopeless(points: list[Point], options: SweepOptions) -> None:
    """A mistake that spoils every run must not replace the table of an earlier sweep."""
    errors = []
    for point in points:
        try:
            _request(point, options)
            return
        except QaplaError as error:
            errors.append(error)
    raise QaplaError(f"No run of this sweep can start. {errors[0]}")


def _request(point: Point, options: SweepOptions) -> Request:
    if point.inputs is None:
        raise QaplaError(point.error)
    recipe, corpus = point.inputs
    return make_request(recipe, corpus=corpus, resume=not options.get("overwrite"), **options)


def _plan(point: Point, board: Location, folder: Path, options: SweepOptions) -> _Entry:
    entry = _Entry(point)
    try:
        request = _request(point, options)
        entry.name = point.name(board.kind)
        if has_ended(folder / entry.name) and not request.overwrite:
            refuse_diverged(Run(folder / entry.name))
            entry.status = "skipped"
            return entry
    except QaplaError as error:
        entry.fail(error)
        return entry
    recipe_file = folder / "recipes" / f"{entry.name}.toml"
    save_recipe(request.recipe, recipe_file)
    entry.parameters = {
        **training_parameters(replace(request, board=board)),
        "recipe": str(recipe_file),
        "corpus": point.corpus_file,
        "encoding": options.get("encoding"),
        "fold_rare": options.get("fold_rare", False),
        "out": str(folder / entry.name),
    }
    return entry


def _train(entries: list[_Entry], folder: Path, jobs: int) -> None:
    """Each stage once for all the runs that it cannot tell apart, and then each run's training."""
    before, training, _ = stages()
    environment = {"QAPLA_THREADS": "1"} if min(jobs, len(entries)) > 1 else {}
    served: dict[Execution, list[_Entry]] = {}

    def execution_for(notebook: Notebook, group: list[_Entry], name: str) -> Execution:
        output = folder / names.NOTEBOOKS / f"{notebook.name}-{name}.ipynb"
        parameters = declared(notebook, group[0].parameters)
        execution = Execution(notebook, output, parameters, environment, output.stem)
        served[execution] = group
        return execution

    def on_failure(execution: Execution, error: QaplaError) -> None:
        for entry in served[execution]:
            entry.fail(error)

    shared = [
        execution_for(notebook, group, name)
        for notebook in before
        for name, group in _groups(notebook, entries).items()
    ]
    redo = any(entry.parameters["overwrite"] for entry in entries)
    execute_all([each for each in shared if redo or not each.succeeded_before()], None, on_failure)
    waiting = [entry for entry in entries if entry.status == "waiting"]
    execute_all([execution_for(training, [each], each.name) for each in waiting], jobs, on_failure)
    for entry in waiting:
        if entry.status == "waiting":
            entry.status = "finished"


def _groups(notebook: Notebook, entries: list[_Entry]) -> dict[str, list[_Entry]]:
    """The entries by what the notebook depends on: nothing, the text, or also the shapes."""
    takes = notebook.parameters()
    groups: dict[str, list[_Entry]] = {}
    for entry in entries if {"recipe", "corpus"} & set(takes) else ():
        assert entry.point.inputs is not None
        recipe, corpus = entry.point.inputs
        shapes = (recipe.sha256[:6],) if "recipe" in takes else ()
        groups.setdefault(folder_name(corpus.name, corpus.sha256[:6], *shapes), []).append(entry)
    return groups


def _conclude(entries: list[_Entry], folder: Path, kind: str) -> Sweep:
    result = Sweep(folder, tuple(_row(entry, folder, kind) for entry in entries))
    rows = [list(row.values()) for row in result.rows]
    write_text(folder / TABLE, table_to_csv(list(result.rows[0]), rows))
    (folder / COMPARISON).unlink(missing_ok=True)
    if runs := [str(run.path) for run in result.runs]:
        run_notebook(SIDE_BY_SIDE, folder / COMPARISON, {"runs": runs})
    return result


def _row(entry: _Entry, folder: Path, kind: str) -> dict[str, Any]:
    point = entry.point
    manifest = {} if entry.status == "failed" else Run(folder / entry.name).manifest
    return {
        "run": entry.name or None,
        "status": entry.status,
        "board": kind,
        "corpus": Path(point.corpus_file).name if point.corpus_file else KLINGON,
        "recipe": _short_name(point.values["recipe"]),
        "seed": point.inputs[0].seed if point.inputs else None,
        **{key: _plain(value) for key, value in point.values.items() if key not in SOURCES},
        **{key: manifest.get(key) for key in _RESULTS},
        "error": entry.error or None,
    }


def _short_name(recipe: object) -> str:
    return recipe.name if isinstance(recipe, Recipe) else Path(str(recipe)).name


def _plain(value: object) -> object:
    """A value of the grid, even a refused one, as JSON can hold it."""
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, int | str) else str(value)
