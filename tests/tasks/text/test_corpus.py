"""Splitting a user's text, finding its alphabet, and keeping it."""

import json
import random

import pytest

from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.formats import load_saved_corpus, save_corpus
from qapla.tasks.text.load import corpus_from_text, load_corpus


def sentences(count, letters="aáčeiŋkmnost", seed=0):
    chance = random.Random(seed)

    def word():
        return "".join(chance.choices(letters, k=chance.randint(2, 8)))

    return [" ".join(word() for _ in range(chance.randint(3, 8))) + "." for _ in range(count)]


def parts(corpus):
    return corpus.train, corpus.validation, corpus.test


def assert_fair(corpus):
    total = sum(map(len, parts(corpus)))
    assert 0.04 < len(corpus.validation) / total < 0.21
    assert 0.04 < len(corpus.test) / total < 0.21


@pytest.mark.parametrize("count", [10, 11, 15, 25, 60, 1000])
def test_every_line_lands_in_one_split_of_fair_size(count):
    for seed in range(10):
        lines = sentences(count, seed=seed)
        corpus = corpus_from_text("\n".join(lines))
        assert sorted("".join(parts(corpus)).splitlines()) == sorted(lines)
        assert_fair(corpus)


def test_one_long_line_among_short_ones_leaves_no_split_empty():
    for seed in range(20):
        corpus = corpus_from_text("\n".join([*"abcdefghi", "x" * (60 + seed)]))
        assert all(parts(corpus))


def test_the_order_of_lines_and_the_name_do_not_matter():
    lines = sentences(100)
    first = corpus_from_text("\n".join(lines), "first")
    assert corpus_from_text("\n".join(sorted(lines)), "second").sha256 == first.sha256
    assert corpus_from_text("\n".join(lines[1:]), "first").sha256 != first.sha256


def test_repeats_and_changes_of_punctuation_do_not_leak():
    lines = sentences(200)
    corpus = corpus_from_text("\n".join(lines + lines + [line[:-1] + "!" for line in lines]))
    train, validation, test = ({line[:-1] for line in p.splitlines()} for p in parts(corpus))
    assert len(train) + len(validation) + len(test) == 200
    assert "".join(parts(corpus)).count("\n") == 400
    assert "repeated lines dropped: 200" in corpus.notes


def test_a_few_long_lines_are_cut_into_sentences():
    lines = sentences(300)
    corpus = corpus_from_text(" ".join(lines[:150]) + "\n" + " ".join(lines[150:]))
    assert sorted("".join(parts(corpus)).splitlines()) == sorted(lines)
    assert "long lines cut into sentences: 2" in corpus.notes


@pytest.mark.parametrize("space", [" ", ""])
def test_a_long_line_without_punctuation_is_cut_too(space):
    text = " ".join(sentences(300)).replace(".", "").replace(" ", space)
    corpus = corpus_from_text(text)
    assert_fair(corpus)
    pieces = "".join(parts(corpus)).split()
    assert sorted("".join(pieces)) == sorted(text.replace(" ", ""))
    if space:
        assert sorted(pieces) == sorted(text.split())


def test_text_too_short_to_split_is_refused():
    with pytest.raises(
        QaplaError, match=r"(?s)too short.*has 2, after 998 repeats.*--split stream"
    ):
        corpus_from_text("nuqneH\nQapla'\n" * 500)


def test_the_alphabet_is_characters_and_not_bytes():
    corpus = corpus_from_text("\n".join(sentences(50, "čŋ𐐷")))
    assert corpus.alphabet.characters == ("\n", " ", ".", "č", "ŋ", "𐐷")
    assert corpus.alphabet.encode("ŋ𐐷\n").tolist() == [4, 5, 0]
    assert corpus.alphabet.decode(corpus.alphabet.encode(corpus.train)) == corpus.train
    assert corpus.alphabet.fold_symbol is None


def test_rare_characters_are_folded_only_on_request():
    text = "\n".join([*sentences(50), "q€ ka."])
    assert "€" in corpus_from_text(text).alphabet
    folded = corpus_from_text(text, fold_rare=True)
    assert "\ufffd\ufffd ka.\n" in "".join(parts(folded))
    assert folded.alphabet.encode("€").tolist() == [folded.alphabet.fold_symbol]
    assert "EURO SIGN" in folded.notes[-1]


def test_too_large_an_alphabet_is_refused_or_folded_to_fit():
    text = "\n".join(sentences(600, [chr(0x4E00 + i) for i in range(1100)]))
    with pytest.raises(QaplaError, match=r"(?s)1,103 symbols.*1,024.*--fold-rare"):
        corpus_from_text(text)
    assert len(corpus_from_text(text, fold_rare=True).alphabet) == 1024
    assert len(corpus_from_text(text, fold_rare=True, capacity=64).alphabet) == 64


def test_text_that_continues_a_model_keeps_its_symbol_numbers():
    base = Alphabet(tuple("\n .xyz"))
    text = "\n".join(sentences(50, "abx"))
    extended = corpus_from_text(text, capacity=8, base_alphabet=base)
    assert "".join(extended.alphabet.characters) == "\n .xyzab"
    with pytest.raises(QaplaError, match=r"do not fit: '[ab]'"):
        corpus_from_text(text, capacity=7, base_alphabet=base)
    with pytest.raises(QaplaError, match="no spare symbol"):
        corpus_from_text(text, capacity=6, base_alphabet=base, fold_rare=True)


def test_a_saved_corpus_comes_back_exactly(tmp_path):
    source = tmp_path / "sámi text.txt"
    source.write_text("\r\n".join([*sentences(40), "€"]), encoding="utf-16")
    corpus = load_corpus(source, fold_rare=True)
    save_corpus(corpus, tmp_path / "kept")
    loaded = load_saved_corpus(tmp_path / "kept")
    assert (loaded, loaded.notes, loaded.name) == (corpus, corpus.notes, "sámi text")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("test.txt", "a\n", "has changed"),
        ("corpus.json", "{", "Cannot read"),
        ("corpus.json", json.dumps({"format": 3}), "Upgrade"),
    ],
)
def test_a_damaged_saved_corpus_is_refused(name, content, cause, tmp_path):
    save_corpus(corpus_from_text("\n".join(sentences(40))), tmp_path)
    (tmp_path / name).write_text(content)
    with pytest.raises(QaplaError, match=cause):
        load_saved_corpus(tmp_path)
