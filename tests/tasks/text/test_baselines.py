"""The n-gram against a plain transcription of its equations, and the intervals."""

from collections import Counter

import numpy as np
import pytest

from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.baselines import baselines, bootstrap
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.ngram import KneserNey, _estimate_discounts
from qapla.tasks.text.samples import draw_lines


def plain_kneser_ney(text, symbols, order):
    lines = ["\n" + line + "\n" for line in text.splitlines()]
    longest = Counter(
        line[max(0, end - order) : end] for line in lines for end in range(2, len(line) + 1)
    )
    counts = [Counter() for _ in range(order + 1)]
    for gram, count in longest.items():
        counts[len(gram)][gram] = count
    for length in range(order, 1, -1):
        counts[length - 1].update(gram[1:] for gram in counts[length])

    def probability(context, character):
        lower = probability(context[1:], character) if context else 1 / symbols
        level = counts[len(context) + 1]
        following = {gram[-1]: count for gram, count in level.items() if gram[:-1] == context}
        if not following:
            return lower
        discounts = (0, *_estimate_discounts(np.array(list(level.values()))))
        taken = {c: discounts[min(count, 3)] for c, count in following.items()}
        kept = following.get(character, 0) - taken.get(character, 0)
        return (kept + sum(taken.values()) * lower) / sum(following.values())

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 6])
def test_the_ngram_follows_its_equations(order):
    corpus = load_corpus()
    text = "".join(corpus.train.splitlines(keepends=True)[:80])
    plain = plain_kneser_ney(text, len(corpus.alphabet), order)
    held_out = [*corpus.validation.splitlines()[:3], text.splitlines()[0]]
    expected = [
        -np.log2(plain(line[max(0, i - order + 1) : i], line[i]))
        for line in (f"\n{line}\n" for line in held_out)
        for i in range(1, len(line))
    ]
    model = KneserNey(text, corpus.alphabet, order)
    np.testing.assert_allclose(model.bits("\n".join(held_out) + "\n"), expected, rtol=1e-10)


@pytest.mark.parametrize("order", [1, 4, 40])
def test_probabilities_sum_to_one_in_seen_and_unseen_contexts(order):
    alphabet = Alphabet(tuple("\nabcz"))
    model = KneserNey("abc\nabb\nca\n", alphabet, order)
    before = np.stack([alphabet.encode(start) for start in ("\nab", "\nzz", "\nca", "\nzb")])
    distributions = model.distributions(before)
    assert distributions.min() > 0
    np.testing.assert_allclose(distributions.sum(axis=1), 1)


def test_samples_follow_the_model():
    alphabet = Alphabet(tuple("\nabc"))
    model = KneserNey("ab\n" * 300 + "ac\n" * 100, alphabet, 4)
    drawn = Counter(draw_lines(model.distributions, alphabet, 4000))
    assert drawn["ab"] / 4000 == pytest.approx(0.75, abs=0.03)
    assert drawn["ac"] / 4000 == pytest.approx(0.25, abs=0.03)


def test_the_klingon_baselines():
    scores = baselines(load_corpus(), headwords=True)
    figures = [(score.validation.mean, score.test.mean) for score in scores]
    expected = [(5, 5), (4.657, 4.662), (2.565, 2.451), (2.519, 2.408), (2.505, 2.395)]
    np.testing.assert_allclose(figures, [*expected, (2.454, 2.347)], atol=1e-3)


def test_the_interval_resamples_lines_and_not_characters():
    per_line = np.random.default_rng(1).normal(3, 1, 400)
    interval = bootstrap(per_line.repeat(25), ("x" * 24 + "\n") * 400)
    assert interval.mean == pytest.approx(per_line.mean())
    assert interval.high - interval.low == pytest.approx(2 * 1.96 * per_line.std() / 20, rel=0.1)


def test_in_a_stream_an_ngram_sees_past_the_start_of_a_line():
    text, alphabet = "a\nb\n" * 50, Alphabet(tuple("\nab"))
    by_line, stream = (
        KneserNey(text, alphabet, 3, flag).bits(text)[2::4] for flag in (False, True)
    )
    assert by_line.min() > 0.9 and stream.max() < 0.1
