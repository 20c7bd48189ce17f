"""Runs, fields and tables as a command prints them."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from qapla.analysis.comparison import verdicts
from qapla.runs import Run, names
from qapla.tables import Table

_BOARD_NOTES = {"virtual": " (the firmware, on this computer)", "xtensa": " (emulated by QEMU)"}


class Output(NamedTuple):
    """What a command prints: one JSON object, or a few lines for a person."""

    json: Mapping[str, Any]
    lines: Iterable[str]
    failed: bool = False


Result = Output | Run | dict[str, Any]


def as_output(result: Result) -> Output:
    if isinstance(result, dict):
        return Output(result, columns(list(_flattened(result))))
    return _run_output(result) if isinstance(result, Run) else result


def _run_output(run: Run) -> Output:
    """If a comparison fails, so does the command."""
    found = verdicts(run)
    result = {"folder": str(run.path), **run.manifest}
    if found:
        result["comparison"] = {source: asdict(verdict) for source, verdict in found.items()}
    lines = itertools.chain(_run_lines(run), map(str, found.values()))
    return Output(result, lines, not all(verdict.passed for verdict in found.values()))


def _run_lines(run: Run) -> Iterator[str]:
    """A generator, so that --json skips the task's evaluation."""
    manifest = run.manifest
    steps = "1 step" if manifest["steps"] == 1 else f"{manifest['steps']:,} steps"
    if manifest["state"] != "finished":
        steps = f"{manifest['state']} at step {manifest['step']:,} of {manifest['steps']:,}"
    if manifest.get("resumed_from_step"):
        steps += f", resumed from step {manifest['resumed_from_step']:,}"
    rows = [
        ("run", f"{run.recipe.name}, seed {manifest['seed']}, {steps}"),
        ("board", run.board_kind + _BOARD_NOTES.get(run.board_kind, "")),
        (
            "model",
            f"{manifest['parameters']:,} parameters, {manifest['memory_bytes']:,} bytes of RAM",
        ),
    ]
    if run.start:
        rows.append(("start", run.start))
    if kernel := manifest.get("int8_kernels"):
        rows.append(("products", f"8 bits, in {kernel}"))
    for label, key in (("validation", "val_bpc"), ("test", "test_bpc")):
        if manifest[key] is not None:
            rows.append((label, f"{manifest[key]:.3f} {run.task.loss_unit}"))
    samples = [sample.replace("\n", "↵") for sample in run.samples[:3]]
    rows += [("" if i else "samples", sample) for i, sample in enumerate(samples)]
    if manifest["weights_sha256"] and (summary := run.task.summary(run)):
        rows.append((run.task.folder, run.examples.describe()))
        rows += [("" if i else "results", line) for i, line in enumerate(summary)]
    rows += [("WARNING", warning) for warning in manifest.get("warnings", ())]
    rows += [("note", note) for note in manifest.get("notes", ())]
    rows.append(("folder", str(run.path)))
    if (run.path / names.REPORT).exists():
        rows.append(("report", str(run.path / names.REPORT)))
    yield from columns(rows)


def columns(rows: Sequence[Sequence[object]]) -> list[str]:
    """The rows in columns as wide as their widest cell."""
    first, *rest = ([_cell(value) for value in row] for row in rows)
    return repr(Table(first, rest)).split("\n")


def _cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.4g}" if isinstance(value, float) and abs(value) < 1000 else str(value)


def _flattened(result: Mapping[str, Any]) -> Iterable[tuple[str, object]]:
    for key, value in result.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", item) for inner, item in _flattened(value))
        elif isinstance(value, list | tuple):
            yield from ((key, item) for item in value)
        elif value not in (None, ""):
            yield key, value
