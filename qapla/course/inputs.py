"""What a notebook calls to check its parameters, find its inputs and show progress."""

import atexit
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from qapla.chain.sources import assigned_names, refuse_unknown
from qapla.errors import QaplaError
from qapla.options import PATHS, Options, check_flag
from qapla.progress import for_notebook, printable, progress, say

if TYPE_CHECKING:
    from qapla.data import Examples
    from qapla.data.text import Corpus
    from qapla.model.recipe import Recipe
    from qapla.runs import Run

__all__ = [
    "check_parameters",
    "locate",
    "open_corpus",
    "open_inputs",
    "open_measurements",
    "open_run",
    "open_runs",
    "options_in",
    "progress",
    "scratch_folder",
    "show_written",
]

_INJECTED_CELL_START = "# Parameters\n"
_INJECTED_PATHS = ("PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH")


def check_parameters() -> None:
    """Refuse a parameter that the notebook does not declare, or a word given for a flag.

    Call it in the first cell after the one tagged `parameters`, or in the very first if there is
    none. Papermill runs its own cell of assignments in between, which is found in the history.
    From then on a user's mistake, or an interruption, is told without a traceback.
    """
    from IPython.core.getipython import get_ipython

    shell = get_ipython()
    if shell:
        shell.set_custom_exc((QaplaError, KeyboardInterrupt), _tell_briefly)
    earlier_cells = shell.user_ns["In"][:-1] if shell else []
    if shell and earlier_cells and earlier_cells[-1].startswith(_INJECTED_CELL_START):
        given = assigned_names(earlier_cells[-1])
        given = [name for name in given if name not in _INJECTED_PATHS]
        refuse_unknown(given, assigned_names(earlier_cells[-2]))
        for name in re.findall(r"(?m)^(\w+) = (?:True|False)\b", earlier_cells[-2]):
            check_flag(name, shell.user_ns[name])


def _tell_briefly(shell: Any, kind: type, error: BaseException, *_: object, **__: object) -> None:
    told = [str(error), *getattr(error, "__notes__", ())]
    for name in PATHS:  # a reader of files knows the path, and not the parameter that gave it
        given = shell.user_ns.get(name)
        for path in given if isinstance(given, list | tuple) else [given]:
            if isinstance(path, str | Path) and f"no file {Path(path)}." in told[0]:
                told.append(f"It is given as `{name}`.")
    lines = for_notebook(printable("\n".join(filter(None, told)) or "Interrupted.")).split("\n")
    vars(error)["_render_traceback_"] = lambda: lines  # IPython shows these in its place
    shell.showtraceback((kind, error, None))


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
    from qapla.model.presets import PRESETS
    from qapla.resources import workspace_folder

    if isinstance(value, list | tuple):
        return [locate(each, is_new) for each in value]
    if not isinstance(value, str | Path | int | float):
        return value
    value = value if isinstance(value, Path) else str(value)  # `-p corpus 1984` is a number
    path = Path(value).expanduser()
    if path.exists() or path.parts[0] == ".." or (value in (*PRESETS, "klingon") and not is_new):
        return value
    rooted = workspace_folder() / path
    return rooted if is_new or rooted.exists() else value


def open_corpus(**options: Any) -> "Corpus":
    """The text of a file or of a run's folder; Klingon if `corpus` is None."""
    from qapla.commands.shared.inputs import choose_corpus

    return choose_corpus(Options(**options))


def open_inputs(**options: Any) -> tuple["Recipe", "Examples"]:
    """A recipe, fitted to its text, and that text."""
    from qapla.commands.shared.inputs import choose_inputs

    return choose_inputs(Options(**options))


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


def open_run(run: "Run | str | None" = None) -> "Run":
    """The run in that folder. For None, the latest in results/, trained now if there is none."""
    from qapla.runs import Run

    return run if isinstance(run, Run) else open_runs([] if run is None else [run])[-1]


def open_runs(runs: Sequence[str] | str | None) -> list["Run"]:
    """The runs of those folders or names. For none, all in results/, oldest first: one at least."""
    from qapla.runs import Run
    from qapla.runs.places import stored_runs

    if not isinstance(runs, list | tuple):  # papermill's -p can pass only one word
        words = "" if runs is None else str(runs)
        runs = (
            [words] if words and _find_run(words).exists() else words.replace(", ", ",").split(",")
        )
    if named := [run for run in runs if run != ""]:
        return [Run(_find_run(run)) for run in named]
    found = []
    for folder in stored_runs():
        try:
            found.append(Run(folder))
        except QaplaError as error:
            cause = str(error).replace(str(folder), folder.name).replace("\n", " ")
            say(f"Left out: {cause}")
    if found:
        return found

    from qapla.commands.train import train

    say("There is no finished run in results/ yet, so this trains the default one, as 16 does.")
    return [train()]


def _find_run(given: object) -> Path:
    """A path, or the name alone of a run in results/ or in a sweep there."""
    from qapla.runs.places import results_folder, shown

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
    from IPython.display import display
    from markupsafe import escape

    from qapla.runs.claim import HELD_BY_PARENT
    from qapla.runs.names import NOTEBOOKS
    from qapla.runs.places import shown

    # The chain saves its copy in the run's folder. JupyterLab starts a kernel beside the notebook.
    run = os.environ.get(HELD_BY_PARENT)
    here = Path(run, NOTEBOOKS) if run else Path.cwd()
    if file.drive == here.drive:
        target = quote(os.fsencode(Path(os.path.relpath(file, here)).as_posix()))
    else:
        target = file.as_uri()
    name = printable(shown(file).as_posix())
    link = f'<p>Wrote <a href="{target}">{escape(name)}</a>.</p>'
    display({"text/plain": f"Wrote {name}.", "text/html": link}, raw=True)


def scratch_folder() -> Path:
    """An empty folder that lasts as long as the kernel."""
    folder = Path(tempfile.mkdtemp(prefix="qapla-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
