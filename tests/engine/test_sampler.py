"""What the sampler keeps between symbols changes nothing that it writes."""

import functools
import itertools

import numpy as np
import pytest

from qapla.model.presets import BEST, CLASSIC
from qapla.tasks.text.engine import HostEngine

SMALL = {"width": 24, "heads": 2, "feed_forward": 40, "context": 12, "batch": 4, "steps": 200}
RECIPES = {
    "learned positions": CLASSIC.replace(**SMALL),
    "two blocks": CLASSIC.replace(**SMALL, blocks=2),
    "convolution": BEST.replace(**SMALL, blocks=1, bigram_rows=10),
    "three blocks, convolution": BEST.replace(**SMALL, average=0.0),
    "8 bits": BEST.replace(**SMALL, blocks=2, average=0.0, products="int8"),
}


@pytest.fixture(params=RECIPES.values(), ids=RECIPES)
def engine(request, small_corpus):
    engine = HostEngine(request.param, small_corpus, pass_windows=2)
    engine.reset(np.random.default_rng(0).normal(0, 0.3, engine.weights.size))
    return engine


def opened(engine, purpose):
    """Another engine for the same model, in memory that is full of NaN, and that memory."""
    c, state = engine.c, engine.ffi.new("qp_engine *")
    memory = np.full(c.qp_memory_bytes(engine.model, purpose) // 4, np.nan, np.float32)
    assert not c.qp_open(
        state, engine.model, purpose, engine.ffi.from_buffer(memory), memory.nbytes
    )
    return state, memory


def check_sample(engine, state, between=lambda sampler, text: None):
    """Each symbol is the one that an engine with nothing kept draws after the same text."""
    c, weights = engine.c, engine.pointer_to(None)
    sampler, afresh, text = engine.ffi.new("qp_sampler *"), engine.ffi.new("qp_sampler *"), []
    for index in range(3):
        c.qp_sample_begin(sampler, state, weights, 1, index, 1.0, len(engine.corpus.alphabet))
        text.clear()
        for drawn in range(20):
            other, _memory = opened(engine, c.QP_FOR_INFERENCE)
            c.qp_sample_begin(afresh, other, weights, 1, index, 1.0, len(engine.corpus.alphabet))
            afresh.drawn = drawn
            for symbol in text:
                c.qp_sample_feed(afresh, other, symbol)
            text.append(c.qp_sample_next(sampler, state))
            assert text[-1] == c.qp_sample_next(afresh, other)
            if drawn % 2:
                between(sampler, text)
        assert len(set(text)) > 3


@pytest.mark.parametrize("purpose", ["QP_FOR_TRAINING", "QP_FOR_INFERENCE"])
def test_in_either_memory_plan(engine, purpose):
    state, _memory = opened(engine, getattr(engine.c, purpose))
    check_sample(engine, state)


def test_with_symbols_fed_in_between(engine):
    def feed(sampler, text):
        for symbol in (1, 2, 3):
            engine.c.qp_sample_feed(sampler, engine.state, symbol)
            text.append(symbol)

    check_sample(engine, engine.state, feed)


def test_with_training_in_between(engine):
    """Half a batch, the other half, and the update, each by itself."""
    half = functools.partial(engine.c.qp_advance, engine.state)
    turns = itertools.cycle([half, half, engine.update])
    check_sample(engine, engine.state, lambda *_: next(turns)())
    assert engine.steps_done == 10


def test_with_scoring_in_between(engine):
    check_sample(engine, engine.state, lambda *_: engine.bits_per_char(np.arange(20)))


def test_with_new_weights_in_between(engine):
    check_sample(engine, engine.state, lambda *_: engine.reset(engine.weights[::-1]))


def test_with_probabilities_asked_for_in_between(engine):
    size, rows = engine.recipe.vocabulary, []

    def ask(sampler, text):
        for _ in range(2):
            found = engine.c.qp_sample_probabilities(sampler, engine.state)
            rows.append(engine.ffi.unpack(found, size))

    check_sample(engine, engine.state, ask)
    assert rows[::2] == rows[1::2]
    assert np.sum(rows, axis=1) == pytest.approx(1, abs=1e-5)
