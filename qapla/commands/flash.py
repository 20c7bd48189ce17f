"""Putting the firmware on a chip."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qapla.board import STANDINS
from qapla.board.chip import Rewiring, Wiring, build_image, install, install_image, read_merged
from qapla.commands.export_headers import export_fields, write_headers
from qapla.commands.shared.inputs import choose_collection, choose_inputs, say_notes
from qapla.commands.shared.request import rewiring_of
from qapla.data import Examples
from qapla.data.readings import Collection
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.model.presets import DEFAULT, load_recipe
from qapla.model.recipe import Recipe
from qapla.options import INPUTS, Options, RecipeSource, flag_of
from qapla.prepare import prepare


def flash(
    recipe: "RecipeSource | None" = None,
    *,
    board: str = "auto",
    image: str | Path | None = None,
    build_only: bool = False,
    force: bool = False,
    soil_pin: int | None = None,
    soil_dry: int | None = None,
    soil_wet: int | None = None,
    **keywords: Any,
) -> dict[str, Any]:
    """Export, build with ESP-IDF and flash, unless the board has this firmware already.

    With `image`, flash that file instead, which needs no ESP-IDF. Wiring that is not stated stays
    as the board has it.
    """
    options = Options.of("flash", recipe=recipe or DEFAULT, board=board, **keywords)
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
    chosen, corpus = _first_run(options)
    say_notes(corpus.name, corpus.notes)

    def export_for(name: str | None) -> Export:
        export = prepare(chosen, corpus, name)
        write_headers(export, options)
        return export

    if build_only:
        wiring = rewiring.over(Wiring())
        export = export_for(options.profile)
        built = build_image(export, wiring.display, probe=wiring.probe)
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
    """With a recipe for readings and no file of them, the board collects its own."""
    job = load_recipe(options.recipe).job
    if job and not (options.readings or options.column or options.test):
        return choose_collection(options, Collection.of_sensor(job, options.collect, options.rate))
    if options.collect:
        raise QaplaError(
            "--collect is for a board that reads its own sensor.\n"
            "Use it with --recipe vibration or soil, and no --readings."
        )
    return choose_inputs(options)


def _flash_image(
    file: Path, options: Options, rewiring: Rewiring, stated: dict[str, bool], force: bool
) -> dict[str, Any]:
    firmware = read_merged(file)
    given = {name: options.states(name) for name in (*INPUTS, "collect")} | stated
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
