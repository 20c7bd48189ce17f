"""Writing a recipe's C headers."""

from pathlib import Path
from typing import Any

from qapla.commands.shared.inputs import choose_inputs, input_files, say_notes
from qapla.export import EXPORT_FILES, Export
from qapla.model.presets import DEFAULT
from qapla.options import Options, RecipeSource
from qapla.prepare import prepare
from qapla.runs import names
from qapla.runs.earlier import export_record
from qapla.runs.identity import is_run_folder
from qapla.written import Occupied

EXPORT_FOLDER = Path("build", "export")  # where plain `idf.py build` looks, in a checkout


def export_headers(recipe: RecipeSource = DEFAULT, **keywords: Any) -> dict[str, Any]:
    """Check the recipe's gradients, write its C headers, and describe them."""
    options = Options.of("export", recipe=recipe, **keywords)
    chosen, corpus = choose_inputs(options)
    say_notes(corpus.name, corpus.notes)
    export = prepare(chosen, corpus, options.profile)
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
    record = export_record(folder)
    record.refuse_collisions((folder / name for name in EXPORT_FILES), input_files(options))
    record.save()
    export.write(folder)


def _folder(options: Options) -> Path:
    return Path(options.out or EXPORT_FOLDER).expanduser().resolve()


def export_fields(export: Export, options: Options) -> dict[str, Any]:
    return {
        "folder": str(_folder(options)),
        "recipe": export.recipe.name,
        "corpus": export.corpus.name,
        "profile": export.profile.name,
        "parameters": export.layout.parameters,
        "memory_bytes": export.plan.memory_bytes,
        "layout_sha256": export.layout.sha256,
        "corpus_sha256": export.corpus.sha256,
    }
