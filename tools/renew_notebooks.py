"""`make notebooks`: execute every notebook, and keep it with its outputs beside its source.

Run as `python -m tools.renew_notebooks [NAME ...]`. With no names it also renews results/reference
and the README's pictures of it.
"""

import re
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path

import nbformat
from nbformat import NotebookNode

from qapla.analysis.plots import plot_comparison, plot_screen
from qapla.chain.execution import Execution, execute_all
from qapla.chain.sources import (
    EXERCISE,
    SIDE_BY_SIDE,
    Notebook,
    has_tag,
    notebooks_in,
    read_notebook,
)
from qapla.commands.chain import run
from qapla.commands.train import train
from qapla.errors import QaplaError
from qapla.files import write_bytes, write_text
from qapla.resources import notebooks_dir
from qapla.runs import Run, names
from qapla.runs.claim import REFERENCE
from qapla.style import png_bytes

REFERENCE_FILES = (
    names.MANIFEST,
    names.RECIPE,
    names.SAMPLES,
    names.STAGES,
    names.SCREEN,
    names.WEIGHTS,
    *names.CURVES.values(),
)
LARGEST_BYTES = 700_000

# What the committed copy of the side-by-side notebook compares.
_COMPARED = [(recipe, seed) for recipe in ("quick", "classic") for seed in (1, 2, 3)]

# JupyterLab would write these into a notebook that lacked them, as soon as it saved it.
_METADATA = {"jupytext", "kernelspec", "language_info"}
_CELL_METADATA = {"jupyter", "lines_to_next_cell", "tags"}

_BLEMISHES = {
    "a local path": r"(?<![\w.:<])/[a-zA-Z]+/[\w.-]+/|\b[A-Z]:\\\w",
    "a progress bar": r"\d%\||\r|\x1b\[",
    "a warning": r"\w+Warning\b",
    "a timestamp": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d",
    "an object's address": r" at 0x[0-9a-f]{6}",
}


def cleaned(executed: NotebookNode) -> NotebookNode:
    """Without what papermill adds, so that executing it again changes only what has changed."""
    cells = [cell for cell in executed.cells if not has_tag(cell, "injected-parameters")]
    count = 0
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
        cell.metadata = NotebookNode(
            {k: v for k, v in cell.metadata.items() if k in _CELL_METADATA and v != []}
        )
        if _is_executed(cell):
            cell.execution_count = count = count + 1
            cell.outputs = _with_streams_joined(cell.outputs)
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
                if f'/{names.REPORT}">' in output.get("data", {}).get("text/html", ""):
                    del output.data["text/html"]  # the report is not committed, so nor is its link
    pairing = tomllib.loads((notebooks_dir() / "jupytext.toml").read_text(encoding="utf-8"))
    del pairing["formats"]
    known = executed.metadata | {"jupytext": pairing}
    metadata = {key: known[key] for key in _METADATA}
    notebook: NotebookNode = nbformat.v4.new_notebook(cells=cells, metadata=metadata)
    return notebook


def blemishes(notebook: NotebookNode) -> Iterator[str]:
    """In words, whatever should not be committed."""
    if (size := len(nbformat.writes(notebook).encode())) > LARGEST_BYTES:
        yield f"it has {size:,} bytes, and the limit is {LARGEST_BYTES:,}"
    if extra := notebook.metadata.keys() - _METADATA:
        yield f"its metadata holds {', '.join(sorted(extra))}"
    for cell in notebook.cells:
        if not _is_executed(cell):
            continue
        where = f"cell In [{cell.execution_count}]"
        if cell.execution_count is None:
            yield "a cell has not been executed"
        for output in cell.outputs:
            data = output.get("data", {"text/plain": output.get("text", "")})
            if output.output_type == "error" or output.get("name") == "stderr":
                yield f"{where} shows an error or a warning"
            if any("widget" in kind or "javascript" in kind for kind in data):
                yield f"{where} needs a live kernel"
            text = "".join(value for kind, value in data.items() if kind.startswith("text/"))
            for what, pattern in _BLEMISHES.items():
                if re.search(pattern, text):
                    yield f"{where} shows {what}"


def renew(only: Sequence[str] = ()) -> list[str]:
    """Execute and rewrite the notebooks whose names start so, or all; return their blemishes."""
    folder = notebooks_dir()
    chosen = [each for each in notebooks_in(folder) if each.name.startswith(tuple(only) or "")]
    for each in chosen:
        each.source.touch()  # so that it is executed, whichever form git wrote last
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        result = train() if only else run()
        executed = result.path / names.NOTEBOOKS
        offered: dict[str, object] = {}
        if any(notebook.name == SIDE_BY_SIDE for notebook in chosen):
            offered["runs"] = [  # apart from results/, where they would be the latest run
                str(train(recipe, seed=seed, out=f"{recipe}-seed{seed}").path)
                for recipe, seed in _COMPARED
            ]
        # One at a time, since some of these measure speed.
        execute_all(
            [
                Execution(each, executed / each.ipynb.name, offered)
                for each in chosen
                if not (executed / each.ipynb.name).exists()
            ],
            jobs=1,
        )
        if not only:
            _keep_reference(result.path, folder.parent / "results" / REFERENCE)
            _keep_pictures(result, folder.parent / "docs" / "images")
        return [problem for each in chosen for problem in _keep(each, executed)]


def _is_executed(cell: NotebookNode) -> bool:
    return cell.cell_type == "code" and not has_tag(cell, EXERCISE)


def _keep(notebook: Notebook, executed: Path) -> list[str]:
    clean = cleaned(read_notebook(executed / notebook.ipynb.name))
    write_text(notebook.ipynb, nbformat.writes(clean) + "\n")
    return [f"{notebook.name}: {blemish}" for blemish in blemishes(clean)]


def _keep_reference(source: Path, reference: Path) -> None:
    reference.mkdir(parents=True, exist_ok=True)
    for name in REFERENCE_FILES:
        shutil.copyfile(source / name, reference / name)


def _keep_pictures(result: Run, images: Path) -> None:
    assert result.screen
    write_bytes(images / "comparison.png", png_bytes(plot_comparison(result)))
    write_bytes(images / "screen.png", png_bytes(plot_screen(result.screen, result.board_kind)))


def _with_streams_joined(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Where the kernel happened to flush is no part of what a cell printed."""
    joined: list[NotebookNode] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined


if __name__ == "__main__":
    try:
        sys.exit("\n".join(renew(sys.argv[1:])) or None)
    except QaplaError as error:
        sys.exit(f"Error: {error}")
