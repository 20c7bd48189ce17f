"""The report's sections for a model of text."""

from qapla.tables import Heading, Paragraph
from qapla.tasks.task import Trained
from qapla.tasks.text.baselines import standing
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.klingon import KLINGON_NOTICE
from qapla.tasks.text.plots import example_sentence, plot_attention, plot_parses, plot_surprise
from qapla.tasks.text.samples import copied_spans, glosses, measure_texts, texts_to_compare


def text_sections(run: Trained) -> list[object]:
    corpus = Corpus.of(run.examples)
    scores, texts, sentence = standing(run), texts_to_compare(run), example_sentence(corpus)
    blocks: list[object] = [
        Heading("Against counting"),
        Paragraph("From here on, numpy runs the weights that the board trained."),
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
