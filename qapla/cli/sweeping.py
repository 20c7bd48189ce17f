"""`qapla sweep`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import qapla
from qapla.cli import options
from qapla.cli.output import show, table
from qapla.errors import QaplaError

_NOT_SHOWN = ("run", "memory_bytes", "seconds", "weights_sha256", "error")


def _values(*flags: str, metavar: str, text: str) -> Any:
    return Option(*flags, metavar=f"{metavar},...", help=text)


Values = list[str] | None


def sweep(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A TOML grid; flags replace its keys.")
    ] = None,
    recipe: Annotated[Values, _values(metavar="NAME|FILE", text="Recipes.")] = None,
    corpus: Annotated[Values, _values(metavar="FILE|klingon", text="Texts.")] = None,
    seed: Annotated[Values, _values("--seed", "--seeds", metavar="N", text="Seeds.")] = None,
    steps: Annotated[Values, _values(metavar="N", text="Step counts.")] = None,
    fields: Annotated[
        Values, _values("--set", metavar="FIELD=VALUE", text="Values of any recipe field.")
    ] = None,
    board: options.AnyBoard = None,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", parser=options.path, help="The sweep's folder; results/sweep by default."
        ),
    ] = None,
    jobs: Annotated[
        int | None, Option(metavar="N", help="Runs at once on a stand-in; one a core by default.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Train finished runs again.")] = False,
    encoding: options.Encoding = None,
    fold_rare: options.FoldRare = False,
    checkpoint_every: options.CheckpointEvery = None,
    profile: options.Profile = None,
    display: options.DisplayKind = None,
    sda: options.Sda = None,
    scl: options.Scl = None,
    display_offset: options.DisplayOffset = None,
    as_json: options.Json = False,
) -> None:
    """Train every combination of a grid, and compare the runs."""
    from qapla.workflow.grid import read_grid

    grid = read_grid(file) if file else {}
    grid.update(grid_of_flags(recipe or [], corpus or [], seed or [], steps or [], fields or []))
    with options.on_interrupt("Repeat the command to go on: what is finished is skipped."):
        result = qapla.sweep(
            grid,
            **options.given(board=board),
            out=out,
            jobs=jobs,
            overwrite=overwrite,
            encoding=encoding,
            fold_rare=fold_rare,
            checkpoint_every=checkpoint_every,
            profile=profile,
            display=options.make_display(display, sda, scl, display_offset),
        )
    columns = [key for key in result.rows[0] if key not in _NOT_SHOWN]
    lines = table([columns, *([row[key] for key in columns] for row in result.rows)])
    failed = len(result.failures)
    lines.append(f"\n{len(result.rows) - failed} finished, {failed} failed. See {result.path}")
    show(as_json, {"folder": str(result.path), "runs": result.rows, "failed": failed}, lines)
    if failed:
        raise Exit(1)


def grid_of_flags(
    recipes: list[str], corpora: list[str], seeds: list[str], steps: list[str], fields: list[str]
) -> dict[str, list[Any]]:
    """Each flag may be repeated, and may list values between commas."""
    grid: dict[str, list[Any]] = {}
    for key, flags in (("recipe", recipes), ("corpus", corpora)):
        for flag in flags:
            grid.setdefault(key, []).extend([flag] if Path(flag).exists() else flag.split(","))
    for flag in (*(f"seed={s}" for s in seeds), *(f"steps={s}" for s in steps), *fields):
        key, equals, values = flag.partition("=")
        if not equals:
            raise QaplaError(f"--set {flag} gives no values.\nWrite it like --set width=32,64.")
        words = filter(None, (word.strip(" \"'") for word in values.strip("[] ").split(",")))
        grid.setdefault(key.strip(), []).extend(map(_typed, words))
    return grid


def _typed(word: str) -> Any:
    """A number or a truth value, and anything else as the word that it is."""
    for number in (int, float):
        with suppress(ValueError):
            return number(word)
    return {"true": True, "false": False}.get(word.lower(), word)
