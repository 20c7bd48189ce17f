"""Streams, shares, several files, and held-out text of the user's own."""

import pytest

from qapla.decoding import MAX_TEXT_BYTES
from qapla.errors import QaplaError
from qapla.tasks.text.formats import corpus_from_image, load_saved_corpus, save_corpus
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.split import read_shares, split_stream

PLAY = "".join(f"{'AB'[n % 2]}:\n\tI have  {n} hens. \n\n" for n in range(60))


def numbered(first, end):
    return "".join(f"Line {n} of many.\n" for n in range(first, end))


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def test_a_stream_keeps_everything_in_order_however_it_was_saved(saved):
    corpus = load_corpus(saved("a.txt", PLAY), split="stream")
    assert corpus.train + corpus.validation + corpus.test == PLAY and corpus.notes == ()
    assert (len(PLAY), len(corpus.train), len(corpus.test)) == (1370, 1096, 137)
    windows = saved("b.txt", PLAY.replace("\n", "\r\n"), "utf-16")
    assert load_corpus(windows, split="stream").sha256 == corpus.sha256


@pytest.mark.parametrize("shares", ["90/10", "90,10,0", "0.9:0.1", "90% 10%", (90, 10), [0.9, 0.1]])
def test_shares_give_nanogpts_split_of_tiny_shakespeare(shares):
    parts = split_stream("x" * 1_115_394, read_shares(shares))
    assert tuple(map(len, parts)) == (1_003_854, 111_540, 0)


@pytest.mark.parametrize(
    "shares", ["90", 90, "90/20", "a/b", "0/100", "110/-10", "70/10/10/10", ""]
)
def test_other_shares_are_refused(shares):
    with pytest.raises(QaplaError, match="add up to 100"):
        read_shares(shares)


def test_a_run_needs_validation_text_and_a_known_split(saved):
    with pytest.raises(QaplaError, match="no validation text"):
        load_corpus(saved("a.txt", PLAY), split="stream", shares="90/0/10")
    with pytest.raises(QaplaError, match="lines or stream"):
        load_corpus(saved("a.txt", PLAY), split="steam")


def test_lines_take_shares_too(saved):
    corpus = load_corpus(saved("a.txt", numbered(100, 300)), shares="70/25/5")
    assert [part.count("\n") for part in (corpus.train, corpus.validation, corpus.test)] == [
        140,
        50,
        10,
    ]


def test_dropping_many_repeats_names_the_stream(saved):
    notes = load_corpus(saved("a.txt", PLAY)).notes
    assert notes[-2] == "repeated lines dropped: 58" and "--split stream" in notes[-1]
    few = load_corpus(saved("b.txt", numbered(0, 100) + numbered(0, 1)))
    assert few.notes == ("repeated lines dropped: 1",)


@pytest.mark.parametrize("split", ["lines", "stream"])
def test_several_files_are_read_one_after_another(split, saved):
    files = saved("a.txt", numbered(0, 20)[:-1]), saved("b.txt", numbered(20, 40), "utf-16")
    both = load_corpus(files, split=split)
    assert both.sha256 == load_corpus(saved("c.txt", numbered(0, 40)), split=split).sha256
    assert both.name == "a+b" and "b.txt: read as UTF-16" in both.notes


def test_the_size_limit_is_on_all_the_files_together(saved):
    half = saved("a.txt", "x" * (MAX_TEXT_BYTES // 2 + 1))
    with pytest.raises(QaplaError, match="too large"):
        load_corpus(half, test=half, split="stream")


@pytest.mark.parametrize("split", ["lines", "stream"])
def test_held_out_files_keep_their_order_and_repeats(split, saved):
    validation = "Zebras!\nYaks?\nZebras!\n"
    corpus = load_corpus(
        saved("a.txt", numbered(0, 40)),
        validation=saved("v.txt", validation),
        test=saved("t.txt", numbered(50, 55)),
        split=split,
    )
    assert sorted(corpus.train.splitlines()) == sorted(numbered(0, 40).splitlines())
    assert (corpus.validation, corpus.test) == (validation, numbered(50, 55))
    assert "Z" in corpus.alphabet
    assert corpus.notes[0] == "0.0% of the validation text is in the training text too"


def test_the_part_that_has_no_file_is_still_held_out(saved):
    corpus = load_corpus(saved("a.txt", PLAY), test=saved("t.txt", "hens"), split="stream")
    assert (corpus.train, corpus.validation, corpus.test) == (PLAY[:1233], PLAY[1233:], "hens")


@pytest.mark.parametrize(
    ("options", "version"),
    [({}, 1), ({"split": "stream"}, 2), ({"shares": "90/10"}, 2)],
)
def test_only_what_version_1_cannot_hold_is_stored_as_version_2(options, version, saved, tmp_path):
    corpus = load_corpus(saved("a.txt", PLAY), **options)
    image = corpus.image()
    assert image[4] == version and corpus_from_image(image) == corpus
    save_corpus(corpus, tmp_path / "kept")
    assert load_saved_corpus(tmp_path / "kept") == corpus
    assert f'"format": {version}' in (tmp_path / "kept" / "corpus.json").read_text()
