"""Which runs notebook 19 takes for seeds of one another."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import qapla
from qapla.analysis.group_plots import plot_group_curves
from qapla.analysis.groups import agreement, group_runs
from qapla.tasks.soil import simulated_field
from support.commands import without_hashes
from support.own_layers import Signum, Swish


@pytest.fixture
def train(small_recipe, small_corpus):
    return partial(qapla.train_numpy, small_recipe, corpus=small_corpus, steps=2)


def seeds(*runs):
    """The number in each group, once their labels are known to differ."""
    (groups,) = group_runs([qapla.Run(run.path) for run in runs])
    assert len({tuple(group.key.values()) for group in groups}) == len(groups)
    return sorted(len(group.finished) for group in groups)


def scaled(factor):
    def opt(weights, gradients, step, rate):
        for name in weights:
            weights[name] -= factor * rate * gradients[name]

    return opt


def test_optimisers_of_one_name_are_pooled_only_if_they_are_the_same(train):
    runs = [train(optimiser=scaled(f), seed=seed) for seed, f in enumerate([1, 2, 3, 3])]
    assert seeds(*runs) == [1, 1, 2]
    assert plot_group_curves(group_runs(runs)[0]).axes[1].get_xlabel() == "step"


def test_layers_of_one_class_are_pooled_only_with_the_same_settings(train):
    class Scaled(Swish):
        def __init__(self, beta):
            self.beta = beta

        def weights(self, recipe, rng):
            return {"beta": np.full(recipe.feed_forward, self.beta)}

    runs = [train(layers={"activation": Scaled(b)}, seed=s) for s, b in enumerate([1, 2, 2])]
    assert seeds(*runs) == [1, 2]


def test_an_optimiser_that_has_been_used_is_not_a_new_one(train, capsys):
    runs = [train(optimiser=(used := Signum(0.9)), seed=1), train(optimiser=Signum(0.9), seed=2)]
    assert "earlier run" not in capsys.readouterr().err
    assert seeds(*runs, train(optimiser=used, seed=3)) == [1, 2]
    assert "earlier run" in capsys.readouterr().err


def test_a_hook_counts_only_if_it_can_steer_the_optimiser(train):
    log = []

    def steered(beta, seed):
        opt = Signum(0.9)
        return train(optimiser=opt, on_step=lambda *_: setattr(opt, "beta", beta), seed=seed)

    watched = train(optimiser=Signum(0.9), on_step=lambda *a: log.append(a[1]), seed=1)
    assert seeds(watched, train(optimiser=Signum(0.9), seed=2)) == [2]
    assert seeds(watched, steered(0.1, 3), steered(0.5, 4), steered(0.5, 5)) == [1, 1, 2]


def test_a_repeated_seed_counts_once_even_with_other_bits(train):
    def noisy(weights, gradients, step, rate):
        weights["head"] += np.random.normal(0, 0.01, weights["head"].shape)

    runs = [train(optimiser=noisy) for _ in range(2)]
    assert runs[0].manifest["weights_sha256"] != runs[1].manifest["weights_sha256"]
    assert seeds(*runs) == [1]


def test_code_that_left_no_fingerprint_is_not_pooled(train):
    def released(run):
        own = {key: run.manifest["numpy_only"][key] for key in ("layers", "optimiser")}
        return without_hashes(run.path, numpy_only=own)

    def reading(weights, gradients, step, rate):
        weights["head"] *= json.loads(Path("factor").read_text())

    Path("factor").write_text("0.5")
    assert seeds(*(train(optimiser=reading, seed=s) for s in (1, 2))) == [1, 1]
    assert seeds(*(released(train(optimiser=scaled(1), seed=s)) for s in (1, 2))) == [1, 1]
    assert seeds(released(train(seed=1)), train(seed=2)) == [2]  # which had no code


def test_other_test_readings_are_not_pooled():
    def run(seed, test):
        field, later = (simulated_field(30, n).values for n in (0, test))
        given = {"readings": field, "test": later, "rate": 1 / 3600}
        return qapla.train_numpy("soil", steps=1, seed=seed, **given)

    assert seeds(run(1, 1), run(2, 2), run(3, 2)) == [1, 2]


def test_runs_are_alike_only_from_the_same_weights(trained):
    def begun(name, digest=None):
        init = {"init": {"source": name, "weights_sha256": digest}} if digest else {}
        return without_hashes(shutil.copytree(trained.path, Path(name)), continued=True, **init)

    a, again, b = begun("a", "a" * 64), begun("again", "a" * 64), begun("b", "b" * 64)
    runs = [trained, a, again, b, begun("unknown"), begun("another")]
    (groups,) = group_runs(runs)
    assert [len(group.runs) for group in groups] == [1, 2, 1, 1, 1]
    assert ["continued" in group.key["model"] for group in groups] == [False, *[True] * 4]
    assert agreement(runs) == ["Same bits: a (virtual board), again (virtual board)"]
