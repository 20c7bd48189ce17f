"""Plots show a text's own characters, or a key to those that no font has."""

import warnings

from qapla.style import png_bytes
from qapla.tasks.text.load import corpus_from_text
from qapla.tasks.text.report import label_key, plot_contents


def corpus_with(letter):
    return corpus_from_text("".join(f"{letter} {n}\n" for n in range(20)), letter)


def labels(figure):
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each box that it draws
        png_bytes(figure)
    axes = figure.axes[0]
    return axes.get_title("left"), [tick.get_text() for tick in axes.get_xticklabels()]


def test_a_letter_that_the_default_font_lacks_comes_from_another():
    letter = "\N{MATHEMATICAL BOLD FRAKTUR SMALL A}"  # in STIX, which matplotlib brings
    title, ticks = labels(plot_contents(corpus_with(letter)))
    assert title.startswith(letter) and letter in ticks
    assert label_key(corpus_with(letter)) is None


def test_a_letter_that_no_font_is_sure_to_have_gets_a_key():
    corpus = corpus_with("\uf8d0")
    assert r"\uf8d0" in labels(plot_contents(corpus))[1]
    assert label_key(corpus).rows == [[r"\uf8d0", "\uf8d0", ""]]
