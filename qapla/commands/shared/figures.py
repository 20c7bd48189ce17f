"""Writing a sweep's figures, each beside its numbers."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from qapla.analysis.plots.sweeps import (
    FORMATS,
    Drawn,
    Setting,
    loss_by_cost,
    loss_by_value,
    vector_bytes,
)
from qapla.analysis.run_data import multiply_adds_per_step
from qapla.bench.standins import instructions_per_step
from qapla.errors import QaplaError
from qapla.files import write_bytes, write_text
from qapla.progress import say
from qapla.runs import Run
from qapla.runs.tables import table_to_csv
from qapla.toolchain.xtensa import require_tools
from qapla.written import Record

FIGURES = "figures"
_COSTS = ("instructions", "multiply_adds")


def swept_keys(grid: Mapping[str, Sequence[Any]]) -> list[str]:
    return [key for key, values in grid.items() if key != "seed" and len(values) > 1]


def figure_files(folder: Path, keys: Sequence[str]) -> list[Path]:
    """All that `write_figures` may write."""
    return [_file(folder, x, kind) for x in (*keys, *_COSTS) for kind in (*FORMATS, "csv")]


def write_figures(folder: Path, rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> None:
    """From the table's rows. Those of an earlier grid go."""
    record = Record(folder)
    record.remove(sorted((folder / FIGURES).glob("loss_by_*")))
    alike: dict[tuple[Any, ...], dict[int, Run]] = {}
    for row in rows:
        if row["val_bpc"] is not None:
            seeds = alike.setdefault(tuple(row[key] for key in keys), {})
            seeds[row["seed"]] = Run(folder / row["run"])
    settings = [
        Setting(dict(zip(keys, values, strict=True)), list(seeds.values()))
        for values, seeds in alike.items()
    ]
    for x, drawn in _figures(settings, keys) if settings else ():
        numbers = table_to_csv(list(drawn.rows[0]), [list(row.values()) for row in drawn.rows])
        write_text(_file(folder, x, "csv"), numbers)
        for kind in FORMATS:
            write_bytes(_file(folder, x, kind), vector_bytes(drawn.figure, kind))


def _figures(settings: Sequence[Setting], keys: Sequence[str]) -> Iterator[tuple[str, Drawn]]:
    for key in keys:
        yield key, loss_by_value(settings, key)
    counted: dict[tuple[str, str], float] = {}

    def instructions(run: Run) -> float:
        if own := run.manifest.get("instructions"):
            return float(own["training"] / run.manifest["steps"])
        if run.recipe.job:
            raise QaplaError("For readings, only a sweep with --board xtensa counts them.")
        model = run.recipe.sha256, run.corpus.sha256
        if model not in counted:
            require_tools()
            counted[model] = instructions_per_step(run.recipe, run.corpus)
        return counted[model]

    try:
        label = "Xtensa instructions in training (emulated)"
        yield _COSTS[0], loss_by_cost(settings, instructions, "emulated_instructions", label)
    except QaplaError as error:
        say(f"Loss is drawn against multiply-adds, since instructions cannot be counted. {error}")
        label = "multiply-adds in training"
        yield _COSTS[1], loss_by_cost(settings, _multiply_adds, _COSTS[1], label)


def _multiply_adds(run: Run) -> float:
    return float(multiply_adds_per_step(run.recipe))


def _file(folder: Path, x: str, kind: str) -> Path:
    return folder / FIGURES / f"loss_by_{x}.{kind}"
