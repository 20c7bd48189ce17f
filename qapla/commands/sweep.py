"""A sweep: a run for each point of a grid, then a table, figures and a comparing notebook."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from qapla.analysis.group_plots import VARIANT
from qapla.chain import stages
from qapla.chain.execution import Execution, execute_all, usable_cores
from qapla.chain.sources import SIDE_BY_SIDE, TRAINING, Notebook
from qapla.commands.grid import READING, Point, as_grid, points_of, read_grid
from qapla.commands.request import Location, find_board, input_files
from qapla.commands.sweep_results import FIGURES, figure_files, rows_of, write_figures
from qapla.commands.variants import (
    Variants,
    plan_variant,
    train_variants,
    variant_claim,
    variant_points,
)
from qapla.errors import QaplaError
from qapla.files import Record, sha256, write_text
from qapla.model.own_layers import Layer
from qapla.options import Options
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import (
    claim,
    folder_name,
    locked,
    plan_clearing,
    refuse_workspace,
    results_folder,
)
from qapla.runs.manifest import is_run_folder
from qapla.runs.saving import save_inputs, save_recipe
from qapla.tables import table_to_csv
from qapla.tasks import task_of

TABLE = "sweep.csv"
COMPARISON = "comparison.ipynb"


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder, and the rows of its table."""

    path: Path
    rows: tuple[dict[str, Any], ...]
    _layers: Mapping[str, Mapping[str, Layer]] = field(default_factory=dict, repr=False)  # by run

    @property
    def runs(self) -> list[Run]:
        done = (row["run"] for row in self.rows if row["status"] != "failed")
        return [Run(self.path / name, layers=self._layers.get(name)) for name in done]

    @property
    def failures(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]


def sweep(
    grid: Mapping[str, Any] | str | Path,
    *,
    variants: Variants | None = None,
    jobs: int | None = None,
    **keywords: Any,
) -> Sweep:
    """Train every combination of a grid that `out` does not hold yet, and compare the runs.

    Each of the `variants` trains the grid again, in numpy. See docs/experiments.md.
    """
    options = Options.of("sweep", **keywords)
    if jobs is not None and jobs < 1:
        raise QaplaError(f"The number of jobs is {jobs}, but must be 1 or more.")
    values = as_grid(grid) if isinstance(grid, Mapping) else read_grid(grid)
    for key in options.stated(READING):  # an option replaces the grid's key of that name
        values.pop(key, None)
    points = points_of(values, options)
    points += [] if variants is None else variant_points(variants, values, options)
    if all(point.error for point in points):  # the table of an earlier sweep must stay
        raise QaplaError(f"No run of this sweep can start. {points[0].error}")
    board = find_board(options.board)
    folder = Path(options.out).expanduser().resolve() if options.out else results_folder() / "sweep"
    if is_run_folder(folder):
        raise QaplaError(f"{folder} holds a single run.\nGive the sweep a folder of its own.")
    refuse_workspace(folder)
    for point in points:
        _plan(point, board, folder)
    # Two points can be the same run, as a preset and a file that copies it are.
    points = list({point.name or id(point): point for point in points}.values())
    waiting = [point for point in points if point.status == "waiting" and point.request]
    in_numpy = [point for point in points if point.status == "waiting" and point.code]
    keys = [VARIANT] if variants else []
    keys += [key for key, choices in values.items() if key != "seed" and len(choices) > 1]
    reads = list({path for point in points for path in input_files(point.options)})
    reads += [] if isinstance(grid, Mapping) else [Path(grid).expanduser()]
    jobs = min(1 if board.port else jobs or usable_cores(), len(waiting))
    executions = _executions(waiting, folder, jobs)

    written = [folder / TABLE, folder / COMPARISON, *(each.output for each in executions)]
    written += [_recipe_file(folder, point) for point in waiting]
    written += figure_files(folder, keys)
    record = Record(folder)
    if (
        not record.wrote(folder / TABLE)
        and any(map(is_run_folder, folder.glob("*/")))
        and (folder / names.SWEEP_RECIPES).is_dir()
    ):
        record.adopt(written)  # format 1 kept no record, and a copy may have left it behind
    record.refuse_collisions(written, reads)
    for point in (*waiting, *in_numpy):
        wanted = variant_claim(point) if point.code else point.resolved.wanted()
        plan_clearing(folder / point.name, replace(wanted, reads=reads))

    with locked(folder):
        record.save()
        say(f"{len(waiting) + len(in_numpy)} of {len(points)} runs to do, in {folder}")
        _train(executions, folder, jobs, options.overwrite)
        train_variants(in_numpy, folder)
        layers = {point.name: point.code.recipe.layers for point in points if point.code}
        result = Sweep(folder, tuple(rows_of(points, folder, board.kind)), layers)
        cells = (list(row.values()) for row in result.rows)
        write_text(folder / TABLE, table_to_csv(list(result.rows[0]), cells))
        Record(folder).remove([folder / COMPARISON, *sorted((folder / FIGURES).glob("loss_by_*"))])
        if runs := [str(run.path) for run in result.runs]:
            stages.run_notebook(SIDE_BY_SIDE, folder / COMPARISON, {"runs": runs})
            write_figures(points, result.rows, folder, keys)
        return result


def _plan(point: Point, board: Location, folder: Path) -> None:
    """Name the point's folder, and see whether that holds its run already."""
    if point.error:
        point.fail(point.error)
        return
    if point.code:
        plan_variant(point, folder)
        return
    point.request = replace(point.resolved, board=board)
    recipe, examples, wanted = point.request.recipe, point.request.examples, point.request.wanted()
    identity = [recipe.to_dict(), examples.sha256 + (examples.held_back_sha256 or ""), board.kind]
    # Found by what it holds, since another version may have named it otherwise.
    place = next(filter(wanted.is_of, folder.glob(f"{point.stem}-*/")), None)
    digest = sha256(json.dumps(identity, sort_keys=True).encode())
    point.name = place.name if place else f"{point.stem}-{digest[:6]}"
    if place and wanted.resume:
        point.skip_if_done(place)


def _executions(points: list[Point], folder: Path, jobs: int) -> dict[Execution, list[Point]]:
    """Each run's training, and each notebook before it once for all the runs it is the same for."""
    served: dict[tuple[Notebook, str], list[Point]] = {}
    known: dict[Notebook, Notebook] = {}  # so that each is read once
    for point in points:
        recipe, examples = point.resolved.recipe, point.resolved.examples
        before, training, _ = stages.notebooks_for(recipe)
        for notebook in (known.setdefault(each, each) for each in (*before, training)):
            if notebook.name == TRAINING:
                served[notebook, point.name] = [point]
            elif {"recipe", task_of(recipe).options[0]} & set(notebook.parameters):
                shapes = (recipe.sha256[:6],) if "recipe" in notebook.parameters else ()
                name = folder_name(examples.name, examples.sha256[:6], *shapes)
                served.setdefault((notebook, name), []).append(point)

    def execution(notebook: Notebook, name: str, first: Point) -> Execution:
        output = folder / names.NOTEBOOKS / f"{notebook.name}-{name}.ipynb"
        files = {"recipe": str(_recipe_file(folder, first)), "out": str(folder / first.name)}
        environment = {"QAPLA_THREADS": "1"} if jobs > 1 else {}
        parameters = first.resolved.parameters(**files)
        if first.options.has_table:
            parameters = first.resolved.saved_parameters(folder / first.name)
        return Execution(notebook, output, parameters, environment)

    return {execution(*key, group[0]): group for key, group in served.items()}


def _train(served: dict[Execution, list[Point]], folder: Path, jobs: int, overwrite: bool) -> None:
    def on_failure(execution: Execution, error: QaplaError) -> None:
        for point in served[execution]:
            point.fail(error)

    trained = {each: group[0] for each, group in served.items() if each.name == TRAINING}
    for point in trained.values():
        save_recipe(point.resolved.recipe, _recipe_file(folder, point))
        if point.options.has_table:  # a notebook's parameters can only name files
            with claim(folder / point.name, point.resolved.wanted()) as place:
                save_inputs(place, point.resolved.recipe, point.resolved.examples)
    shared = [each for each in served if each not in trained]
    execute_all([e for e in shared if overwrite or not e.succeeded_before()], None, on_failure)
    execute_all([e for e in trained if trained[e].status == "waiting"], jobs, on_failure)
    for point in trained.values():
        if point.status == "waiting":
            point.status = "finished"
            if not point.resolved.wanted().is_of(folder / point.name):
                point.fail(f"{TRAINING} did not train this run. Does it pass on every option?")


def _recipe_file(folder: Path, point: Point) -> Path:
    return folder / names.SWEEP_RECIPES / f"{point.name}.toml"
