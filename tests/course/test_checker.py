"""The exercises' checker: it names each wrong output, and says of it only what is certain."""

import inspect
import re

import numpy as np
import pytest

from qapla.course import check_answer
from qapla.model.input.embedding import embedding_forward
from qapla.model.layer_check import compare_gradients
from qapla.model.trunk import attention, convolution, linear, norm, relu, softmax
from support import planting
from support.answers import define

SHAPES = {"x": (5, 3), "w": (3, 3), "b": (3,)}
RIGHT = {"dx": "dy @ w.T", "dw": "x.T @ dy", "db": "dy.sum(axis=0)"}


def marked(**changes):
    body = "".join(f"    {name} = {value}\n" for name, value in (RIGHT | changes).items())
    scope = {"np": np}
    backward = define(f"def backward(dy, x, w):\n{body}    return dx, dw, db\n", scope)
    return compare_gradients(backward, linear.linear_forward, SHAPES)


ENTRY = r"entry \[[\d, ]+\] is \S+, and nudging gives \S+\."


@pytest.mark.parametrize(
    ("output", "written", "told"),
    [
        ("dx", "dy @ w", ENTRY),
        ("dx", "dy @ w.T + dy", ENTRY),
        ("dx", "np.log(dy)", r"entry .* is nan, and nudging gives \S+"),
        ("dx", "-dy @ w.T", f"{ENTRY} It has the wrong sign, and is otherwise right."),
        ("dx", "dy @ w.T / 5", f"{ENTRY} It is 0.2 times the right answer."),
        ("dx", "dy @ w.T * 1.00001", f"{ENTRY} It is 1.00001 times the right answer."),
        ("dx", "np.zeros_like(x)", f"{ENTRY} It is all zeros."),
        ("dw", "dy.T @ x", f"{ENTRY} It is the right answer, transposed."),
        ("dw", "dy @ w.T", r"its shape is \[5, 3\], .* \[3, 3\]. It is the right answer for dx."),
        ("db", "dy", r"its shape is \[5, 3\], and should be \[3\]."),
        ("db", "[]", r"its shape is \[0\], and should be \[3\]."),
        ("db", "dy.sum(axis=0)[None]", r"its shape is \[1, 3\], .* \[3\]. Its numbers are right."),
        ("dx", "np.add.at(0 * x, [0], dy[0])", r"it is None, .* in the shape \[5, 3\]."),
        ("db", "'1.5'", r"it is of type str, and should be real numbers in the shape \[3\]."),
        ("db", "[1, [2, 3], 4]", r"it is of type list, .*"),
        ("db", "[1, ..., 4]", r"it is of type list, .*"),
        ("db", "dy.sum(axis=0) + 1j", r"it is of type ndarray, and should be real numbers .*"),
        ("db", "(each for each in dy)", r"it is of type generator, .*"),
    ],
)
def test_all_that_is_said_of_a_wrong_output(output, written, told):
    (wrong,) = [verdict for verdict in marked(**{output: written}) if verdict.outcome != "right"]
    assert (wrong.outcome, wrong.output) == ("wrong", output)
    assert re.fullmatch(told, " ".join(wrong.reason.split()))


def test_an_answer_that_raises_is_told_where_and_why():
    (verdict,) = marked(dx="...", dw="x @ dy  # as for dx")
    where, why = verdict.reason.splitlines()
    assert where == "it stopped at `dw = x @ dy`" and why.strip().startswith("ValueError: matmul")


@pytest.mark.parametrize("written", ["x.T @ dx", "x.T @ dy\n    dx[0] = 1"])
def test_a_line_that_needs_an_unanswered_one_is_still_to_do(written):
    (verdict,) = marked(dx="...", dw=written)
    assert verdict.outcome == "to do" and "needs dx" in verdict.reason


@pytest.mark.parametrize(
    ("written", "named"),
    [("dy * y", ["y"]), ("[d * y[0] for d in dy]", ["y"]), ("dy.T", []), ("2 * dy + 0 * y", [])],
)
def test_a_wrong_answer_is_told_of_the_notebooks_arrays_that_it_reads(written, named, capsys):
    scope = {"y": np.ones(3), "T": np.ones(3)}
    check_answer(define(f"def f(dy):\n    return {written}\n", scope), lambda x: 2 * x, x=(3,))
    assert re.findall(r"it reads `(\w+)`", capsys.readouterr().out) == named


def test_each_output_is_marked_on_its_own():
    verdicts = marked(dx="dy @ w", db="...")
    assert [verdict.outcome for verdict in verdicts] == ["wrong", "right", "to do"]


def test_an_answer_may_change_its_arguments():
    verdicts = marked(db="dy.sum(axis=0); dy *= 0; x += 1")
    assert {verdict.outcome for verdict in verdicts} == {"right"}


@pytest.mark.parametrize(
    ("returned", "told"), [(None, "None"), (0, "one value"), ((0, 0, 0, 0), "4 values")]
)
def test_returning_the_wrong_number_of_things_is_told_what_to_return(returned, told, capsys):
    check_answer(lambda dy, x, w: returned, linear.linear_forward, **SHAPES)
    expected = f"wrong  dx, dw, db: the function returns {told}, and should return 3 values.\n"
    assert capsys.readouterr().out == expected


def test_what_an_answer_prints_is_shown_once(capsys):
    marked(dx="print('here') or dy @ w")
    assert capsys.readouterr().out == "here\n"


# Square, so that only the numbers can reveal a missing transpose.
SQUARE = (4, 4, 4)
LAYERS = {
    "attention": (attention, {"q": SQUARE, "k": SQUARE, "v": SQUARE, "heads": 1}),
    "convolution": (convolution, {"x": SQUARE, "taps": (3, 4)}),
    "layer_norm": (norm, {"x": SQUARE, "gain": (4,), "bias": (4,)}),
    "linear": (linear, {"x": SQUARE, "w": (4, 4), "b": (4,)}),
    "relu": (relu, {"x": SQUARE}),
    "rms_norm": (norm, {"x": SQUARE}),
    "softmax": (softmax, {"scores": SQUARE}),
    "embedding": (None, {"table": (3, 4), "index": np.array([[0, 1], [2, 0]]), "rows": 3}),
}
PLANTS = [
    plant
    for plant in planting.read_plants("numpy.toml")
    if plant.function.removesuffix("_backward") in LAYERS
]


@pytest.mark.parametrize("plant", PLANTS, ids=str)
def test_the_references_layers_are_right_and_their_planted_mistakes_are_not(plant):
    layer = plant.function.removesuffix("_backward")
    module, inputs = LAYERS[layer]
    forward = getattr(module, f"{layer}_forward", lambda t, index, _: embedding_forward(t, index))
    right = planting.numpy_backward_functions()[plant.function]
    assert {verdict.outcome for verdict in compare_gradients(right, forward, inputs)} == {"right"}

    planted = define(planting.edited(inspect.getsource(right), plant), dict(right.__globals__))
    assert "wrong" in {verdict.outcome for verdict in compare_gradients(planted, forward, inputs)}
