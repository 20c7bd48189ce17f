import gc

import numpy as np
import pytest

from qapla.errors import QaplaError
from qapla.tasks.text.engine import HostEngine


@pytest.fixture
def engine(small_recipe, small_corpus):
    return HostEngine(small_recipe, small_corpus)


def test_weights_outlive_their_engine(small_recipe, small_corpus, engine):
    weights = HostEngine(small_recipe, small_corpus).weights
    gc.collect()
    HostEngine(small_recipe.replace(seed=9), small_corpus).train()
    assert np.array_equal(weights, engine.weights)


def test_a_non_finite_loss_changes_no_weight(engine):
    engine.layout.views(engine.weights)["head"][:] = np.inf
    before = engine.weights.copy()
    assert not np.isfinite(engine.step())
    assert (engine.diverged, engine.steps_done) == (True, 0)
    assert np.array_equal(engine.weights, before)


def test_arrays_that_would_be_read_out_of_bounds_are_refused(engine):
    with pytest.raises(QaplaError, match="weights, not 3"):
        engine.bits_per_char([1, 2], np.zeros(3))
    with pytest.raises(QaplaError, match="Symbol 32"):
        engine.bits_per_char([1, 32])
    with pytest.raises(QaplaError, match="no text"):
        engine.bits_per_char([])


@pytest.mark.parametrize("name", ["w_up", "w_down"])
def test_the_update_finds_a_nan_that_a_skipped_zero_would_hide(small_recipe, small_corpus, name):
    engine = HostEngine(small_recipe.replace(blocks=2), small_corpus)
    assert np.isfinite(engine.find_gradients())
    engine.layout.views(engine.weights)[f"block1.{name}"][-1, -1] = np.nan
    engine.update()
    assert engine.diverged
