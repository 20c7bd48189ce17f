"""A user's own layers inside the network."""

import pickle

import numpy as np
import pytest

from qapla.course import check, check_tensors
from qapla.errors import QaplaError
from qapla.model import network
from qapla.model.gradient_check import Problem, make_problem, measured_gradients, miniature
from qapla.model.layout import make_layout
from qapla.model.own_layers import with_layers
from qapla.model.presets import CLASSIC, QUICK
from qapla.model.training import Trainer
from qapla.model.trunk.block import ACTIVATIONS
from qapla.tasks.text.klingon import klingon_corpus
from support.own_layers import Bilinear, Mixer, Swish

RECIPES = [CLASSIC.replace(activation="gelu"), QUICK.replace(blocks=2, dropout=0.25)]


class Ours:
    def __init__(self, name):
        self.activation = ACTIVATIONS[name]

    def forward(self, x, w):
        return self.activation.forward(x), x

    def backward(self, dy, x, w):
        return self.activation.backward(dy, x), {}


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_with_our_own_activation_passed_in_it_is_the_reference(recipe):
    batch, weights, small = problem = make_problem(miniature(recipe))
    own = with_layers(small, {"activation": Ours(small.activation)})
    loss, gradients = network.loss_and_gradients(batch, weights, own)
    expected_loss, expected = network.loss_and_gradients(*problem)
    check("loss", loss, expected_loss)
    check_tensors("gradients", gradients, expected)


@pytest.mark.parametrize(
    "layers",
    [{"activation": Swish()}, {"attention": Mixer()}, {"feed_forward": Bilinear()}],
    ids=lambda layers: next(iter(layers)),
)
def test_every_gradient_of_the_network_is_right_in_each_place(layers):
    batch, _, small = make_problem(miniature(RECIPES[1]))
    layout = make_layout(own := with_layers(small, layers))
    weights = layout.views(np.random.default_rng(0).normal(0, 0.4, layout.parameters))
    _, gradients = network.loss_and_gradients(batch, weights, own)
    check_tensors("gradients", gradients, measured_gradients(Problem(batch, weights, own)), 1e-6)


def test_a_layer_brings_its_tensors_and_takes_away_those_it_replaces():
    recipe = with_layers(QUICK, {"attention": Mixer()}).replace(symbols=32)
    rules = {tensor.name: tensor.rule for tensor in make_layout(recipe).tensors}
    assert (rules["block0.attention.mix"], rules["block0.attention.gain"]) == ("muon", "adamw")
    assert "block0.wq" not in rules and "block0.w_up" in rules


def test_a_recipe_with_layers_can_go_to_another_process():
    recipe = with_layers(QUICK, {"activation": Swish()})
    assert recipe == with_layers(QUICK, recipe.layers) != QUICK
    copy = pickle.loads(pickle.dumps(recipe))
    assert (copy.to_dict(), type(copy.layers["activation"])) == (QUICK.to_dict(), Swish)


def test_given_weights_replace_every_first_value_and_start_the_average():
    recipe = with_layers(QUICK.replace(average=0.9), {"activation": Swish()})
    fresh = Trainer(recipe, klingon_corpus())
    assert (fresh.layout.views(fresh.model_weights)["block0.activation.beta"] == 1).all()
    given = np.random.default_rng(0).normal(0, 0.1, fresh.layout.parameters)
    trainer = Trainer(recipe, klingon_corpus(), weights=given)
    assert (trainer.weights == given).all() and (trainer.model_weights == given).all()
    trainer.step()
    assert (trainer.weights != given).any()  # so it has a copy
    with pytest.raises(QaplaError, match="flat array"):
        Trainer(recipe, klingon_corpus(), weights=given[1:])
