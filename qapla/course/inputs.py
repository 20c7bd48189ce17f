"""Finding what a notebook's parameters name, and linking to what comes of it."""

import atexit
import json
import os
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any
from urllib.parse import quote

from IPython.display import display
from markupsafe import escape

from qapla.commands.request import choose_examples, choose_inputs
from qapla.commands.train import train
from qapla.engine.engine import Engine
from qapla.engine.examples import Examples
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import PATHS, Options
from qapla.progress import printable, say, working
from qapla.resources import workspace_folder
from qapla.runs import Run
from qapla.runs.claim import results_folder, shown, stored_runs
from qapla.tasks import ALL_PRESETS, TASKS, load_recipe, task_of
from qapla.tasks.text import KLINGON
from qapla.tasks.text.corpus import Corpus


def options_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a notebook's `globals()` that are named as options, for `qapla.train(**...)`."""
    names = [option.name for option in fields(Options)]
    given = {name: namespace[name] for name in names if name in namespace}
    return {
        name: locate(value, is_new=name == "out") if name in PATHS else value
        for name, value in given.items()
        if not callable(value)
    }


def locate(value: Any, is_new: bool = False) -> Any:
    """A path parameter, or a list of them, taken from the workspace's root.

    JupyterLab starts a kernel in notebooks/. A path that exists from there, or that starts with
    `..`, is left to mean that.
    """
    if isinstance(value, list | tuple):
        return [locate(each, is_new) for each in value]
    if not isinstance(value, str | Path | int | float):
        return value
    value = value if isinstance(value, Path) else str(value)  # `-p corpus 1984` is a number
    path = Path(value).expanduser()
    if path.exists() or path.parts[0] == ".." or (value in (*ALL_PRESETS, KLINGON) and not is_new):
        return value
    rooted = workspace_folder() / path
    return rooted if is_new or rooted.exists() else value


def open_corpus(**options: Any) -> Corpus:
    """The text of a file or of a run's folder; Klingon if `corpus` is None."""
    return Corpus.of(choose_examples(load_recipe(), Options(**options)))


def open_inputs(**options: Any) -> tuple[Recipe, Examples]:
    """A recipe, fitted to its examples, and those."""
    return choose_inputs(Options(**options))


def engine_for(recipe: Recipe, examples: Examples) -> Engine:
    """The C engine, set to train on any task's examples."""
    return task_of(recipe).engine(recipe, examples)


def open_measurements(file: str | Path | None) -> dict[str, Any]:
    """What `qapla bench --only all --json` wrote to that file. For None, the project's own."""
    from qapla.bench import recorded

    if not file:
        return recorded()
    try:
        results = dict(json.loads(Path(locate(file)).expanduser().read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise QaplaError(f"Cannot read {file}, given as `measurements`: {cause}.") from None
    if missing := [part for part in ("quality", "ablation", "xtensa") if part not in results]:
        raise QaplaError(
            f"{file} has no {' or '.join(missing)} part.\n"
            "Measure them all with `qapla bench --only all --json`."
        )
    return results


def open_run(run: Run | str | None = None) -> Run:
    """The run in that folder. For None, the latest in results/, trained now if there is none."""
    return run if isinstance(run, Run) else open_runs([] if run is None else [run])[-1]


def runs_to_show(run: Run | str | None, notebook: str) -> list[Run]:
    """For a notebook that shows only some tasks' runs: the one given, or the latest that suits it.

    If results/ has none, an example of each of those tasks is trained.
    """
    tasks = [task for task in TASKS if task.notebooks[-1] == notebook]
    if run:
        if (found := open_run(run)).task not in tasks:
            raise QaplaError(
                f"The run {found.name} learned from {found.task.folder}.\n"
                f"The notebook {found.task.notebooks[-1]} shows it."
            )
        return [found]
    stored = open_runs(None) if task_of(load_recipe()) in tasks else _stored_runs()
    if stored and stored[-1].task not in tasks:
        show_next(stored[-1], f"The latest run, {stored[-1].name}, is shown by another notebook:")
    if suitable := [each for each in stored if each.task in tasks]:
        return suitable[-1:]
    say("No run in results/ suits this notebook, so what follows is an example, not your data.")
    # In results/ an example would pass for the reader's latest run.
    return [train(task.presets[0], out=scratch_folder() / "example") for task in tasks]


def open_runs(runs: Sequence[str] | str | None) -> list[Run]:
    """The runs of those folders or names. For none, all in results/, oldest first: one at least."""
    if not isinstance(runs, list | tuple):  # papermill's -p can pass only one word
        words = "" if runs is None else str(runs)
        is_one = words and _find_run(words).exists()
        runs = [words] if is_one else words.replace(", ", ",").split(",")
    if found := [Run(_find_run(run)) for run in runs if run != ""] or _stored_runs():
        return found
    say("There is no finished run in results/ yet, so this trains the default one, as 16 does.")
    return [train()]


@working("opening the runs")
def _stored_runs() -> list[Run]:
    found = []
    for folder in stored_runs():
        try:
            run = Run(folder)
            _ = run.examples, run.curve()  # which are checked only when they are read
            found.append(run)
        except QaplaError as error:
            cause = str(error).replace(str(folder), folder.name).replace("\n", " ")
            say(f"Left out: {cause}")
    return found


def _find_run(given: object) -> Path:
    """A path, or the name alone of a run in results/ or in a sweep there."""
    path = Path(locate(str(getattr(given, "path", given)))).expanduser()
    if path.exists() or path.is_absolute():
        return path
    results = results_folder()
    if (results / path).exists():
        return results / path
    swept = [
        sweep / path for sweep in results.glob("*/") if (sweep / path / "manifest.json").exists()
    ]
    if len(swept) > 1:
        raise QaplaError(
            f"Several sweeps have a run {path}.\nName its folder, such as {shown(swept[0])}."
        )
    return swept[0] if swept else path


def show_written(file: Path) -> None:
    """Say that a file was written, with a link that works from where the notebook is saved."""
    # JupyterLab and the chain both name the notebook's file in this variable.
    notebook = Path(os.environ.get("JPY_SESSION_NAME", ""))
    here = notebook.parent if notebook.is_absolute() else Path.cwd()
    if file.drive == here.drive:
        target = quote(os.fsencode(Path(os.path.relpath(file, here)).as_posix()))
    else:
        target = file.as_uri()
    _show_link("Wrote", target, shown(file).as_posix())


def show_next(run: Run, words: str = "Next, for this run:") -> None:
    """A link to the notebook that shows what the run learned."""
    name = run.task.notebooks[-1]
    _show_link(words, f"{name}.ipynb", name)


def _show_link(words: str, target: str, name: str) -> None:
    words, name = printable(words), printable(name)
    link = f'<p>{escape(words)} <a href="{target}">{escape(name)}</a>.</p>'
    display({"text/plain": f"{words} {name}.", "text/html": link}, raw=True)


def scratch_folder() -> Path:
    """An empty folder that lasts as long as the kernel."""
    folder = Path(tempfile.mkdtemp(prefix="qapla-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
