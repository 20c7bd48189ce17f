"""`qapla export`, `qapla setup`, `qapla flash`, `qapla init` and `qapla library`."""

from pathlib import Path
from typing import Annotated, Any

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


@options.taking_options_of("export")
def export(out: Headers = None, as_json: options.Json = False, **given: Any) -> None:
    """Check the gradients and write the C headers."""
    show_fields(as_json, qapla.export_headers(out=out, **given))


def setup(as_json: options.Json = False) -> None:
    """Install the chip's toolchain now, instead of before the first build."""
    with options.on_interrupt("`qapla setup` carries on where it stopped."):
        result = qapla.setup()
    whose = "Your own" if result["users_own"] else "Qapla's"
    show(as_json, result, [f"{whose} ESP-IDF {result['version']} is ready in {result['folder']}"])


@options.taking_options_of("flash")
def flash(
    board: options.Chip = "auto",
    out: Headers = None,
    image: Annotated[
        Path | None,
        Option(metavar="FILE", parser=options.path, help="Flash a release's image; build nothing."),
    ] = None,
    build_only: Annotated[bool, Option("--build-only", help="Stop at the image.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Allow a change of profile that loses the stored run.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Flash whatever the board has, and trust --profile's PSRAM.")
    ] = False,
    soil_pin: Annotated[
        int | None, Option(metavar="GPIO", help="A soil probe's pin; the board's, else 4.")
    ] = None,
    soil_dry: Annotated[
        int | None,
        Option(metavar="MV", help="Its millivolts when dry, read as 0; the board's, else 2600."),
    ] = None,
    soil_wet: Annotated[
        int | None, Option(metavar="MV", help="And when wet, read as 100; the board's, else 1100.")
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Build the firmware for an ESP32-S3 and flash it. It then trains by itself."""
    result = qapla.flash(
        board=board,
        out=out,
        image=image,
        build_only=build_only,
        overwrite=overwrite,
        force=force,
        soil_pin=soil_pin,
        soil_dry=soil_dry,
        soil_wet=soil_wet,
        **given,
    )
    show_fields(as_json, result)


def init(
    directory: Annotated[Path, Argument(metavar="DIR", help="The workspace, new or existing.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Start again with blank exercises.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Copy the notebooks into a workspace, or update them there and keep your answers."""
    workspace = qapla.init(directory, overwrite=overwrite)
    lines = [
        f"The notebooks are in {workspace / 'notebooks'}.",
        f"In {workspace}, `jupyter lab` opens them and `qapla run` executes them as you left them.",
    ]
    show(as_json, {"folder": str(workspace)}, lines)


def library(
    directory: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    run: Annotated[
        Path | None,
        Option("--from", metavar="RUN", parser=options.path, help="The trained model to include."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier library.")] = False,
    as_json: options.Json = False,
) -> None:
    """Write the engine as a library for Arduino, PlatformIO and ESP-IDF, with examples."""
    folder = qapla.library(directory, run, overwrite=overwrite)
    show(as_json, {"folder": str(folder)}, [f"The library is in {folder}; see its examples/."])
