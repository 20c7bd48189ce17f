"""Headers and firmware for the chip."""

from pathlib import Path
from typing import Any, Unpack

from qapla.board import STANDINS
from qapla.board.chip import Display, build_image, install
from qapla.errors import QaplaError
from qapla.export import Export
from qapla.model.presets import DEFAULT
from qapla.prepare import prepare
from qapla.workflow.inputs import InputOptions, RecipeSource, choose_inputs, say_notes

EXPORT_FOLDER = Path("build", "export")  # where plain `idf.py build` looks, in a checkout


def export_headers(
    recipe: RecipeSource = DEFAULT,
    *,
    out: str | Path | None = None,
    profile: str | None = None,
    **inputs: Unpack[InputOptions],
) -> dict[str, Any]:
    """Check the recipe's gradients, write its C headers, and describe them."""
    chosen, corpus = choose_inputs(recipe, **inputs)
    say_notes(corpus.name, corpus.notes)
    return _describe(prepare(chosen, corpus, _folder(out), profile))


def flash(
    recipe: RecipeSource = DEFAULT,
    *,
    board: str = "auto",
    out: str | Path | None = None,
    profile: str | None = None,
    display: Display | None = None,
    build_only: bool = False,
    overwrite: bool = False,
    force: bool = False,
    **inputs: Unpack[InputOptions],
) -> dict[str, Any]:
    """Export, build with ESP-IDF and flash, unless the board has this firmware already."""
    chosen, corpus = choose_inputs(recipe, **inputs)
    say_notes(corpus.name, corpus.notes)
    display = display or Display()

    def export_for(name: str | None) -> Export:
        return prepare(chosen, corpus, _folder(out), name)

    if build_only:
        export = export_for(profile)
        image = build_image(export, display)
        return {**_describe(export), **image.summary(), "flashed": False}
    if board in STANDINS:
        raise QaplaError(
            f"The {board} board needs no flashing: `qapla train --board {board}` builds it.\n"
            "To flash a chip, pass --board auto or its port."
        )
    done = install(board, export_for, profile, display, overwrite=overwrite, force=force)
    return {
        **_describe(done.export),
        "port": done.port,
        "firmware": done.firmware,
        "flashed": done.flashed,
    }


def _folder(out: str | Path | None) -> Path:
    return Path(out or EXPORT_FOLDER).expanduser().resolve()


def _describe(export: Export) -> dict[str, Any]:
    return {
        "folder": str(export.directory),
        "recipe": export.recipe.name,
        "corpus": export.corpus.name,
        "profile": export.profile.name,
        "parameters": export.layout.parameters,
        "memory_bytes": export.plan.memory_bytes,
        "layout_sha256": export.layout.sha256,
        "corpus_sha256": export.corpus.sha256,
    }
