"""Exporting a recipe's C headers, and building and flashing the chip's firmware."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from qapla.board import STANDINS
from qapla.board.chip import Rewiring, Wiring, build_image, install, install_image, read_merged
from qapla.commands.attach import Chip
from qapla.commands.request import (
    choose_inputs,
    choose_recipe,
    input_files,
    refuse_unused,
    rewiring_of,
)
from qapla.engine.examples import Examples
from qapla.engine.export import EXPORT_FILES, MODEL_HEADER, Export, prepare
from qapla.errors import QaplaError
from qapla.files import Occupied, Record
from qapla.model.presets import DEFAULT
from qapla.model.recipe import Recipe
from qapla.options import DATA, INPUTS, Options, RecipeSource, flag, flag_of
from qapla.progress import say_notes
from qapla.runs import names
from qapla.runs.manifest import is_run_folder
from qapla.tasks import task_of
from qapla.toolchain.esp_idf import esp_idf

EXPORT_FOLDER = Path("build", "export")  # where plain `idf.py build` looks, in a checkout

Headers = Annotated[
    str | Path | None, Path, flag("DIR", "Where the headers go; build/export by default.")
]


def export_headers(
    recipe: RecipeSource = DEFAULT, *, out: Headers = None, **keywords: Any
) -> dict[str, Any]:
    """Check the gradients and write the C headers."""
    options = Options.of("export", recipe=recipe, out=out, **keywords)
    chosen, examples = choose_inputs(options)
    say_notes(examples.name, examples.notes)
    export = prepare(chosen, examples, options.profile)
    write_headers(export, options)
    return export_fields(export, options)


def write_headers(export: Export, options: Options) -> None:
    """Into `out`, unless that would replace a file of the user's or of a run's."""
    folder = _folder(options)
    if folder.name == names.HEADERS and is_run_folder(folder.parent):
        raise Occupied(
            f"{folder} is where the run {folder.parent.name} keeps its own headers.\n"
            "Choose another folder with --out."
        )
    record = Record.over(folder / MODEL_HEADER) or Record(folder)
    record.refuse_collisions((folder / name for name in EXPORT_FILES), input_files(options))
    record.save()
    export.write(folder)


def _folder(options: Options) -> Path:
    return Path(options.out or EXPORT_FOLDER).expanduser().resolve()


def export_fields(export: Export, options: Options) -> dict[str, Any]:
    return {
        "folder": str(_folder(options)),
        "recipe": export.recipe.name,
        "corpus": export.examples.name,
        "profile": export.profile.name,
        "parameters": export.layout.parameters,
        "memory_bytes": export.plan.memory_bytes,
        "layout_sha256": export.layout.sha256,
        "corpus_sha256": export.examples.sha256,
    }


def setup() -> dict[str, Any]:
    """Install the chip's toolchain now, instead of before the first build."""
    idf = esp_idf()
    folder = idf.root if idf.users_own else idf.root.parent
    return {"version": idf.version, "folder": str(folder), "users_own": idf.users_own}


def flash(
    recipe: RecipeSource | None = None,
    *,
    board: Chip = "auto",
    out: Headers = None,
    image: Annotated[
        str | Path | None, Path, flag("FILE", "Flash a release's image, and build nothing.")
    ] = None,
    build_only: Annotated[bool, flag(None, "Stop at the image.")] = False,
    overwrite: Annotated[
        bool, flag(None, "Allow a new profile or soil calibration to erase the stored run.")
    ] = False,
    force: Annotated[
        bool, flag(None, "Flash whatever the board has, and trust --profile's PSRAM.")
    ] = False,
    soil_pin: Annotated[
        int | None, flag("GPIO", "A soil probe's pin; the board's, else 4.")
    ] = None,
    soil_dry: Annotated[
        int | None, flag("MV", "Its millivolts when dry, read as 0; the board's, else none.")
    ] = None,
    soil_wet: Annotated[
        int | None, flag("MV", "And when wet, read as 100. With 0 for both, it reads millivolts.")
    ] = None,
    **keywords: Any,
) -> dict[str, Any]:
    """Build the firmware for an ESP32-S3 and flash it. It then trains by itself.

    A board that has this firmware is left alone. Wiring that is not stated stays as it is.
    """
    options = Options.of(
        "flash", recipe=recipe or DEFAULT, board=board, out=out, overwrite=overwrite, **keywords
    )
    rewiring = replace(
        rewiring_of(options), soil_pin=soil_pin, soil_dry=soil_dry, soil_wet=soil_wet
    )
    if board in STANDINS and not build_only:
        raise QaplaError(
            f"The {board} board needs no flashing: `qapla train --board {board}` builds it.\n"
            "To flash a chip, pass --board auto or its port."
        )
    if image is not None:
        stated = {"recipe": recipe is not None, "build_only": build_only}
        return _flash_image(Path(image).expanduser(), options, rewiring, stated, force)
    chosen, examples = _first_run(options)
    say_notes(examples.name, examples.notes)

    def export_for(name: str | None) -> Export:
        export = prepare(chosen, examples, name)
        write_headers(export, options)
        return export

    if build_only:
        wiring = rewiring.over(Wiring())
        export = export_for(options.profile)
        built = build_image(export, wiring)
        return {**export_fields(export, options), **built.summary(), "flashed": False}
    done = install(
        board, export_for, options.profile, rewiring, overwrite=options.overwrite, force=force
    )
    return {
        **export_fields(done.export, options),
        "port": done.port,
        "firmware": done.firmware,
        "flashed": done.flashed,
    }


def _first_run(options: Options) -> tuple[Recipe, Examples]:
    """Given no files, a board that has a sensor collects its own examples."""
    recipe = choose_recipe(options)
    refuse_unused(recipe, options)
    has_files = options.stated(name for name in DATA if name not in ("rate", "dry_at"))
    if not has_files and (plan := task_of(recipe).collection(options)):
        return plan.fit(recipe), plan
    if options.collect:
        raise QaplaError(
            "--collect is for a board that reads its own sensor.\n"
            "Use it with the recipe vibration or soil, and no --readings."
        )
    return choose_inputs(options)


def _flash_image(
    file: Path, options: Options, rewiring: Rewiring, stated: dict[str, bool], force: bool
) -> dict[str, Any]:
    firmware = read_merged(file)
    given = dict.fromkeys(options.stated((*INPUTS, "collect")), True) | stated
    given["profile"] = (options.profile or firmware.profile).upper() != firmware.profile
    fixed = firmware.wiring or Wiring()
    if rewiring.over(fixed).cmake_variables() != fixed.cmake_variables():
        given |= dict.fromkeys(rewiring.stated(), True)
    if asked := [flag_of(name) for name in given if given[name]]:
        raise QaplaError(
            f"{file.name} has been built already, for the {firmware.profile}, so {asked[0]} cannot "
            "change it.\nFlash it as it is: `qapla train` then sends any recipe or text."
        )
    port, flashed = install_image(
        options.board, firmware, rewiring, overwrite=options.overwrite, force=force
    )
    return {
        "profile": firmware.profile,
        "port": port,
        "firmware": firmware.name,
        "flashed": flashed,
    }
