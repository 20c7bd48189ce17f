"""The numpy training loop, by what it should do whatever the C does."""

import itertools
import math

import numpy as np
import pytest

from qapla.model.batches import batches
from qapla.model.inference import bits_per_char
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.network import loss_and_gradients
from qapla.model.presets import BEST, CLASSIC, PRESETS, QUICK
from qapla.model.training import Trainer, train
from qapla.model.update import Optimiser

TINY = {"width": 16, "heads": 2, "feed_forward": 32, "context": 8, "batch": 4}


@pytest.mark.parametrize("recipe", [CLASSIC, QUICK, BEST], ids=lambda recipe: recipe.name)
def test_the_first_loss_is_that_of_guessing(recipe, klingon):
    # A tied head starts out favouring the symbol just read, which costs a little.
    slack = 0.1 if recipe.tied_head else 1e-12
    assert Trainer(recipe, klingon).step() == pytest.approx(math.log(32), abs=slack)


@pytest.mark.parametrize(("optimiser", "rate"), [("sgd", 0.1), ("adamw", 0.02), ("muon", 0.02)])
@pytest.mark.parametrize("preset", ["classic", "quick"])
def test_one_batch_can_be_learned_by_heart(preset, optimiser, rate, klingon):
    changes = {"optimiser": optimiser, "learning_rate": rate, "steps": 200, "batch": 1}
    recipe = klingon.fit(PRESETS[preset].replace(**TINY | changes))
    layout = make_layout(recipe)
    weights = initial_weights(layout, recipe.seed).astype(np.float64)
    batch, rule = next(batches(recipe, klingon)), Optimiser(weights, recipe)
    for step in range(1, recipe.steps + 1):
        loss, gradients = loss_and_gradients(batch, layout.views(weights), recipe)
        rule.update(np.concatenate([gradients[t.name].ravel() for t in layout.tensors]), step)
    assert loss < 0.01


def test_a_run_reports_each_step_and_keeps_the_best_model(klingon):
    recipe = klingon.fit(BEST.replace(**TINY, dropout=0.1, blocks=1, steps=25, evaluations=3))
    reported = []
    run = train(recipe, klingon, on_step=lambda *row: reported.append(row))
    curve = run.curve()
    assert reported == list(zip(curve["step"], curve["loss"], strict=True))
    assert list(run.val_bpc) == [9, 18, 25] == list(curve["step"][np.isfinite(curve["val_bpc"])])
    assert run.diverged_at is None
    validation = klingon.alphabet.encode(klingon.validation)
    best = bits_per_char(run.best_weights, recipe, validation)
    assert best == run.val_bpc[run.best_step] == min(run.val_bpc.values()) < run.val_bpc[9] < 5


def test_the_best_model_is_not_simply_the_last(klingon, monkeypatch):
    scores = iter([3.0, 2.0, math.nan, 2.5])
    monkeypatch.setattr(Trainer, "validation_bits", lambda _: next(scores))
    recipe = QUICK.replace(**TINY, steps=4, evaluations=4)
    run = train(recipe, klingon)
    trainer = Trainer(recipe, klingon)
    trainer.step()
    trainer.step()
    assert run.best_step == 2
    assert np.array_equal(run.best_weights, trainer.weights)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergence_ends_the_run_and_names_the_step(klingon, dtype):
    wild = {"optimiser": "sgd", "learning_rate": 1e30, "weight_decay": 1.0, "evaluations": 40}
    run = train(QUICK.replace(**TINY, **wild, steps=40), klingon, dtype=dtype)
    assert run.diverged_at == len(run.losses) + 1 < 40
    assert np.isfinite(run.losses).all()
    assert np.isfinite(run.best_weights).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_float32_stays_float32(preset, klingon):
    trainer = Trainer(PRESETS[preset].replace(**TINY), klingon, np.float32)
    (batch,) = itertools.islice(batches(trainer.recipe, klingon), 1)
    _, gradients = loss_and_gradients(batch, trainer.layout.views(trainer.weights), trainer.recipe)
    assert {gradient.dtype for gradient in gradients.values()} == {np.dtype(np.float32)}


@pytest.mark.slow
def test_the_default_recipe_learns_klingon(klingon):
    assert min(train(QUICK, klingon).val_bpc.values()) < 2.65
