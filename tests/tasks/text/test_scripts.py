"""Sentences, marks and apostrophes in the world's scripts. The words are made up."""

import itertools

import pytest
import regex

from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.cleaning import read_prompt
from qapla.tasks.text.load import corpus_from_text
from qapla.tasks.text.split import cut_long_lines, sentences, without_punctuation

# Some letters of each script, and one of its sentence ends.
SCRIPTS = {
    "arabic": ("بتسمن", "؟"),
    "armenian": ("աբգդե", "։"),
    "armenian, typed": ("աբգդե", ":"),
    "balinese": ("ᬓᬕᬘᬚᬢ", "᭞"),
    "burmese": ("ကခဂငစ", "။"),
    "chakma": ("𑄇𑄈𑄉𑄋𑄌", "𑅁"),
    "chinese": ("山水火木金", "。"),
    "cyrillic": ("бвгдж", "?"),
    "devanagari": ("कखगघच", "॥"),
    "devanagari, typed": ("कखगघच", " |"),
    "ethiopic": ("ሀለመረሰ", "።"),
    "ethiopic, typed": ("ሀለመረሰ", "::"),
    "ethiopic, word spaces": ("ሀለመረሰ", "፡፡"),
    "greek": ("αβγδε", ";"),
    "hebrew": ("אבגדה", "׃"),
    "khmer": ("កខគឃង", "។"),
    "mongolian": ("ᠠᠡᠢᠣᠨ", "᠃"),
    "ol chiki": ("ᱚᱛᱜᱝᱞ", "᱾"),
    "syllabics": ("ᐊᐃᐅᑕᑭ", "᙮"),
    "thai": ("กขคงจ", "๚"),
    "tibetan": ("ཀཁགངཅ", "།"),
}


def lines_of(corpus):
    return sorted((corpus.train + corpus.validation + corpus.test).splitlines())


def words(letters, count):
    return ["".join(word) for word in itertools.islice(itertools.permutations(letters), count)]


@pytest.mark.parametrize("space", [" ", ""])
@pytest.mark.parametrize("script", SCRIPTS)
def test_a_text_on_one_line_becomes_its_sentences(script, space):
    letters, stop = SCRIPTS[script]
    whole = [f"{word} {word[::-1]}{stop}" for word in words(letters, 40)]
    assert lines_of(corpus_from_text(space.join(whole))) == sorted(whole)


def test_every_sentence_terminal_ends_a_sentence():
    stops = regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x20000))))
    assert len(stops) > 150
    for stop in stops:
        assert sentences(f"ab{stop} cd{stop}") == [f"ab{stop}", f"cd{stop}"]


@pytest.mark.parametrize(
    "marked",
    [
        "It is 3.5 km to example.org. |Really?! |Yes... |no.",
        '"Stop!" she said. |"Why?" |He ran (far.) |Then home.',
        "« Il pleut. » |Elle dort. |»Es regnet.« |Sie schläft.",
        '他说:"好。"|她走了。|"你呢?"|「はい。」|終わり！？|好!|要３．５元。',
        "Τι ώρα είναι; |Είναι αργά. |a; b: c.",
        "See a.org/?q=1, a::b and т.е.так. |ሀ፡ለ፡፡ |Yes.",
        "Բարեւ: |Ինչպես ես:",
        "ཀ་ཁ། །|ག་ང་། །",
    ],
)
def test_closing_marks_and_runs_of_stops_stay_with_their_sentence(marked):
    assert sentences(marked.replace("|", "")) == [piece.strip() for piece in marked.split("|")]


def test_a_line_with_no_breaks_is_never_cut_before_a_mark():
    line = "กี่ก" * 200
    pieces, _ = cut_long_lines([line])
    assert "".join(pieces) == line and len(pieces) > 5
    assert {piece[0] for piece in pieces} == {"ก"}


@pytest.mark.parametrize(
    "different",
    [
        ("कल", "काल", "किल", "कील", "कुल"),
        ("பல்", "பால்", "புல்"),
        ("ปา", "ป่า", "ป้า"),
        ("كَتب", "كُتب"),
        ("a \uf8d0.", "a \uf8d1."),
        ("good 😀", "good 😡"),
        ("1+2", "1=2"),
        ("-3.5,1", "3.5,1", "3,5.1"),
        ("ta'", "ta"),
    ],
)
def test_marks_symbols_and_signs_tell_lines_apart(different):
    assert len(set(map(without_punctuation, different))) == len(different)


@pytest.mark.parametrize(
    "letters", ["\uf8d0\uf8d1\uf8d2\uf8d3\uf8d4", "😀😡🎉🌧🐈", "कािखी", "山水火木金"]
)
def test_lines_that_differ_only_in_punctuation_share_a_part(letters):
    bare = [f"{word} {word}" for word in words(letters, 40)]
    corpus = corpus_from_text("".join(f"{line}.\n«{line}»!\n" for line in bare))
    assert len(lines_of(corpus)) == 80
    for part in (corpus.train, corpus.validation, corpus.test):
        assert part.count(".") == part.count("!")
        assert all(f"«{line[:-1]}»!" in part for line in part.splitlines() if line[-1] == ".")


def test_a_comma_is_no_word_break_where_words_have_none():
    assert without_punctuation("山，水。") == without_punctuation("山水！")


@pytest.mark.parametrize("typed", "'’‘")
@pytest.mark.parametrize("letter", "ʼʻʽʾʿʹꞌ՚ՙ׳ߴ᾿")
def test_a_typed_apostrophe_is_the_one_that_the_model_knows(letter, typed):
    prompt, notes = read_prompt(f"a{typed}a", Alphabet(("\n", "a", letter)))
    assert prompt == f"a{letter}a" and f"U+{ord(letter):04X}" in notes[-1]
    assert read_prompt(f"a{letter}a", Alphabet(tuple("\na'"))).text == "a'a"


def test_with_two_such_letters_a_typed_apostrophe_is_refused():
    with pytest.raises(QaplaError, match=r"(?s)U\+0027.*ʻʼ"):
        read_prompt("o'", Alphabet(tuple("\noʻʼ")))


def test_a_wide_bar_is_no_apostrophe():
    assert read_prompt("山'", Alphabet(tuple("\n山｜ʼ"))).text == "山ʼ"


def spelt(*apostrophes):
    pairs = zip(words("abcde", 30), itertools.cycle(apostrophes))
    return "".join(f"{word} m{mark}a p{mark}e.\n" for word, mark in pairs)


def test_one_letter_spelt_in_several_ways_is_one_symbol():
    mixed = corpus_from_text(spelt("ʼ", "'", "’"))
    assert mixed == corpus_from_text(spelt("ʼ"))
    assert "U+0027" in mixed.notes[-1] and "U+02BC" in mixed.notes[-1]


@pytest.mark.parametrize("other", ["sanʼat", "it's"])
def test_two_letters_stay_two_and_are_named(other):
    corpus = corpus_from_text(spelt("ʻ") + f"{other} one\n{other} two\n")
    assert other in corpus.train + corpus.validation + corpus.test and "ʻ" in corpus.alphabet
    assert "kept as different symbols" in corpus.notes[-1] and "U+02BB" in corpus.notes[-1]


def test_text_that_continues_a_model_takes_its_apostrophe():
    first = corpus_from_text(spelt("ʼ"))
    assert corpus_from_text(spelt("'"), base_alphabet=first.alphabet) == first
