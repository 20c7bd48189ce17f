import gc

import numpy as np
import pytest

from qapla.errors import QaplaError
from qapla.tasks.text.engine import HostEngine
from qapla.toolchain.cache import cached, source_hashes
from qapla.toolchain.host import build_host, host_compiler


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


def test_a_header_reached_through_another_changes_the_hash(tmp_path):
    (tmp_path / "a.c").write_text('#include "b.h"\n')
    (tmp_path / "b.h").write_text('#include "c.h"\n')
    (tmp_path / "far").mkdir()
    hashes = set()
    for text in ("1", "2"):
        (tmp_path / "far/c.h").write_text(text)
        hashes.update(source_hashes([tmp_path / "a.c"], [tmp_path / "far"]))
    assert len(hashes) == 2


def test_a_failed_build_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("QAPLA_CACHE", str(tmp_path / "cache"))
    (tmp_path / "broken.c").write_text("int main(void) { return missing; }\n")
    with pytest.raises(QaplaError, match="missing"):
        build_host([tmp_path / "broken.c"])
    assert not list((tmp_path / "cache/build").iterdir())
    assert cached([1], "x", lambda path: path.write_text("first")).read_text() == "first"
    assert cached([1], "x", lambda path: path.write_text("second")).read_text() == "first"


def test_a_compiler_that_does_not_work_is_named(monkeypatch):
    monkeypatch.setenv("QAPLA_CC", "no-such-cc")
    with pytest.raises(QaplaError, match="no-such-cc"):
        host_compiler()


@pytest.mark.parametrize("name", ["w_up", "w_down"])
def test_the_update_finds_a_nan_that_a_skipped_zero_would_hide(small_recipe, small_corpus, name):
    engine = HostEngine(small_recipe.replace(blocks=2), small_corpus)
    assert np.isfinite(engine.find_gradients())
    engine.layout.views(engine.weights)[f"block1.{name}"][-1, -1] = np.nan
    engine.update()
    assert engine.diverged
