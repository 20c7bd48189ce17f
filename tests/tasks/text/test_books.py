"""E-books: wrapped lines, and a header and licence around the story."""

import itertools
import textwrap

import pytest

from qapla.tasks.text.cleaning import clean_text

WHO = ("The tinker", "A well-known judge from the hills", "Nobody in Lenk")
DID = ("rang the bell twice", "left before the soup was served", "counted geese")
WHEN = ("that night.", "although the road was already under snow.", "and regretted it!")
SENTENCES = [" ".join(words) for words in itertools.product(WHO, DID, WHEN)]
PARAGRAPHS = [" ".join(SENTENCES[start : start + 5]) for start in range(0, 25, 5)]
STORY = "".join(f"{paragraph}\n" for paragraph in ["I", *PARAGRAPHS])


def wrapped(width):
    return "\n\n".join(textwrap.fill(line, width) for line in STORY.splitlines()) + "\n"


def book(story, word="THE"):
    marker = f"*** {{}} OF {word} PROJECT GUTENBERG EBOOK GEESE ***"
    return f"Title: Geese\n\n{marker.format('START')}\n\n{story}\n{marker.format('END')}\nTerms.\n"


@pytest.mark.parametrize("word", ["THE", "THIS"])
@pytest.mark.parametrize("width", [40, 60, 72, 100])
def test_the_notes_name_the_fix_and_it_gives_the_story(width, word):
    text = book(wrapped(width), word).replace("\n", "\r\n")
    licence, wrapping = [note for note in clean_text(text).notes if "--unwrap" in note]
    assert "licence" in licence and "wrapped" in wrapping
    assert clean_text(text, unwrap=True).text == STORY


@pytest.mark.parametrize("case", [str.lower, str.title])
def test_paragraphs_of_one_long_sentence_are_joined(case):
    paragraphs = [case(paragraph).replace(".", ",").replace("!", ";") for paragraph in PARAGRAPHS]
    text = "\n\n".join(textwrap.fill(paragraph, 60) for paragraph in paragraphs)
    assert "--unwrap" in clean_text(text).notes[0]
    assert clean_text(text, unwrap=True).text.splitlines() == paragraphs


@pytest.mark.parametrize("last", ["Project Gutenberg's Geese", "the Project Gutenberg EBook of"])
def test_the_line_before_the_licence_goes_with_it(last):
    assert clean_text(book(f"{wrapped(60)}\nEnd of {last}\n"), unwrap=True).text == STORY


@pytest.mark.parametrize(
    "sentences",
    ["山上有水，水里有鱼。鱼看见了天上的云就游走了。", "산에 물이 있다. 물에 고기가 산다 하고 "],
)
def test_a_wide_script_is_joined_with_spaces_only_if_it_has_them(sentences):
    paragraph = (sentences * 9).strip()
    text = "\n\n".join([textwrap.fill(paragraph, 31)] * 3)
    assert clean_text(text, unwrap=True).text == f"{paragraph}\n" * 3


@pytest.mark.parametrize(
    "lines",
    [
        SENTENCES,
        [sentence.lower()[:-1] for sentence in SENTENCES],
        [f"{who} {did}. And then,"[:44] for who in WHO for did in DID],
        [f"2026-01-{day},21.5,1013.25,0.{day}" for day in range(10, 30)],
    ],
    ids=["sentences", "unpunctuated", "verse", "table"],
)
def test_other_text_is_not_taken_for_wrapped(lines):
    text = "".join(f"{line.strip()}\n" for line in lines)
    assert clean_text(text).notes == ()
    assert clean_text(book(text), unwrap=True).text == text
