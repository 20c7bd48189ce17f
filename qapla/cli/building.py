"""`qapla export`, `qapla flash` and `qapla init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qapla
from qapla.cli import options
from qapla.cli.output import show, show_fields

Headers = Annotated[
    Path | None,
    Option(
        metavar="DIR", parser=options.path, help="Where the headers go; build/export by default."
    ),
]


def export(
    recipe: options.Recipe = None,
    corpus: options.Corpus = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    out: Headers = None,
    encoding: options.Encoding = None,
    fold_rare: options.FoldRare = False,
    profile: options.Profile = None,
    as_json: options.Json = False,
) -> None:
    """Check the gradients and write the C headers."""
    result = qapla.export_headers(
        **options.given(recipe=recipe, corpus=corpus, steps=steps, seed=seed, encoding=encoding),
        fold_rare=fold_rare,
        out=out,
        profile=profile,
    )
    show_fields(as_json, result)


def flash(
    recipe: options.Recipe = None,
    board: options.Chip = "auto",
    corpus: options.Corpus = None,
    steps: options.Steps = None,
    seed: options.Seed = None,
    out: Headers = None,
    build_only: Annotated[bool, Option("--build-only", help="Stop at the image.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Allow a change of profile that loses the stored run.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Flash whatever the board has, and trust --profile's PSRAM.")
    ] = False,
    encoding: options.Encoding = None,
    fold_rare: options.FoldRare = False,
    profile: options.Profile = None,
    display: options.DisplayKind = None,
    sda: options.Sda = None,
    scl: options.Scl = None,
    display_offset: options.DisplayOffset = None,
    as_json: options.Json = False,
) -> None:
    """Build the firmware for an ESP32-S3 and flash it. It then trains by itself."""
    result = qapla.flash(
        **options.given(recipe=recipe, corpus=corpus, steps=steps, seed=seed, encoding=encoding),
        fold_rare=fold_rare,
        board=board,
        out=out,
        profile=profile,
        display=options.make_display(display, sda, scl, display_offset),
        build_only=build_only,
        overwrite=overwrite,
        force=force,
    )
    show_fields(as_json, result)


def init(
    directory: Annotated[Path, Argument(metavar="DIR", help="The workspace, new or existing.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace edited notebooks.")] = False,
    as_json: options.Json = False,
) -> None:
    """Copy the notebooks into a workspace of your own."""
    workspace = qapla.init(directory, overwrite=overwrite)
    lines = [
        f"The notebooks are in {workspace / 'notebooks'}.",
        f"In {workspace}, `jupyter lab` opens them and `qapla run` executes them as you left them.",
    ]
    show(as_json, {"folder": str(workspace)}, lines)
