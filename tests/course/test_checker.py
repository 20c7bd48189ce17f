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


@pytest.mark.parametrize(
    ("output", "written", "keywords"),
    [
        ("dx", "dy @ w", ["entry"]),
        ("dx", "dy @ w.T + dy", ["entry"]),
        ("dx", "np.log(dy)", ["nan"]),
        ("dx", "-dy @ w.T", ["entry", "sign"]),
        ("dx", "dy @ w.T / 5", ["entry", "0.2 times"]),
        ("dx", "dy @ w.T * 1.00001", ["entry", "1.00001 times"]),
        ("dx", "np.zeros_like(x)", ["entry", "zeros"]),
        ("dw", "dy.T @ x", ["entry", "transposed"]),
        ("dw", "dy @ w.T", ["[5, 3]", "dx"]),
        ("db", "dy", ["[5, 3]"]),
        ("db", "[]", ["[0]"]),
        ("db", "dy.sum(axis=0)[None]", ["[1, 3]", "numbers"]),
        ("dx", "np.add.at(0 * x, [0], dy[0])", ["None"]),
        ("db", "'1.5'", ["str"]),
        ("db", "[1, [2, 3], 4]", ["list"]),
        ("db", "[1, ..., 4]", ["list"]),
        ("db", "dy.sum(axis=0) + 1j", ["real"]),
        ("db", "(each for each in dy)", ["generator"]),
    ],
)
def test_a_wrong_output_gets_a_line_for_each_thing_that_is_certain(output, written, keywords):
    (wrong,) = [verdict for verdict in marked(**{output: written}) if verdict.outcome != "right"]
    assert (wrong.outcome, wrong.output) == ("wrong", output)
    for keyword, line in zip(keywords, wrong.reason.splitlines(), strict=True):
        assert keyword in line


def test_an_answer_that_raises_is_reported_with_its_line_and_error():
    (verdict,) = marked(dx="...", dw="x @ dy  # as for dx")
    where, why = verdict.reason.splitlines()
    assert "`dw = x @ dy`" in where and why.strip().startswith("ValueError: matmul")


@pytest.mark.parametrize("written", ["x.T @ dx", "x.T @ dy\n    dx[0] = 1"])
def test_a_line_that_needs_an_unanswered_one_is_still_to_do(written):
    (verdict,) = marked(dx="...", dw=written)
    assert verdict.outcome == "to do" and "needs dx" in verdict.reason


@pytest.mark.parametrize(
    ("written", "named"),
    [("dy * y", ["y"]), ("[d * y[0] for d in dy]", ["y"]), ("dy.T", []), ("2 * dy + 0 * y", [])],
)
def test_the_notebooks_arrays_that_a_wrong_answer_reads_are_named(written, named, capsys):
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
    ("returned", "keyword"), [(None, "None"), (0, "one value"), ((0, 0, 0, 0), "4 values")]
)
def test_the_wrong_number_of_results_is_reported(returned, keyword, capsys):
    check_answer(lambda dy, x, w: returned, linear.linear_forward, **SHAPES)
    assert re.fullmatch(f"wrong .*{keyword}.*3 values.*\n", capsys.readouterr().out)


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
