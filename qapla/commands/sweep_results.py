"""What a sweep shows of its runs: the rows of its table, and its figures."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from qapla.analysis.group_plots import (
    FORMATS,
    VARIANT,
    Drawn,
    loss_by_cost,
    loss_by_value,
    vector_bytes,
)
from qapla.analysis.groups import Group, grouped
from qapla.bench.standins import instructions_per_step
from qapla.commands.grid import SOURCES, Point
from qapla.errors import QaplaError
from qapla.files import sha256, write_bytes, write_text
from qapla.model.layout import multiply_adds_per_step
from qapla.model.recipe import Recipe
from qapla.options import is_table, sources
from qapla.progress import say
from qapla.runs import Run, names
from qapla.tables import table_to_csv
from qapla.tasks.text import KLINGON
from qapla.tasks.text.corpus import Corpus
from qapla.toolchain.xtensa import require_tools

FIGURES = "figures"
_COSTS = ("instructions", "multiply_adds", "step")
_RESULTS = ("val_bpc", "test_bpc", "parameters", "memory_bytes", "seconds", "weights_sha256")

Row = dict[str, Any]


def rows_of(points: Sequence[Point], folder: Path, kind: str) -> list[Row]:
    """With variants, each row has a label. The grid's own runs go by their recipe's."""
    # A variant's own settings are in its run's recipe.
    keys = [key for key in points[0].values if key not in SOURCES]
    rows = [_row(point, keys, folder, kind) for point in points]
    if not (labels := {point.variant for point in points} - {None}):
        return rows
    recipes = {row["recipe"] for row in rows}
    preset = recipes.pop() if len(recipes) == 1 else "preset"
    while preset in labels:
        preset += " (preset)"
    return [
        {"run": None, VARIANT: point.variant or preset, **row, "surrogate": _surrogates(point)}
        for point, row in zip(points, rows, strict=True)
    ]


def _surrogates(point: Point) -> str | None:
    return " ".join(point.code.surrogates) or None if point.code else None


def _row(point: Point, keys: Sequence[str], folder: Path, kind: str) -> Row:
    manifest = {} if point.status == "failed" else Run(folder / point.name).manifest
    recipe, files = point.values["recipe"], point.options.files("corpus", "readings")
    return {
        "run": point.name or None,
        "status": point.status,
        "board": names.NUMPY_ONLY if point.variant else kind,
        "corpus": "+".join(file.name for file in files)
        or (point.inputs[1].name if point.inputs else KLINGON),
        "recipe": recipe.name if isinstance(recipe, Recipe) else Path(str(recipe)).name,
        "seed": point.inputs[0].seed if point.inputs else None,
        **{key: _plain(point.values[key]) for key in keys},
        **{key: manifest.get(key) for key in _RESULTS},
        "error": point.error or None,
        "warning": " ".join(manifest.get("warnings", ())) or None,
    }


def _plain(value: object) -> object:
    """A value of the grid, even a refused one, as JSON can hold it."""
    is_finite = isinstance(value, float) and math.isfinite(value)
    if is_table(value):
        return _in_full(value)
    return value if is_finite or isinstance(value, int | str) else str(value)


def _groups(
    points: Sequence[Point], rows: Sequence[Row], folder: Path, keys: Sequence[str]
) -> list[Group]:
    """The scored runs, by their value of each key. Different tasks never share a line."""
    scored = [(p, r) for p, r in zip(points, rows, strict=True) if r["val_bpc"] is not None]
    runs = [Run(folder / row["run"]) for _, row in scored]
    columns: dict[str, list[Any]] = {}
    for key in keys:
        short = [row["corpus" if key == "readings" else key] for _, row in scored]
        full = [_in_full(point.values.get(key)) for point, _ in scored]
        # Two files can have one name.
        columns[key] = full if key in SOURCES and len(set(full)) > len(set(short)) else short
    if len({run.task for run in runs}) > 1:
        columns["task"] = [run.task.name for run in runs]
    return grouped(({key: columns[key][i] for key in columns}, run) for i, run in enumerate(runs))


def _in_full(value: object) -> str:
    if isinstance(value, Recipe):
        return f"{value.name} {sha256(repr(value).encode())[:6]}"
    if is_table(value):
        return f"table {sha256(repr(np.asarray(value).tolist()).encode())[:6]}"
    return "+".join(_in_full(each) if is_table(each) else str(each) for each in sources(value))


def write_figures(
    points: Sequence[Point], rows: Sequence[Row], folder: Path, keys: Sequence[str]
) -> None:
    """Each figure is saved with a CSV file of its numbers."""
    if not (groups := _groups(points, rows, folder, keys)):
        return
    figures = {key: loss_by_value(groups, key) for key in keys}
    for x, (figure, numbers) in (figures | _by_cost(groups)).items():
        cells = numbers.astype(object).where(numbers.notna(), None).to_numpy().tolist()
        write_text(_figure_file(folder, x, "csv"), table_to_csv(list(numbers.columns), cells))
        for kind in FORMATS:
            write_bytes(_figure_file(folder, x, kind), vector_bytes(figure, kind))


def _by_cost(groups: Sequence[Group]) -> dict[str, Drawn]:
    """Against the best measure of work that every group has."""
    instructions, multiply_adds, step = _COSTS
    if not all(group.is_counted for group in groups):
        return {step: loss_by_cost(groups, None, step, step)}
    try:
        label = "Xtensa instructions in training (emulated)"
        if any(run.recipe.bits for group in groups for run in group.runs):
            label += "\nPIE's are modelled, and each counts as one"
        per_step = partial(_instructions, emulated={})
        return {instructions: loss_by_cost(groups, per_step, "emulated_instructions", label)}
    except QaplaError:
        say(
            "Loss is drawn against multiply-adds. Counting instructions needs the xtensa board's "
            "tools and, for readings, a sweep on that board."
        )
    label = "multiply-adds in training"
    return {multiply_adds: loss_by_cost(groups, _multiply_adds, multiply_adds, label)}


def _multiply_adds(run: Run) -> float:
    return multiply_adds_per_step(run.recipe)


def _instructions(run: Run, emulated: dict[tuple[str, str], float]) -> float:
    """The instructions in a step: counted by the run itself, or else over a few emulated steps."""
    if own := run.manifest.get("instructions"):
        return float(own["training"] / run.manifest["steps"])
    # Runs that differ only in their rates or steps cost the same, and emulating takes seconds.
    if (model := (run.recipe.sha256, run.examples.sha256)) not in emulated:
        require_tools()
        emulated[model] = instructions_per_step(run.recipe, Corpus.of(run.examples))
    return emulated[model]


def figure_files(folder: Path, keys: Sequence[str]) -> list[Path]:
    """All that a sweep over these keys may write."""
    return [_figure_file(folder, x, kind) for x in (*keys, *_COSTS) for kind in (*FORMATS, "csv")]


def _figure_file(folder: Path, x: str, kind: str) -> Path:
    return folder / FIGURES / f"loss_by_{x}.{kind}"
