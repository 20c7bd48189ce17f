"""Every exercise of every notebook: unanswered, answered in several ways, and with slips."""

import ast
import re

import jupytext
import numpy as np
import pytest

from qapla.chain.sources import has_tag, notebooks_in
from qapla.model.layer_check import compare_gradients
from qapla.resources import notebooks_dir
from support.answers import answers_to, define


def is_definition(node):
    is_constant = isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    return is_constant or isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef)


def find_exercises():
    """Each with the definitions that come before it, and the Markdown that follows."""
    for notebook in notebooks_in(notebooks_dir()):
        cells, earlier = jupytext.read(notebook.source).cells, []
        for n, cell in enumerate(cells):
            if has_tag(cell, "exercise"):
                name = re.search(r"check_answer\(\s*(\w+)", cell.source)[1]
                parts = earlier.copy(), cell.source, cells[n + 1].source
                yield pytest.param(*parts, id=f"{notebook.name[:2]}-{name}")
            elif cell.cell_type == "code":
                earlier += filter(is_definition, ast.parse(cell.source).body)


each_exercise = pytest.mark.parametrize(("earlier", "cell", "folded"), list(find_exercises()))


def checker(earlier, cell):
    """Marks a function's text or, given none, the cell's own stub."""
    scope, calls = {"rng": np.random.default_rng(0)}, []
    for node in earlier:
        if isinstance(node, ast.FunctionDef):  # its defaults may be arrays of the notebook's
            node.args.defaults = [
                each if isinstance(each, ast.Constant) else ast.Constant(None)
                for each in node.args.defaults
            ]
        exec(ast.unparse(node), scope)
    scope["check_answer"] = lambda *functions, **inputs: calls.append((*functions, inputs))
    define(cell, scope)
    ((stub, forward, inputs),) = calls

    def marked(source=None):
        backward = define(source, dict(scope)) if source else stub
        assert backward.__name__ == stub.__name__
        return compare_gradients(backward, forward, inputs)

    return marked


def solution_in(folded):
    pattern = r"<summary>Hint</summary>.+?<summary>Solution</summary>\s+```python\n(.+?)```"
    return re.search(pattern, folded, re.DOTALL)[1]


def slips_in(solution):
    """The solution with one transpose or sum left out, or with one line's sign changed."""
    edits = {r"\.m?T\b": "", r"\.sum\(axis=0\)$": "", r"^( +\w+ = (?!np.zeros)| +return )": r"\1-"}
    for pattern, replacement in edits.items():
        for found in re.finditer(pattern, solution, re.MULTILINE):
            yield solution[: found.start()] + found.expand(replacement) + solution[found.end() :]


@each_exercise
def test_unanswered_it_is_to_do(earlier, cell, folded):
    assert {verdict.outcome for verdict in checker(earlier, cell)()} == {"to do"}


@each_exercise
def test_its_solution_is_right(earlier, cell, folded):
    verdicts = checker(earlier, cell)(solution_in(folded))
    assert {verdict.outcome for verdict in verdicts} == {"right"}


@each_exercise
def test_answers_written_from_its_formula_are_right(earlier, cell, folded):
    marked = checker(earlier, cell)
    assert {verdict.outcome for answer in answers_to(cell) for verdict in marked(answer)} == {
        "right"
    }


@each_exercise
def test_a_slip_planted_in_its_solution_is_wrong(earlier, cell, folded):
    marked = checker(earlier, cell)
    for source in slips_in(solution_in(folded)):
        assert "wrong" in {verdict.outcome for verdict in marked(source)}, source


@each_exercise
@pytest.mark.parametrize(
    ("change", "keyword"),
    [
        ("-right", "sign"),
        ("right / 4", "0.25 times"),
        ("right[None]", "numbers"),
        ("right + np.arange(1, right.size + 1).reshape(right.shape) ** 2 / 1e4", None),
    ],
)
def test_only_what_is_true_is_said_of_a_wrong_gradient(earlier, cell, folded, change, keyword):
    marked, solution = checker(earlier, cell), solution_in(folded)
    name = re.match(r"def (\w+)", solution)[1]
    for n in range(len(marked(solution))):
        verdicts = marked(
            solution.replace(name, "solution") + f"{solution.splitlines()[0]}\n"
            "    found = solution(**locals())\n"
            "    found = list(found) if isinstance(found, tuple) else [found]\n"
            f"    right = np.asarray(found[{n}])\n"
            f"    found[{n}] = {change}\n"
            "    return tuple(found)\n"
        )
        assert [v.outcome for v in verdicts] == [
            "wrong" if m == n else "right" for m in range(len(verdicts))
        ]
        evidence, *patterns = (line.strip() for line in verdicts[n].reason.splitlines())
        has_no_ratio = evidence.startswith("it is") and "/ 4" in change  # it is a single number
        assert len(patterns) == (0 if has_no_ratio or not keyword else 1)
        assert all(keyword in pattern for pattern in patterns)
