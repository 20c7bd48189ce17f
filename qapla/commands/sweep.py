"""A sweep: a run for each point of a grid, then a table, figures and a comparing notebook."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qapla.chain.chain import declared, run_notebook, stages
from qapla.chain.execution import Execution, execute_all, usable_cores
from qapla.chain.sources import SIDE_BY_SIDE, TRAINING, Notebook
from qapla.commands.shared.figures import figure_files, swept_keys, write_figures
from qapla.commands.shared.grid import SOURCES, Point, as_grid, points_of, read_grid, without_stated
from qapla.commands.shared.inputs import KLINGON, input_files
from qapla.commands.shared.request import Location, Request, find_board, make_request
from qapla.commands.train import refuse_diverged
from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import Claim, locked, plan_clearing, refuse_workspace
from qapla.runs.earlier import sweep_record
from qapla.runs.identity import has_ended, is_run_folder
from qapla.runs.places import folder_name, results_folder
from qapla.runs.run import UncheckedRun
from qapla.runs.saving import save_recipe
from qapla.runs.tables import table_to_csv
from qapla.written import Record

TABLE = "sweep.csv"
COMPARISON = "comparison.ipynb"
_RESULTS = ("val_bpc", "test_bpc", "parameters", "memory_bytes", "seconds", "weights_sha256")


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
    wanted: Claim | None = None
    parameters: dict[str, object] = field(default_factory=dict)

    def fail(self, error: object) -> None:
        self.status, self.error = "failed", str(error)
        values = " ".join(f"{key}={value}" for key, value in self.point.values.items())
        say(f"Failed: {values}\n{error}")


def sweep(
    grid: Mapping[str, Any] | str | Path, *, jobs: int | None = None, **keywords: Any
) -> Sweep:
    """Train every combination of the grid that `out` does not hold yet. See docs/commands.md."""
    options = Options.of("sweep", **keywords)
    if jobs is not None and jobs < 1:
        raise QaplaError(f"--jobs is {jobs}, but must be 1 or more.")
    values = as_grid(grid) if isinstance(grid, Mapping) else read_grid(grid)
    values = without_stated(values, options)
    points = points_of(values, options)
    _refuse_hopeless(points, options)
    location = find_board(options.board)
    out = options.out
    folder = Path(out).expanduser().resolve() if out else results_folder() / "sweep"
    if is_run_folder(folder):
        raise QaplaError(f"{folder} holds a single run.\nGive the sweep a folder of its own.")
    refuse_workspace(folder)
    earlier = [run.name for run in folder.glob("*/")]
    planned = [_plan(point, location, folder, options, earlier) for point in points]
    # Two points can be the same run, as a preset and a file that copies it are.
    entries = list({entry.name or id(entry): entry for entry in planned}.values())
    waiting = [entry for entry in entries if entry.status == "waiting"]
    reads = _input_files(grid, points, options)
    record = sweep_record(folder)
    keys = swept_keys(values)
    record.refuse_collisions([*_own_files(waiting, folder), *figure_files(folder, keys)], reads)
    for entry in waiting:
        assert entry.wanted
        plan_clearing(folder / entry.name, replace(entry.wanted, reads=reads))
    with locked(folder):
        record.save()
        record.remove_scratch()
        say(f"{len(waiting)} of {len(entries)} runs to do, in {folder}")
        _train(waiting, folder, 1 if location.port else jobs or usable_cores())
        result = _conclude(entries, folder, location.kind)
        write_figures(folder, result.rows, keys)
        return result


def _input_files(grid: object, points: list[Point], options: Options) -> list[Path]:
    each = (replace(options, recipe=p.values["recipe"], **p.data_options) for p in points)
    named = [Path(grid).expanduser()] if isinstance(grid, str | Path) else []
    return named + list({path for one in each for path in input_files(one)})


def _own_files(waiting: list[_Entry], folder: Path) -> list[Path]:
    """All that the sweep will write, but for its runs' folders."""
    executed = [_executed(folder, notebook, name) for notebook, name, _ in _stages(waiting)]
    recipes = [_recipe_file(folder, entry) for entry in waiting]
    return [*(folder / name for name in (TABLE, COMPARISON)), *recipes, *executed]


def _recipe_file(folder: Path, entry: _Entry) -> Path:
    return folder / names.SWEEP_RECIPES / f"{entry.name}.toml"


def _executed(folder: Path, notebook: Notebook, name: str) -> Path:
    return folder / names.NOTEBOOKS / f"{notebook.name}-{name}.ipynb"


def _refuse_hopeless(points: list[Point], options: Options) -> None:
    """A mistake that spoils every run must not replace the table of an earlier sweep."""
    errors = []
    for point in points:
        try:
            _request(point, options)
            return
        except QaplaError as error:
            errors.append(error)
    raise QaplaError(f"No run of this sweep can start. {errors[0]}")


def _request(point: Point, options: Options) -> Request:
    if point.inputs is None:
        raise QaplaError(point.error)
    recipe, examples = point.inputs
    given: dict[str, Any] = {"readings" if recipe.job else "corpus": examples}
    return make_request(
        replace(options, recipe=recipe, resume=not options.overwrite, board="virtual", **given)
    )


def _plan(
    point: Point,
    board: Location,
    folder: Path,
    options: Options,
    earlier: list[str],
) -> _Entry:
    entry = _Entry(point)
    try:
        request = replace(_request(point, options), board=board)
        entry.wanted = wanted = request.wanted()
        # Found by what it holds, since another version may have named it otherwise.
        stem = point.name(board.kind).rpartition("-")[0]
        alike = (n for n in earlier if n.rpartition("-")[0] == stem and wanted.is_of(folder / n))
        entry.name = next(alike, point.name(board.kind))
        place = folder / entry.name
        if not options.overwrite and has_ended(place) and wanted.is_of(place):
            refuse_diverged(run := UncheckedRun(place))
            entry.status = "waiting" if run.damage() else "skipped"
    except QaplaError as error:
        entry.fail(error)
        return entry
    # Notebooks are given files, where the request has what was read from them.
    asked = replace(replace(request.options, readings=options.readings), **point.data_options)
    entry.parameters = replace(request, options=asked).parameters(
        recipe=str(_recipe_file(folder, entry)), out=str(place)
    )
    return entry


def _stages(entries: list[_Entry]) -> list[tuple[Notebook, str, list[_Entry]]]:
    """Each stage once for all the runs that it cannot tell apart, and then each run's training."""
    before, training, _ = stages(*(entry.wanted.recipe.head for entry in entries if entry.wanted))
    shared = [(each, *group) for each in before for group in _groups(each, entries).items()]
    return [*shared, *((training, entry.name, [entry]) for entry in entries)]


def _train(entries: list[_Entry], folder: Path, jobs: int) -> None:
    environment = {"QAPLA_THREADS": "1"} if min(jobs, len(entries)) > 1 else {}
    for entry in entries:
        assert entry.wanted
        save_recipe(entry.wanted.recipe, _recipe_file(folder, entry))
    served: dict[Execution, list[_Entry]] = {}
    for notebook, name, group in _stages(entries):
        output, given = _executed(folder, notebook, name), declared(notebook, group[0].parameters)
        served[Execution(notebook, output, given, environment, output.stem)] = group

    def on_failure(execution: Execution, error: QaplaError) -> None:
        for entry in served[execution]:
            entry.fail(error)

    shared = [each for each in served if each.name != TRAINING]
    redo = any(entry.parameters["overwrite"] for entry in entries)
    execute_all([each for each in shared if redo or not each.succeeded_before()], None, on_failure)
    ready = [
        e for e, group in served.items() if e.name == TRAINING and group[0].status == "waiting"
    ]
    execute_all(ready, jobs, on_failure)
    for entry in entries:
        if entry.status == "waiting":
            assert entry.wanted
            entry.status = "finished"
            if not entry.wanted.is_of(folder / entry.name):
                entry.fail(f"{TRAINING} did not train this run. Does it pass on every option?")


def _groups(notebook: Notebook, entries: list[_Entry]) -> dict[str, list[_Entry]]:
    """The entries by what the notebook depends on: nothing, the text, or also the shapes."""
    takes = notebook.parameters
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
    Record(folder).remove([folder / COMPARISON])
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
        "corpus": _data_name(point),
        "recipe": _short_name(point.values["recipe"]),
        "seed": point.inputs[0].seed if point.inputs else None,
        **{key: _plain(value) for key, value in point.values.items() if key not in SOURCES},
        **{key: manifest.get(key) for key in _RESULTS},
        "error": entry.error or None,
        "warning": " ".join(manifest.get("warnings", ())) or None,
    }


def _data_name(point: Point) -> str:
    if readings := point.data_options.get("readings"):
        return str(readings.name)
    unnamed = point.inputs[1].name if point.inputs else KLINGON
    return "+".join(file.name for file in point.data_options["corpus"] or ()) or unnamed


def _short_name(recipe: object) -> str:
    return recipe.name if isinstance(recipe, Recipe) else Path(str(recipe)).name


def _plain(value: object) -> object:
    """A value of the grid, even a refused one, as JSON can hold it."""
    is_finite = isinstance(value, float) and math.isfinite(value)
    return value if is_finite or isinstance(value, int | str) else str(value)
