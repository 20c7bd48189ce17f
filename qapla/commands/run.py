"""The chain: every notebook from the corpus to the report, through papermill."""

from pathlib import Path
from typing import Any

from qapla.chain.chain import execute_stage, executed_names, stages
from qapla.chain.sources import COMPARING
from qapla.commands.shared.inputs import say_notes
from qapla.commands.shared.request import Request, make_request
from qapla.model.presets import DEFAULT
from qapla.options import INPUTS, Options, RecipeSource
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.run import is_complete
from qapla.runs.saving import save_inputs
from qapla.written import Record


def run(recipe: RecipeSource = DEFAULT, **keywords: Any) -> Run:
    """Execute the whole chain, and return the folder of its results. See docs/commands.md."""
    return run_request(make_request(Options.of("run", recipe=recipe, **keywords)))


def run_request(request: Request) -> Run:
    before, training, after = stages(request.recipe.head)
    with request.claim(executed_names([*before, training, *after])) as folder:
        say(f"Writing to {folder}")
        say_notes(request.corpus.name, request.corpus.notes)
        save_inputs(folder, request.recipe, request.corpus)
        # The folder's recipe and text are what the other inputs have made of them.
        stored = {"recipe": str(folder / names.RECIPE), "out": str(folder)}
        if not request.corpus.is_klingon:
            stored["readings" if request.recipe.job else "corpus"] = str(folder)
        offered = request.parameters(**INPUTS | stored)
        is_trained = is_complete(folder)
        # Nothing is flashed or trained until every derivation has passed its checks.
        execute_stage(before, folder, offered, skip_done=True)
        execute_stage([training], folder, offered, skip_done=is_trained)
        offered = {"run": str(folder), "board": request.board.port}
        execute_stage(after, folder, offered, skip_done=is_trained and _is_reported(folder))
        if not (folder / names.REPORT).exists():
            say(f"Nothing was compared and there is no report: that is the work of {COMPARING}.")
        return Run(folder)


def _is_reported(folder: Path) -> bool:
    """Whether the report is there, and neither it nor a curve that it compares has changed."""
    record = Record(folder)
    files = [folder / name for name in (names.REPORT, names.CURVES["host"], names.CURVES["numpy"])]
    return files[0].exists() and all(map(record.is_unchanged, filter(record.wrote, files)))
