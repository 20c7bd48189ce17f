"""Held-out text that training has seen, and text that is added to an earlier corpus."""

import random

import pytest

from qapla.decoding import MAX_TEXT_BYTES
from qapla.errors import QaplaError
from qapla.tasks.text import overlap
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.overlap import TrainingText

each_split = pytest.mark.parametrize("split", ["lines", "stream"])


def letters(count, seed):
    return "".join(random.Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=count))


def lines(count, seed, width=20):
    return [f"{letters(width, f'{seed} {n}')}\n" for n in range(count)]


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        path.write_text("".join(text), encoding="utf-8")
        return path

    return save


@pytest.mark.parametrize("seed", range(5))
def test_passages_are_those_that_a_plain_search_finds(seed, monkeypatch):
    monkeypatch.setattr(overlap, "_CHUNK", 64)
    dice, train = random.Random(seed), letters(1000, seed).replace("a", "𐌰")
    starts = [0, 950, *dice.sample(range(950), 6)]
    text = "".join(train[at:][: dice.randint(45, 55)] + letters(3, at) for at in starts)
    found = [at for at in range(len(text) - 49) if text[at : at + 50] in train]
    expected = [any(at <= n < at + 50 for at in found) for n in range(len(text))]
    assert TrainingText(train, is_stream=True).seen(text).tolist() == expected


@pytest.mark.parametrize("second", ["the same", "shuffled", "wrapped otherwise"])
def test_a_stream_of_one_text_given_twice_is_refused(second, saved):
    text = [f"{line[:9]} {line[9:]}" for line in lines(200, 1)]
    again = {
        "the same": text,
        "shuffled": random.Random(0).sample(text, len(text)),
        "wrapped otherwise": "".join(text).translate({ord(" "): "\n", ord("\n"): " "}),
    }[second]
    with pytest.raises(QaplaError, match=r"(?s)% of the validation text is in the training.*once"):
        load_corpus([saved(text), saved(again)], split="stream")


@each_split
@pytest.mark.parametrize("part", ["validation", "test"])
@pytest.mark.parametrize("width", [8, 80])
def test_lines_that_training_has_do_not_count(split, part, width, saved):
    train, fresh = lines(200, 1, width), lines(30, 2, width)
    mixed = [line for pair in zip(train[:60:2], fresh, strict=True) for line in pair]
    corpus = load_corpus(saved(train), split=split, shares="100/0", **held_out(part, mixed, saved))
    # A stream's passage may reach a character into the next line, and take a line end with it.
    kept = getattr(corpus, part)
    if split == "lines" or width == 8:
        assert kept == "".join(fresh)
    assert all(line[2:-3] in kept for line in fresh) and len(kept) <= len("".join(fresh))
    assert any(f"of the {part} text" in note and "left out" in note for note in corpus.notes)


def held_out(part, text, saved):
    return {"validation": saved(lines(5, 3))} | {part: saved(text)}


@each_split
def test_punctuation_and_layout_hide_no_line(split, saved):
    train = saved(f"Line {n} of many.\n" for n in range(40))
    validation = saved("Zebras!\nLine 3, of many!\nLine 4 of many. Line 9 of many.\nYaks!\n")
    assert load_corpus(train, validation=validation, split=split).validation == "Zebras!\nYaks!\n"


@each_split
@pytest.mark.parametrize(("length", "is_cut"), [(2000, False), (1999, True)])
def test_a_twentieth_is_tolerated(split, length, is_cut, saved):
    train = lines(50, 1, 200)
    before, passage, after = "A" * 150, train[0][5:105], letters(length - 251, 2).upper() + "\n"
    test = saved([before, passage, after])
    corpus = load_corpus(saved(train), split=split, shares="100/0", validation=test)
    assert corpus.validation == before + ("" if is_cut else passage) + after


def test_a_split_by_lines_loses_the_passages_that_its_lines_share(saved):
    prefix = letters(60, 0).upper()
    corpus = load_corpus(saved(f"{prefix} {line}" for line in lines(100, 1, 80)))
    assert prefix in corpus.train and prefix not in corpus.validation + corpus.test
    assert corpus.validation.count("\n") == corpus.former_split.validation.count("\n")


def test_a_plays_speakers_are_no_overlap(saved):
    play = "".join(f"ROMEO:\n{line}\n" for line in lines(99, 1))
    corpus = load_corpus(saved(play), split="stream")
    assert corpus.train + corpus.validation + corpus.test == play


@each_split
@pytest.mark.parametrize("with_the_old", [False, True])
def test_added_text_joins_each_part_and_nothing_changes_part(split, with_the_old, saved):
    old, more = lines(200, 1), lines(200, 2)
    earlier = load_corpus(saved(old), split=split, shares="60/20/20")
    alone = load_corpus(saved(more), split=split)
    both = load_corpus(saved(old * with_the_old + more), earlier=earlier)
    assert both.split == split
    for part in ("train", "validation", "test"):
        expected = getattr(earlier, part) + getattr(alone, part)
        assert sorted(getattr(both, part).split("\n")) == sorted(expected.split("\n"))


@each_split
def test_the_same_text_again_adds_nothing(split, saved):
    file, own = saved(lines(200, 1)), saved(lines(20, 2))
    earlier = load_corpus(file, split=split, test=own)
    assert load_corpus(file, earlier=earlier, test=own) == earlier


def test_a_few_lines_are_added_to_training_and_the_headwords_stay(klingon, saved):
    held = klingon.validation.split("\n")[0]
    both = load_corpus(saved(f"Qapla' Qapla' Qapla'!\n{held}!!\n"), earlier=klingon)
    assert set(both.train.split("\n")) == {*klingon.train.split("\n"), "Qapla' Qapla' Qapla'!"}
    assert (both.validation, both.extra, both.is_klingon) == (
        klingon.validation,
        klingon.extra,
        False,
    )


def test_another_split_or_too_much_text_is_not_added(saved):
    earlier = load_corpus(saved(letters(MAX_TEXT_BYTES // 100, 1)), split="stream")
    with pytest.raises(QaplaError, match="has --split stream"):
        load_corpus(saved(lines(20, 2)), earlier=earlier, split="lines")
    with pytest.raises(QaplaError, match=r"earlier text with the new one.*too large"):
        load_corpus(saved("x" * (MAX_TEXT_BYTES - 100)), earlier=earlier)
