"""The report's sections for a model of text, and the plots that it and the notebooks show."""

import math
import unicodedata
from collections import Counter

import numpy as np
from matplotlib.colors import PowerNorm

from qapla import style
from qapla.model.arrays import Floats
from qapla.model.counts import ORDERS, counts_for
from qapla.model.inference import attention_weights, gate_weights
from qapla.model.recipe import Recipe
from qapla.style import Plot, drawable, label_characters, literal, show_whitespace
from qapla.tables import Heading, Paragraph, Table
from qapla.tasks.task import Trained
from qapla.tasks.text.baselines import Standing, standing, surprise
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.klingon import KLINGON_NOTICE
from qapla.tasks.text.samples import (
    SYLLABLE_CLASSES,
    Texts,
    copied_spans,
    glosses,
    measure_texts,
    parses_by_length,
    texts_to_compare,
)

_SHOWN = 48
_CHARACTERS_A_ROW = 64
_ATTENTION_WINDOW = 16
_HEADS_SHOWN = 12


def text_sections(run: Trained) -> list[object]:
    corpus = Corpus.of(run.examples)
    scores, texts, sentence = standing(run), texts_to_compare(run), example_sentence(corpus)
    blocks: list[object] = [
        Heading("Against counting"),
        Paragraph(
            "Losses are in bits per character (bpc), and lower is better. For these figures, numpy "
            "runs the weights that the board trained."
        ),
        scores.table(),
        Paragraph(scores.summary()),
        Heading("Its text, measured"),
        Paragraph("These samples are drawn at temperature 1."),
        measure_texts(run, texts),
        copied_spans(run, texts),
    ]
    if corpus.is_klingon:
        blocks += [
            Paragraph(
                "Most single syllables are words by chance, so the longer words are the test."
            ),
            plot_parses(run, texts),
            Paragraph(
                "These are the board's first words, by morpheme. Where a word has several "
                "readings, the simplest is shown."
            ),
            glosses(run, run.samples),
            Paragraph(KLINGON_NOTICE),
        ]
    blocks += [Heading("One held-out sentence"), plot_surprise(run, sentence)]
    return blocks if "attention" in run.recipe.layers else [*blocks, plot_attention(run, sentence)]


def plot_contents(corpus: Corpus) -> Plot:
    """How often each character occurs, how long the lines are, and the size of each part."""
    figure = Plot(height=5)
    panels = figure.subplot_mosaic([["characters"] * 2, ["lengths", "parts"]])
    common = _commonest(corpus, _SHOWN)
    axes = panels["characters"]
    axes.bar(range(len(common)), [100 * corpus.train.count(c) / len(corpus.train) for c in common])
    label_characters(axes.xaxis, common, size=10)
    title = f"{literal(corpus.name)}: the {len(common)} commonest of {len(corpus.alphabet)} symbols"
    if len(common) == len(corpus.alphabet):
        title = f"{literal(corpus.name)}: all {len(common)} symbols"
    axes.set(title=title, ylabel="share of training text (%)", xlim=(-1, len(common)))

    lengths = [len(line) for line in corpus.train.splitlines()]
    bins = range(0, max(lengths) + max(lengths) // 40 + 2, max(lengths) // 40 + 1)
    panels["lengths"].hist(lengths, bins)
    panels["lengths"].set(xlabel="length of a line (characters)", ylabel="training lines")

    sizes = {"train": corpus.train, "validation": corpus.validation, "test": corpus.test}
    sizes |= {"headwords": corpus.extra} if corpus.extra else {}
    axes = panels["parts"]
    bars = axes.barh(list(sizes), [len(text) for text in sizes.values()])
    axes.bar_label(bars, fmt="{:,.0f}", padding=3, size=9)
    axes.invert_yaxis()
    axes.margins(x=0.25)
    axes.locator_params("x", nbins=4)
    axes.yaxis.grid(False)
    axes.set(xlabel="characters")
    return figure


def label_key(corpus: Corpus) -> Table | None:
    """The characters that the plots show as escapes. A browser may have a font for them."""
    spelt = [c for c in show_whitespace(_commonest(corpus, _SHOWN)) if drawable(c) != c]
    rows = [[drawable(c), c, unicodedata.name(c, "").lower()] for c in spelt]
    return Table(["label", "character", "name"], rows, verbatim=[0]) if rows else None


def plot_successors(corpus: Corpus) -> Plot:
    """For the commoner characters, which one comes next."""
    common = "".join(sorted(_commonest(corpus, 36)))
    pairs = Counter(zip(corpus.train, corpus.train[1:], strict=False))
    counts = np.array([[pairs[first, second] for second in common] for first in common])
    totals = np.array([[corpus.train.count(first)] for first in common])
    figure = Plot(height=5.6, width=6.6)
    axes = figure.subplots()
    image = axes.imshow(100 * counts / totals, norm=PowerNorm(0.5, vmin=0, vmax=100))
    label_characters(axes.xaxis, common)
    label_characters(axes.yaxis, common)
    axes.set(title=literal(corpus.name), xlabel="next character", ylabel="character")
    figure.colorbar(image, label="share of the row (%)", ticks=[0, 5, 25, 50, 100], shrink=0.8)
    return figure


def _commonest(corpus: Corpus, count: int) -> str:
    return "".join(character for character, _ in Counter(corpus.train).most_common(count))


def plot_standing(run: Trained, standing: Standing) -> Plot:
    scores = [*standing.baselines, standing.model]
    figure = Plot(height=1.2 + 0.36 * len(scores))
    axes = figure.subplots()
    rows = np.arange(len(scores))
    splits = (("validation", -0.14, "o", style.ORANGE), ("test", 0.14, "s", style.BLUE))
    for split, shift, marker, colour in splits if standing.model.test else splits[:1]:
        mean, low, high = np.array([getattr(score, split) for score in scores]).T
        axes.hlines(rows + shift, low, high, color=colour)
        axes.plot(mean, rows + shift, marker, color=colour, ms=5, label=split)
    axes.set_yticks(rows, [literal(score.name) for score in scores])
    axes.invert_yaxis()
    axes.set(
        title=literal(run.title), xlabel="bits per character, with 95% intervals (lower is better)"
    )
    axes.legend(loc="upper left")
    return figure


def example_sentence(corpus: Corpus) -> str:
    """A held-out line of a length that plots well."""
    lines = corpus.validation.splitlines()
    return min(lines, key=lambda line: abs(len(line) - 44))[: 2 * _CHARACTERS_A_ROW - 1]


def plot_parses(run: Trained, texts: Texts) -> Plot:
    figure = Plot(description="The share of words that parse, by their number of syllables")
    axes = figure.subplots()
    looks = zip((style.GREY, style.BLUE, style.GREEN), ("", "", "//"), strict=True)
    for index, (name, (colour, hatch)) in enumerate(zip(texts, looks, strict=True)):
        counts = parses_by_length(texts[name]).values()
        shares = [100 * parsed / max(total, 1) for parsed, total in counts]
        places = np.arange(len(shares)) + 0.28 * (index - 1)
        bars = axes.bar(places, shares, 0.26, fc=colour, ec="white", hatch=hatch)
        bars.set_label(literal(name))
        axes.bar_label(bars, [f"{parsed}/{total}" for parsed, total in counts], size=7.5)
    axes.set_xticks(range(len(SYLLABLE_CLASSES)), SYLLABLE_CLASSES)
    axes.xaxis.grid(False)
    axes.set(xlabel="syllables in the word", ylabel="words that parse (%)", ylim=(0, 108))
    axes.set_title(literal(run.title))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def plot_surprise(run: Trained, sentence: str) -> Plot:
    """The bits that each character of a sentence costs, its line end included."""
    text = sentence + "\n"
    bits = surprise(run, text)
    rows = math.ceil(len(text) / _CHARACTERS_A_ROW)
    width = math.ceil(len(text) / rows)
    figure = Plot(1 + 1.8 * rows, description="The model's surprise at each character")
    panels = figure.subplots(rows, sharey=True, squeeze=False)[:, 0]
    for start, axes in zip(range(0, len(text), width), panels, strict=True):
        piece = slice(start, start + width)
        axes.bar(range(len(text[piece])), bits[piece], color=style.BLUE)
        guess = math.log2(len(Corpus.of(run.examples).alphabet))
        axes.axhline(guess, color=style.GREY, ls="--", lw=1)
        label_characters(axes.xaxis, text[piece], size=11)
        axes.set(xlim=(-1, width), ylabel="surprise (bits)")
    panels[0].set_title(literal(run.title))
    panels[-1].set_xlabel(f"{bits.mean():.2f} bits per character; dashed: a blind guess")
    return figure


def plot_trust(weights: Floats, recipe: Recipe, corpus: Corpus, sentence: str) -> Plot:
    """A blend's weight on each expert along a sentence, and the credit that each then earned."""
    text, counts = (sentence + "\n")[:_CHARACTERS_A_ROW], counts_for(recipe, corpus)
    assert counts, "only a blend has a gate"
    figure = Plot(height=4.6)
    panels = figure.subplots(2)
    titles = ("Trust, before the character is known", "Credit, once it is")
    shares = gate_weights(weights, recipe, corpus.alphabet.encode(text), counts)
    for axes, name, share in zip(panels, titles, shares, strict=True):
        image = axes.imshow(share.T, vmin=0, vmax=1, aspect="auto", origin="lower")
        axes.set_yticks(range(len(ORDERS) + 1), [*(f"last {k}" for k in ORDERS), "network"])
        label_characters(axes.xaxis, text, size=11)
        axes.set_title(name)
        axes.grid(False)
    figure.colorbar(image, ax=panels, label="share")
    return figure


def plot_attention(run: Trained, sentence: str) -> Plot:
    """Each head's weights on the start of a sentence: a row is the character doing the looking."""
    text = ("\n" + sentence)[: min(run.recipe.context, _ATTENTION_WINDOW)]
    window = Corpus.of(run.examples).alphabet.encode(text)
    weights = attention_weights(run.weights, run.recipe, window)
    heads = list(np.ndindex(weights.shape[:2]))
    shown = heads[:_HEADS_SHOWN]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    rows = math.ceil(len(shown) / columns)
    side = min(3.6, (style.WIDTH - 1) / columns)
    figure = Plot(
        height=rows * (side + 0.3) + 0.6,
        width=max(5.5, columns * side + 1),
        description="The attention weights of each head",
    )
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for axes, (block, head) in zip(panels, shown, strict=False):
        image = axes.imshow(weights[block, head], vmin=0, vmax=1)
        axes.set_title(f"block {block}, head {head}", size=9)
        for axis in (axes.xaxis, axes.yaxis):
            label_characters(axis, text, size=min(10, 60 * side / len(text)))
    for axes in panels[len(shown) :]:
        axes.set_axis_off()
    figure.colorbar(image, ax=panels, label="attention weight", shrink=0.8 / rows)
    left_out = f" (the first {len(shown)} of {len(heads)} heads)" if heads != shown else ""
    figure.suptitle(literal(run.title) + left_out)
    figure.supxlabel("character looked at", size=10)
    figure.supylabel("character just read", size=10)
    return figure
