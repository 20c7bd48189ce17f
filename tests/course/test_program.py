"""The one-file transformer: it is the reference's model, and it learns Klingon."""

import ast
import subprocess
import sys

import numpy as np
import pytest

import qapla
from qapla.course import check, check_tensors, explains, load_program, would_change
from qapla.course.listings import program_path
from qapla.errors import QaplaError
from qapla.model.gradient_check import make_problem
from qapla.model.network import loss_and_gradients
from qapla.model.optimisers.adamw import adamw_update
from qapla.model.recipe import Recipe
from qapla.tasks.text.grammar import parses
from qapla.tasks.text.load import load_corpus


def test_it_is_short_and_imports_only_numpy_and_the_corpus():
    source = program_path().read_text(encoding="utf-8")
    imports = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert [ast.unparse(node) for node in imports] == [
        "import numpy as np",
        "from qapla.course import load_corpus",
    ]
    assert len(source.splitlines()) <= 220


@pytest.mark.parametrize("blocks", [1, 3])
def test_its_loss_and_gradients_are_the_references(blocks):
    program = load_program()
    program.BLOCKS = blocks
    shapes = {"width": program.WIDTH, "feed_forward": program.FEED_FORWARD, "heads": program.HEADS}
    recipe = Recipe(
        blocks=blocks, context=program.CONTEXT, symbols=12, norm="rms", tied_head=False, **shapes
    )
    batch, w, _ = problem = make_problem(recipe, kink_margin=0)
    own = program.initial_weights(12, np.random.default_rng(0))
    assert {name: own[name].shape for name in own} == {name: w[name].shape for name in w}

    loss, dw = program.loss_and_gradients(batch.inputs, batch.targets, w)
    expected_loss, expected = loss_and_gradients(*problem)
    check("loss", loss, expected_loss)
    check_tensors("gradients", dw, expected)


def test_its_update_is_the_references():
    w, m, g = np.random.default_rng(0).normal(size=(3, 5))
    ours, theirs = np.array([[w, m, m * m]] * 2)
    load_program().adam_update(*ours, g, 0.1, 0.9, 0.99, 3)
    adamw_update(*theirs, g, 0.1, 0.9, 0.99, 0.0, 3)
    check("w, m, v", ours, theirs)


def share_of_klingon(lines):
    words = [word.strip(".,!?;") for line in lines for word in line.split()]
    return np.mean([parses(word) for word in words if word])


def test_it_learns_to_write_klingon():
    program, alphabet, rng = load_program(), load_corpus().alphabet, np.random.default_rng(0)
    before, after = (
        share_of_klingon(program.write_line(w, alphabet, rng) for _ in range(20))
        for w in (program.initial_weights(len(alphabet), rng), program.main(steps=600))
    )
    assert before < 0.1 and after > 0.5


def test_a_workspace_gets_a_copy_which_its_notebooks_use(tmp_path, monkeypatch):
    copy = qapla.init(tmp_path) / "notebooks/transformer.py"
    copy.write_text(copy.read_text("utf-8").replace("5000", "50"), "utf-8")
    monkeypatch.chdir(copy.parent)
    assert load_program().STEPS == 50
    printed = subprocess.check_output([sys.executable, copy.name], text=True)
    assert "step    50" in printed


def test_a_quotation_is_the_lines_that_it_numbers():
    lines = program_path().read_text(encoding="utf-8").splitlines()
    first = lines.index("def relu_forward(x):") + 1
    sentence, listing = explains("relu_forward").data.split("\n\n")
    assert f"lines {first}–{first + 1} of" in sentence
    assert listing.splitlines()[1:-1] == lines[first - 1 : first + 1]
    assert f"at line {first + 1}:" in would_change("np.maximum(").data


@pytest.mark.parametrize("part", ["relu_sideways", "maximum", "return "])
def test_a_quotation_that_matches_nothing_or_too_much_stops_the_notebook(part):
    with pytest.raises(QaplaError, match="no function or single line"):
        explains(part)
