"""Making a workspace, and bringing one up to date with the learner's answers kept."""

import platform
import re
import shutil
from contextlib import suppress
from os.path import lexists
from pathlib import Path

import jupytext
import nbformat
from nbformat import NotebookNode

from qapla.chain.sources import COURSE, EXERCISE, Notebook, has_tag, read_notebook
from qapla.errors import QaplaError
from qapla.files import free_name, write_bytes
from qapla.progress import say
from qapla.resources import notebooks_dir
from qapla.runs.manifest import is_run_folder

_OTHER_FILES = ("jupytext.toml", "transformer.py")
_MOST_LISTED = 8
# An exercise is known by the name of its functions: `leaky`, for `leaky_backward`.
_EXERCISE_NAME = re.compile(r"(?:def\s+|check_answer\(\s*)(\w+)_(?:forward|backward)\b")

# The text of the learner's cells, by exercise. There are several if a cell was split or copied.
_Answers = dict[str, list[str]]


def init_workspace(directory: str | Path, overwrite: bool = False) -> Path:
    """Put today's notebooks in DIRECTORY/notebooks, and move what they replace to replaced/ there.

    The answers in the replaced notebooks are copied into the new ones, unless `overwrite` is set.
    """
    workspace = Path(directory).expanduser().resolve()
    folder = workspace / "notebooks"
    for path in (workspace, folder, folder / "src"):
        if lexists(path) and not path.is_dir():
            raise QaplaError(f"{path} is not a folder.\nMove it, or name another folder.")
    if is_run_folder(workspace):
        raise QaplaError(
            f"{workspace} is a run's folder, and a later run would replace its notebooks/.\n"
            "Name another folder."
        )
    if folder.resolve() == notebooks_dir().resolve():
        say("These are qapla's original notebooks, so they are left as they are.")
        return workspace

    files = {folder / name: (notebooks_dir() / name).read_bytes() for name in _OTHER_FILES}
    report = []
    for name in COURSE:
        notebook = Notebook(folder, name)
        if overwrite or not notebook.forms:
            files |= _new_files(notebook, {})
        else:
            updated, lines = _update(notebook)
            files |= updated
            report += lines

    changed = {path: data for path, data in files.items() if not _holds(path, data)}
    replaced = [path for path in changed if lexists(path)]
    aside = free_name(folder / "replaced")
    for path in replaced:
        kept = aside / path.relative_to(folder)
        kept.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(path, kept)
    for path, data in changed.items():
        write_bytes(path, data)
    if replaced:
        names = ", ".join(path.name for path in replaced)
        listed = f"{len(replaced)} files" if len(replaced) > _MOST_LISTED else names
        left = "your answers and other changes" if overwrite else "changes outside the exercises"
        report.append(f"Replaced {listed}. The old copies are in {aside}.")
        report.append(f"Any cells that you added, and {left}, are only in those copies.")
        say("\n".join(report))
    return workspace


def _update(notebook: Notebook) -> tuple[dict[Path, bytes], list[str]]:
    """The files to write for a notebook that is there already, and what to say about them."""
    fresh = _new_files(notebook, {})
    if all(_holds(path, data) for path, data in fresh.items()):
        return {}, []
    today = _original(notebook)
    stubs = {_exercise_names(cell)[0]: cell.source for cell in _exercises(today)}
    saved = []
    for path in notebook.forms:
        with suppress(QaplaError):
            saved.append(read_notebook(path))
    if not saved:
        return fresh, [f"{notebook.name}: could not be read, so no answers were carried over."]

    answers: _Answers = {}
    for document in reversed(saved):  # where both forms have an answer, the one saved last wins
        found, unmatched = _answers_in(document, stubs)
        answers |= found
    if len(saved) == len(fresh) and _inputs(saved[0]) == _inputs(_answered(today, answers)):
        return {}, []  # it is up to date, and the learner's outputs stay too
    report = []
    if answers:
        names = ", ".join(f"{name}_backward" for name in stubs if name in answers)
        report.append(f"{notebook.name}: carried over your work on {names}.")
    for first_line in unmatched:
        report.append(
            f"{notebook.name}: did not carry over the cell that begins `{first_line}`, "
            "because it matches none of today's exercises."
        )
    return _new_files(notebook, answers), report


def _answers_in(document: NotebookNode, stubs: dict[str, str]) -> tuple[_Answers, list[str]]:
    """The exercises that differ from their stubs, and the first line of each unmatched cell."""
    cells = _exercises(document)
    found: _Answers = {}
    unmatched = []
    for index, cell in enumerate(cells):
        if not (text := cell.source.strip()):
            continue
        names = [name for name in _exercise_names(cell) if name in stubs]
        if not names and len(cells) == len(stubs):  # its functions were renamed or deleted
            names = [list(stubs)[index]]
        if names:
            found.setdefault(names[0], []).append(cell.source)
        else:
            unmatched.append(text.partition("\n")[0][:60])
    return {name: texts for name, texts in found.items() if texts != [stubs[name]]}, unmatched


def _new_files(notebook: Notebook, answers: _Answers) -> dict[Path, bytes]:
    """Today's two forms. The source is written last, or jupytext would take it for out of date."""
    if answers:
        document = _answered(_original(notebook), answers)
        ipynb = (nbformat.writes(document) + "\n").encode()
        source = jupytext.writes(document, "py:percent").encode()
    else:
        original = Notebook(notebooks_dir(), notebook.name)
        ipynb, source = original.ipynb.read_bytes(), original.source.read_bytes()
    # JupyterLab would change a notebook that names another Python, merely by opening it.
    version = f'\n   "version": "{platform.python_version()}"\n'.encode()
    ipynb = re.sub(rb'\n   "version": "[^"]*"\r?\n', version, ipynb)
    return {notebook.ipynb: ipynb, notebook.source: source}


def _original(notebook: Notebook) -> NotebookNode:
    document: NotebookNode = nbformat.read(Notebook(notebooks_dir(), notebook.name).ipynb, 4)
    return document


def _answered(document: NotebookNode, answers: _Answers) -> NotebookNode:
    """A copy of the notebook, with the learner's cells in place of their stubs."""
    cells = []
    for cell in document.cells:
        if has_tag(cell, EXERCISE) and (texts := answers.get(_exercise_names(cell)[0])):
            for index, text in enumerate(texts):
                cells.append(NotebookNode(cell, source=text, id=f"{cell.id}-{index}"))
        else:
            cells.append(cell)
    return NotebookNode(document, cells=cells)


def _exercises(document: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in document.cells if has_tag(cell, EXERCISE)]


def _exercise_names(cell: NotebookNode) -> list[str]:
    return _EXERCISE_NAME.findall(cell.source)


def _inputs(document: NotebookNode) -> list[str]:
    """The text of its cells, without the empty ones that JupyterLab adds at the end."""
    return [text for cell in document.cells if (text := cell.source.strip())]


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data
