"""The counts, in numpy and in C, against brute force; and what must never reach them."""

import dataclasses
import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qapla.model.batches import batches
from qapla.model.counts import EVIDENCE, LONGEST, NOWHERE, ORDERS, REACH, counts_for
from qapla.model.presets import BLEND
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.engine import HostEngine

RECIPE = BLEND.replace(width=4, heads=1, feed_forward=4, context=8, batch=2, steps=6, headwords=0.3)
ALPHABET = Alphabet(tuple("\n abc"))


def corpus_of(train, *, extra="", is_stream=False, alphabet=ALPHABET):
    return Corpus("made up", train, "a\n", "b\n", extra, alphabet, is_stream=is_stream)


def brute_force(corpus, text, position, k):
    """What followed the k characters before text[position]. `text` is None in training."""
    counted = "\n" + corpus.train + corpus.extra.replace("\n", " ")
    own, here = counted if text is None else "\n" + text, position + 1
    line_start = 0 if corpus.is_stream else own.rindex("\n", 0, here)
    if here - k < line_start:
        return Counter()

    def followers(whole, places):
        return Counter(
            whole[p] for p in places if p >= k and whole[p - k : p] == own[here - k : here]
        )

    if text is None:
        line_end = len(corpus.train) if corpus.is_stream else own.index("\n", here)
        left_out = range(here, min(line_end + 1, here + REACH))
        return followers(counted, (p for p in range(len(counted)) if p not in left_out))
    earlier = range(max(line_start + k, here - REACH), here)
    return followers(counted, range(len(counted))) + followers(own, earlier)


def expected_tallies(corpus, text, position):
    target = (corpus.train if text is None else text)[position]
    counts = (brute_force(corpus, text, position, k) for k in ORDERS)
    return [(each[target], each.total(), len(each)) for each in counts]


def completed(engine, source, write):
    """The targets of one window that `write` begins, as both cores complete them."""
    inputs, targets = (np.zeros(engine.recipe.context, kind) for kind in ("<u2", EVIDENCE))
    window = [engine.ffi.from_buffer(array) for array in (inputs, targets)]
    write(window)
    for part in (1, 0):
        source.complete(source, engine.state, window, 0, part)
    return targets


def evidence_in_c(engine, text, first):
    source = engine.ffi.cast("qp_source *", text)
    return completed(
        engine, source, lambda window: source.read(source, engine.model, window, first)
    )


def assert_counts_are_right(corpus, scored, firsts, recipe=RECIPE):
    engine, encode = HostEngine(recipe, corpus), corpus.alphabet.encode
    counts, train = counts_for(engine.recipe, corpus), encode(corpus.train)
    in_training = counts.training_evidence(train, np.arange(len(train)))
    for text, in_c, in_numpy in (
        (None, engine.source, in_training),
        (scored, engine.text(encode(scored)), counts.evidence(encode(scored))),
    ):
        for first in (first % len(in_numpy) for first in firsts):
            rows = in_numpy[first : first + recipe.context]
            assert evidence_in_c(engine, in_c, first)[: len(rows)].tobytes() == rows.tobytes()
            for row in rows:
                position = int(row["position"])
                assert row["tallies"].tolist() == expected_tallies(corpus, text, position)


def texts(letters):
    """Pieces that repeat, so that long contexts match too, in lines that may outrun REACH."""
    piece = st.tuples(st.text(letters, min_size=1, max_size=12), st.sampled_from([1, 1, 2, 40]))
    return st.lists(piece, min_size=1, max_size=6).map(lambda some: "".join(p * n for p, n in some))


lines = st.lists(texts(" abc"), min_size=1, max_size=5).map(lambda some: "\n".join([*some, ""]))
firsts = st.lists(st.integers(0, 10_000), min_size=2, max_size=2).map(lambda some: [0, -3, *some])


@settings(max_examples=25, deadline=None)
@given(lines, st.one_of(st.just(""), lines), lines, firsts)
def test_lines_against_brute_force(train, extra, scored, firsts):
    assert_counts_are_right(corpus_of(f"{train}ab ab ab\n", extra=extra), scored, firsts)


@settings(max_examples=25, deadline=None)
@given(texts("\n abc"), texts("\n abc"), firsts)
def test_a_stream_against_brute_force(train, scored, firsts):
    assert_counts_are_right(corpus_of(f"ab\nab\nab\n{train}", is_stream=True), scored, firsts)


@pytest.mark.parametrize(("symbols", "length"), [(5, 70_000), (300, 3000), (1024, 3000)])
def test_long_texts_and_wide_symbols_against_brute_force(symbols, length):
    """Past 65,536 positions the index has a third byte; and a symbol may take up to ten bits."""
    characters = ("\n", *(chr(0x4E00 + n) for n in range(symbols - 1)))
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(characters, 4)) for _ in range(60)] + [characters[-1] * 4]
    text = "".join(rng.choice(words, length // 4))
    corpus = corpus_of(text, is_stream=True, alphabet=Alphabet(characters))
    assert_counts_are_right(corpus, text[:-400:-1] + text[-40:], [-8], RECIPE.replace(context=4))


@settings(max_examples=20, deadline=None)
@given(lines, texts("\n abc"), st.booleans())
def test_a_samples_counts_against_brute_force(train, said, is_stream):
    corpus = corpus_of(f"{train}ab ab ab\n", is_stream=is_stream)
    engine, symbols = HostEngine(RECIPE, corpus), ALPHABET.encode(f"\n{said}")
    for number, symbol in enumerate([*ALPHABET.encode("abcab"), *symbols]):
        engine.c.qp_counts_feed(engine.state.counts, symbol, number in (0, 5))
    in_numpy = counts_for(engine.recipe, corpus).after(symbols[None])[0]
    for order, k in enumerate(ORDERS):
        sums = engine.ffi.new("float[]", engine.recipe.vocabulary)
        engine.c.qp_counts_follow(engine.state.counts, order, sums, 1)
        expected = brute_force(corpus, said, len(said), k)
        assert list(sums) == in_numpy[order].tolist()
        assert list(sums)[: len(ALPHABET)] == [expected[each] for each in ALPHABET.characters]


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("order", ["lines", "windows"])
def test_training_draws_the_same_evidence(small_corpus, order, is_stream):
    corpus = dataclasses.replace(small_corpus, is_stream=is_stream)
    engine = HostEngine(RECIPE.replace(order=order, context=16), corpus)
    source, cursor, model = engine.state.source, engine.ffi.new("qp_cursor *"), engine.model
    windows = [w for b in itertools.islice(batches(engine.recipe, corpus), 150) for w in b.targets]
    for n, expected in enumerate(windows):
        found = completed(
            engine, source, lambda w, n=n: source.draw(source, model, w, cursor, RECIPE.seed, n)
        )
        assert found.tobytes() == expected.tobytes()
    headwords = [window for window in windows if (window["position"] == NOWHERE).all()]
    assert 0 < len(headwords) < len(windows)
    assert not np.array(headwords)["tallies"]["total"].any()


# What must not reach the counts. Only the C is asked: the tests above hold numpy to it.


def what_the_gate_sees(evidence):
    return evidence["tallies"][["total", "kinds"]].tolist()


@pytest.mark.parametrize("is_stream", [False, True])
def test_held_out_text_changes_no_step_and_no_sample(small_corpus, is_stream):
    def outcome(corpus):
        engine = HostEngine(RECIPE, corpus)
        engine.bits_per_char(corpus.alphabet.encode(corpus.validation))
        counts = counts_for(engine.recipe, corpus).evidence(corpus.alphabet.encode(probe))
        return [engine.step() for _ in range(6)], engine.sample(3), counts.tobytes()

    corpus, probe = dataclasses.replace(small_corpus, is_stream=is_stream), small_corpus.test
    assert outcome(corpus) == outcome(dataclasses.replace(corpus, validation="Q\n", test="q\n"))
    assert outcome(corpus) != outcome(dataclasses.replace(corpus, train=corpus.train + probe))


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("copies", [1, 3], ids=["one line", "a repeated line"])
@pytest.mark.parametrize("line", ["abcabcabcabcabcabc", "aaaaaaaaaaaaaaaaaa", "ab a cba bb ca a c"])
def test_no_answer_in_training_reaches_its_own_counts(line, copies, is_stream):
    """Whatever the rest of its line is, a row is told the same about every symbol."""
    before = "ab cab ba\n" + f"{line}\n" * (copies - 1)
    for cut in range(len(line)):
        told, seen, first = {}, [], len(before) + cut
        for answer, rest in itertools.product(" abc", (line[cut + 1 :], "c" * LONGEST, "")):
            corpus = corpus_of(f"{before}{line[:cut]}{answer}{rest}\n", is_stream=is_stream)
            engine = HostEngine(RECIPE, corpus)
            row = evidence_in_c(engine, engine.source, first)[0]
            hits = row["tallies"]["hits"].tolist()
            assert told.setdefault(answer, hits) == hits
            seen.append(what_the_gate_sees(row))
        assert seen == [seen[0]] * len(seen)
        if not is_stream:  # it is told what it would be if that line had been held out
            engine = HostEngine(RECIPE, corpus_of(before))
            held_out = evidence_in_c(engine, engine.text(ALPHABET.encode(f"{line}\n")), cut)[0]
            assert what_the_gate_sees(held_out) == seen[0]


@pytest.mark.parametrize("is_stream", [False, True])
def test_scoring_never_looks_ahead(small_corpus, is_stream):
    engine = HostEngine(RECIPE, dataclasses.replace(small_corpus, is_stream=is_stream))
    encode, line = small_corpus.alphabet.encode, "Qapla' Qapla' Qapla' Qapla'\n"
    for cut in range(len(line)):
        first = max(0, cut - 4)
        rows = [
            evidence_in_c(engine, engine.text(encode(text)), first)[cut - first]
            for text in (line, line[:cut] + "vvv\n")
        ]
        assert what_the_gate_sees(rows[0]) == what_the_gate_sees(rows[1])


@pytest.mark.parametrize("is_stream", [False, True])
def test_a_blend_learns_nothing_from_noise(is_stream):
    """With any answer in its counts, the training loss would fall far below the entropy."""
    rng = np.random.default_rng(0)
    noise = "".join("".join(rng.choice(list(" abc"), 999)) + "\n" for _ in range(6))
    run = HostEngine(BLEND.replace(steps=60), corpus_of(noise, is_stream=is_stream)).train()
    assert run.losses[-20:].mean() > np.log(4) - 0.02


@pytest.mark.parametrize("line", ["a", "ab cab\n", None], ids=["one letter", "one line", "noise"])
def test_the_index_takes_work_and_memory_in_step_with_the_text(line):
    """Work is counted in pieces, each of which reads a fixed number of symbols."""
    engine = HostEngine(RECIPE, corpus_of("ab cab\n" * 2))
    c, found = engine.c, []
    for length in (100_000, 1_000_000):
        noise = np.random.default_rng(0).integers(len(ALPHABET), size=length)
        text = engine.text(np.resize(ALPHABET.encode(line), length) if line else noise)
        memory = engine.ffi.new("char[]", c.qp_counts_bytes(engine.model, length))
        counts = c.qp_counts_init(engine.model, text, memory)
        pieces = next(n for n in itertools.count(1) if c.qp_counts_advance(counts))
        assert len(memory) <= 3 * length + 5000
        found.append(pieces)
    assert found[0] > 20 and found[1] <= 13 * found[0]
