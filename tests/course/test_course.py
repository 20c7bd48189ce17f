"""The notebooks as one course: the route, the quotations, the names and the references."""

import ast
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import jupytext
import nbformat
import pytest

import qapla
from qapla.chain.sources import notebooks_in
from qapla.chain.stages import run_notebook
from qapla.course import listings
from qapla.course.listings import program_path
from qapla.resources import firmware_dir, notebooks_dir

NOTEBOOKS = notebooks_in(notebooks_dir())
SOURCES = {each.name: each.source.read_text(encoding="utf-8") for each in NOTEBOOKS}
SHORT_ROUTE = {
    name: int(minutes)
    for name, minutes in re.findall(r"\| \[.+\]\((\w+)\.ipynb\) .+ (\d+) \|", SOURCES["00_start"])
}
QUOTATIONS = ("explains(", "would_change(", "whole_program(")


def functions(source):
    return [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]


def test_the_first_notebook_links_to_every_other():
    assert [name for name in SOURCES if f"({name}.ipynb)" not in SOURCES["00_start"]] == []


def test_every_link_between_notebooks_leads_somewhere():
    assert set(re.findall(r"\((\w+)\.ipynb\)", "".join(SOURCES.values()))) <= SOURCES.keys()


def short_route(name):
    """The notebook's cells up to the one that sends the reader on, which comes last."""
    cells = jupytext.reads(SOURCES[name], "py:percent").cells
    (end,) = (n for n, cell in enumerate(cells) if cell.source.startswith("**The short route**"))
    return cells[: end + 1]


def test_the_short_route_is_marked_in_its_notebooks_and_each_links_to_the_next():
    stated = {name: re.search(r"\*\*Short route:\*\* (\d+)", SOURCES[name]) for name in SOURCES}
    assert [(name, int(found[1])) for name, found in stated.items() if found] == [
        *SHORT_ROUTE.items()
    ][1:]
    for name, following in pairwise(SHORT_ROUTE):
        assert f"({following}.ipynb)" in short_route(name)[-1].source


def test_the_short_route_explains_every_function_of_the_program():
    cells = [cell.source for name in SHORT_ROUTE for cell in short_route(name)]
    quoted = "".join(cell for cell in cells if cell.startswith("explains("))
    program = functions(program_path().read_text("utf-8"))
    assert set(re.findall(r'"(\w+)"', quoted)) >= {node.name for node in program}


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda notebook: notebook.name)
def test_the_saved_quotations_are_those_of_todays_program(notebook):
    for cell in nbformat.read(notebook.ipynb, 4).cells:
        if cell.source.startswith(QUOTATIONS):
            saved = cell.outputs[0].data["text/markdown"]
            fix = f"run `make notebooks ARGS={notebook.name[:2]}`"
            assert saved == eval(cell.source, vars(listings)).data, fix


def test_a_function_takes_the_same_arguments_wherever_it_is_defined():
    signatures = defaultdict(set)
    for source in [*SOURCES.values(), program_path().read_text("utf-8")]:
        for node in functions(source):
            signatures[node.name].add(tuple(argument.arg for argument in node.args.args))
    assert {name: found for name, found in signatures.items() if len(found) > 1} == {}


def test_a_notebook_with_exercises_ends_with_references():
    for name, source in SOURCES.items():
        if "<details>" in source:
            assert re.findall(r"^# ## (.+)", source, re.M)[-1] == "References", name


@pytest.mark.slow
@pytest.mark.parametrize("name", ["21_sampling", "22_capstone"])
def test_a_notebook_outside_the_chain_runs_and_changes_no_source(name, tmp_path, monkeypatch):
    def sources():
        files = [
            *firmware_dir().glob("engine/**/*.[ch]"),
            *Path(qapla.__file__).parent.rglob("*.py"),
        ]
        return {file: file.read_bytes() for file in files}

    before = sources()
    monkeypatch.chdir(tmp_path)
    run_notebook(name, tmp_path / "executed.ipynb")
    assert sources() == before


def test_the_citation_is_of_this_version():
    citation = (Path(__file__).parents[2] / "CITATION.cff").read_text("utf-8")
    assert f"\nversion: {qapla.__version__}\n" in citation
