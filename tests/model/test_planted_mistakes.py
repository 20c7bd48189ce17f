"""The checks are themselves checked: a mistake planted in any backward function must be caught."""

import ctypes

import autograd
import pytest

from qapla.engine import HostEngine
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.gradient_check import check_gradients, make_problem, relative_error
from qapla.model.network import loss_and_gradients
from qapla.model.recipe import Recipe
from support import autograd_model, planting
from support.agreement import TOLERANCE, first_gradients, random_weights
from support.planting import Plant, StalePlantError

IN_NUMPY = planting.read_plants("numpy.toml")
IN_C = planting.read_plants("c_*.toml")

# Every matrix is square, the rows of a batch and a head's slice included. A missing transpose then
# gives no error of shape and reads no memory that it should not: only the numbers can reveal it.
SQUARE = Recipe(blocks=2, width=32, feed_forward=32, symbols=32, batch=4, context=8, heads=4)
# Between them, these two take every branch of the backward pass.
RECIPES = (
    SQUARE.replace(conv_taps=3, bigram_rows=32, dropout=0.25),
    SQUARE.replace(norm="rms", positions="rotary", biases=False, tied_head=False),
)


@pytest.fixture(scope="module")
def error_against_autograd():
    problems = [make_problem(recipe) for recipe in RECIPES]
    truths = [autograd.grad(autograd_model.loss)(p.weights, p.batch, p.recipe) for p in problems]

    def worst():
        return max(
            relative_error(gradient, truth[name])
            for problem, truth in zip(problems, truths, strict=True)
            for name, gradient in loss_and_gradients(*problem)[1].items()
        )

    return worst


@pytest.fixture(scope="module")
def error_against_numpy(tmp_path_factory, small_corpus):
    sources = planting.plant_in_c(IN_C, tmp_path_factory.mktemp("planted"))
    libraries = {recipe: load_library(recipe, sources=sources) for recipe in RECIPES}

    def worst(number):
        errors = []
        for recipe, library in libraries.items():
            ctypes.c_int.in_dll(library, "planted").value = number
            engine = HostEngine(recipe, small_corpus, threads=1, library=library)
            pairs = first_gradients(engine, random_weights(recipe)).values()
            errors += [relative_error(*pair) for pair in pairs]
        return max(errors)

    return worst


def check_both_architectures():
    for recipe in RECIPES:
        check_gradients(recipe)


def test_with_nothing_planted_every_check_passes(error_against_autograd, error_against_numpy):
    check_both_architectures()
    assert error_against_autograd() <= 1e-10
    assert error_against_numpy(0) <= TOLERANCE


@pytest.mark.parametrize("plant", IN_NUMPY, ids=str)
def test_a_mistake_in_numpy_is_caught(plant, monkeypatch, error_against_autograd):
    planting.plant_in_numpy(monkeypatch, plant)
    assert error_against_autograd() > 1e-6
    # Export's small model is not square, so there numpy itself may refuse a missing transpose.
    with pytest.raises((QaplaError, ValueError) if plant.kind == "transpose" else QaplaError):
        check_both_architectures()


@pytest.mark.parametrize("plant", IN_C, ids=str)
def test_a_mistake_in_c_is_caught(plant, error_against_numpy):
    assert error_against_numpy(IN_C.index(plant) + 1) > TOLERANCE


def test_every_backward_function_has_all_three_kinds_of_mistake():
    in_c = [name for name, _ in planting.c_backward_functions()]
    assert len(in_c) == len(set(in_c)), "plants are found by name, so names must differ"
    assert planting.incomplete(in_c, IN_C) == []
    assert planting.incomplete(planting.numpy_backward_functions(), IN_NUMPY) == []


def test_a_function_without_its_plants_is_noticed():
    functions = planting.numpy_backward_functions()
    assert planting.incomplete([*functions, "new_backward"], IN_NUMPY) == ["new_backward"]
    assert planting.incomplete(functions, IN_NUMPY[1:]) == [IN_NUMPY[0].function]
    assert planting.incomplete([], IN_NUMPY) == sorted(functions)


@pytest.mark.parametrize("old", ["no such text", "dy"], ids=["absent", "ambiguous"])
def test_a_plant_that_no_longer_applies_is_an_error(old, monkeypatch, tmp_path):
    with pytest.raises(StalePlantError, match="linear_backward-sign"):
        planting.plant_in_numpy(monkeypatch, Plant("linear_backward", "sign", old, "-dy"))
    with pytest.raises(StalePlantError, match="qp_rms_norm_backward-sign"):
        planting.plant_in_c([Plant("qp_rms_norm_backward", "sign", old, "-dy")], tmp_path)
