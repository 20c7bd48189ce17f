"""The `qapla` command: for each public call, what it prints."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import qapla
from qapla.cli.app import command, main
from qapla.cli.output import Output, Result, as_output, columns
from qapla.commands.grid import grid_of_flags, read_grid
from qapla.errors import QaplaError
from qapla.options import INPUTS, flag, flag_of

__all__ = ["main"]

_NOT_SHOWN = ("run", "memory_bytes", "seconds", "weights_sha256", "error", "warning")
_RESUME = "Repeat the command with --resume to finish the run."

From = Annotated[
    Path | None, flag("RUN", "Repeat that run, and say whether the bits match.", "--from")
]
Values = list[str] | None


@command(options="train", interrupted=_RESUME)
def run(original: From = None, **given: Any) -> Result:
    """Run the whole chain of notebooks, from the examples to the report."""
    return _repeat(original, True, given) if original else qapla.run(**given)


@command(qapla.train, "train", _RESUME)
def train(original: From = None, **given: Any) -> Result:
    return _repeat(original, False, given) if original else qapla.train(**given)


def _repeat(original: Path, chain: bool, given: dict[str, Any]) -> Output:
    if inputs := [name for name in (*INPUTS, "init") if name in given]:
        raise QaplaError(
            f"--from repeats a run exactly, so it cannot be combined with {flag_of(inputs[0])}.\n"
            f"To vary it, {qapla.Run(original).how_to_vary}."
        )
    again = qapla.repeat(original, chain=chain, **given)
    verdict = f"The bits match those of {original}."
    if not again.bits_match:
        verdict = f"The bits differ from {original}: {'; '.join(again.differences)}."
    result, lines, failed = as_output(again.run)
    result = {**result, "bits_match": again.bits_match, "differences": again.differences}
    return Output(result, [*lines, verdict], failed or not again.bits_match)


@command(qapla.export_headers, "export")
def export(**given: Any) -> Result:
    return qapla.export_headers(**given)


@command(qapla.setup, interrupted="`qapla setup` continues where it stopped.")
def setup() -> Output:
    result = qapla.setup()
    whose = "Your own" if result["users_own"] else "Qapla's"
    return Output(result, [f"{whose} ESP-IDF {result['version']} is ready in {result['folder']}"])


# These calls need no wrapper: they return a run or a dict, which `as_output` can print.
command(options="flash")(qapla.flash)
command()(qapla.status)
command(interrupted="The board keeps training.")(qapla.monitor)
command(options="upload", interrupted="`qapla status` shows whether the board has the text.")(
    qapla.upload
)
command(
    options="sense",
    interrupted="A real board carries on by itself. For a replay, repeat the command.",
)(qapla.sense)


@command(qapla.accept)
def accept(**given: Any) -> Output:
    status = qapla.accept(**given)
    line = "The board now takes that alarm for normal running."
    if seconds := given.get("seconds"):
        line = f"The board is learning the next {seconds:,} s. Keep the machine healthy."
    if (level := given.get("dry_at")) is not None:
        line = f"From its next reading on, the board counts the hours until {level:g}."
    return Output(status, [line, *status["notes"]])


@command(qapla.pull)
def pull(
    report: Annotated[
        bool, flag(None, "Then run the analysis notebooks and write report.html.")
    ] = False,
    **given: Any,
) -> Result:
    pulled = qapla.pull(**given)
    return qapla.analyse(pulled) if report else pulled


@command(qapla.erase)
def erase(**given: Any) -> Output:
    return Output(qapla.erase(**given), ["The board's stored run is erased."])


@command(qapla.generate)
def generate(**given: Any) -> Output:
    samples = qapla.generate(**given)
    span_lines = any(sample.count("\n") > given["prompt"].count("\n") for sample in samples)
    return Output({"samples": samples}, ["\n---\n".join(samples)] if span_lines else samples)


@command(qapla.score)
def score(**given: Any) -> Output:
    result = qapla.score(**given)
    line = (
        f"{result.bits_per_char:.4f} bits per character ({result.nats_per_char:.4f} nats), "
        f"over {result.characters:,} characters"
    )
    line += f"; {result.skipped:,} left out" if result.skipped else ""
    seen = f"{result.in_training / result.characters:.1%} of them are in the training text"
    return Output(vars(result), [line, seen])


@command(qapla.save)
def save(**given: Any) -> Output:
    path = qapla.save(**given)
    return Output({"file": str(path)}, [f"Saved {path}"])


@command(qapla.detect, "detect")
def detect(**given: Any) -> Output:
    found = qapla.detect(**given)
    lines = [
        f"{found.alarms:,} of {len(found.scores):,} windows raise an alarm. The threshold is "
        f"{found.threshold:.1f}, and the highest score {max(found.scores):.1f}.",
        f"{math.floor(100 * found.judged)}% of the recording was judged.",
    ]
    lines += map(str, found.events)
    return Output(asdict(found), lines)


@command(qapla.forecast, "forecast")
def forecast(**given: Any) -> Output:
    """Say how a field will dry from its last reading, or with --json from every one."""
    found = qapla.forecast(**given)
    last = max(hour for hour, value in enumerate(found.forecasts["24"]) if value is not None)
    rows = [(f"from {found.times[last]}", "if dry", "rain or not", "expected error")]
    for hours, values in found.if_dry.items():
        value = spread = ""
        if hours in found.forecasts:
            value, spread = (
                f"{found.forecasts[hours][last]:.5g}",
                f"{found.spreads[hours][last]:.2g}",
            )
        rows.append((f"in {hours} hours", f"{values[last]:.5g}", value, spread))
    lines = columns(rows)
    if later := len(found.times) - 1 - last:
        lines.append(f"Hours after that, none of which has a forecast: {later:,}")
    if found.advice:
        lines.append(f"For a level of {found.dry_at:g}: {found.advice}")
    return Output({key: value for key, value in vars(found).items() if value is not None}, lines)


@command(options="sweep", interrupted="Repeat the command to resume. What is finished is skipped.")
def sweep(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A TOML grid; flags replace its keys.")
    ] = None,
    recipe: Annotated[Values, flag("NAME|FILE,...", "Recipes.")] = None,
    corpus: Annotated[Values, flag("FILE|klingon,...", "Texts.")] = None,
    readings: Annotated[
        Values, flag("FILE,...", "Readings, for vibration, signals or soil.")
    ] = None,
    seed: Annotated[Values, flag("N,...", "Seeds.", "--seed", "--seeds")] = None,
    steps: Annotated[Values, flag("N,...", "Step counts.")] = None,
    set: Annotated[Values, flag("FIELD=VALUE,...", "Values of any recipe field.")] = None,
    out: Annotated[
        Path | None, flag("DIR", "The sweep's folder; results/sweep by default.")
    ] = None,
    jobs: Annotated[
        int | None, flag("N", "Runs at once on a stand-in; one a core by default.")
    ] = None,
    overwrite: Annotated[bool, flag(None, "Train finished runs again.")] = False,
    **given: Any,
) -> Output:
    """Train every combination of a grid, and compare the runs."""
    numbers = [*(f"seed={s}" for s in seed or ()), *(f"steps={s}" for s in steps or ())]
    grid = read_grid(file) if file else {}
    grid |= grid_of_flags([*numbers, *(set or ())], recipe=recipe, corpus=corpus, readings=readings)
    result = qapla.sweep(grid, out=out, jobs=jobs, overwrite=overwrite, **given)
    shown = [key for key in result.rows[0] if key not in _NOT_SHOWN]
    warnings = [(row["warning"] or "").partition(":")[0] for row in result.rows]
    rows = [
        [*(row[key] for key in shown), said]
        for row, said in zip(result.rows, warnings, strict=True)
    ]
    lines, failed = columns([[*shown, "warning" * any(warnings)], *rows]), len(result.failures)
    lines.append(f"\n{len(result.rows) - failed} finished, {failed} failed. See {result.path}")
    return Output(
        {"folder": str(result.path), "runs": result.rows, "failed": failed}, lines, bool(failed)
    )


@command(interrupted="--only measures fewer parts.")
def bench(
    only: Annotated[
        str | None,
        flag(
            "PART,...",
            "From quality, memory, host, xtensa, scaling, chain, blend and ablation; or all. "
            "By default, all but ablation.",
        ),
    ] = None,
    board: Annotated[
        str | None, flag("auto|PORT", "Measure a real board, on the recipe it is flashed with.")
    ] = None,
) -> Output:
    """Measure quality, speed and memory, beside PyTorch and the n-gram."""
    from qapla.bench import PARTS  # it imports every part
    from qapla.bench.tables import benchmark_tables

    parts = None if only is None else PARTS if only == "all" else only.replace(",", " ").split()
    results = qapla.benchmark(parts, board=board)
    lines = [", ".join(f"{key}: {value}" for key, value in results["computer"].items())]
    lines += [f"\n{title}\n\n{table}" for title, table in benchmark_tables(results).items()]
    if board:
        report = Path(results["board"]["report"])
        lines += ["", report.read_text("utf-8"), f"That is in {report}. Please send it to us."]
    return Output(results, lines)


@command(qapla.init)
def init(**given: Any) -> Output:
    workspace = qapla.init(**given)
    lines = [
        f"The notebooks are in {workspace / 'notebooks'}.",
        f"In {workspace}, `jupyter lab` opens them and `qapla run` executes them as you left them.",
    ]
    return Output({"folder": str(workspace)}, lines)


@command(qapla.page)
def page(**given: Any) -> Output:
    path = qapla.page(**given)
    return Output({"file": str(path)}, [f"Open {path} in a browser."])


@command(qapla.library)
def library(**given: Any) -> Output:
    folder = qapla.library(**given)
    return Output({"folder": str(folder)}, [f"The library is in {folder}; see its examples/."])
