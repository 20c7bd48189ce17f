"""Generated text beside real held-out text and an n-gram's, by the same measures."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from qapla.model.arrays import Floats, Integers
from qapla.model.counts import counts_for
from qapla.model.inference import next_logits
from qapla.model.layout import make_layout
from qapla.model.trunk.softmax import softmax_forward
from qapla.progress import working
from qapla.tables import MISSING, Table, percent
from qapla.tasks.task import Trained
from qapla.tasks.text import grammar
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.baselines import first_lines
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.ngram import KneserNey, find_keys

COMPARED_CHARACTERS = 14_000  # About 2,000 words of Klingon.
NGRAM_ORDER = 10
SYLLABLE_CLASSES = ("1", "2", "3", "4 or more")

# Lines of text, by who wrote them.
Texts = Mapping[str, Sequence[str]]
# From [n, t] beginnings of lines, each starting at its newline, to [n, symbols] probabilities.
Predictor = Callable[[NDArray[np.uint16]], Floats]
LONGEST_LINE = 300
_GLOSSED_WORDS = 14
_POSITIONS_PER_PASS = 2048
_CODE_POINTS = 0x110000


@working("writing lines to compare")
def texts_to_compare(run: Trained) -> dict[str, list[str]]:
    """Real held-out lines, the model's and an n-gram's, in that order."""
    corpus = Corpus.of(run.examples)
    count = math.ceil(COMPARED_CHARACTERS * (corpus.train.count("\n") or 1) / len(corpus.train))
    ngram = KneserNey(corpus.train, corpus.alphabet, NGRAM_ORDER, corpus.is_stream)
    held_out = first_lines(corpus.validation + corpus.test, COMPARED_CHARACTERS)
    model = model_predictor(run)
    texts = {
        "real held-out text": held_out.splitlines(),
        f"model from the {run.board_name}": draw_lines(model, corpus.alphabet, count),
        f"Kneser-Ney {NGRAM_ORDER}-gram": draw_lines(ngram.distributions, corpus.alphabet, count),
    }
    return {name: list(filter(None, lines)) for name, lines in texts.items()}


@working("measuring the lines")
def measure_texts(run: Trained, texts: Texts) -> Table:
    """A column for each text. Syllables and parsing are measured only for Klingon."""
    corpus = Corpus.of(run.examples)
    # Headwords are learned joined by spaces, so a line that is one of them is no copy of a line.
    learned = corpus.train + (corpus.extra.replace("\n", " ") if run.recipe.headwords else "")
    columns = [measure_lines(lines, learned, corpus.is_klingon) for lines in texts.values()]
    rows = [[measure, *(column[measure] for column in columns)] for measure in columns[0]]
    return Table(["", *texts], rows)


def measure_lines(lines: Sequence[str], learned: str, is_klingon: bool) -> dict[str, str]:
    everything = words(lines)
    known_words, known_lines = set(words([learned])), set(learned.splitlines())
    new = [word for word in everything if word not in known_words]
    measures = {"words counted": f"{len(everything):,}"}
    if is_klingon:
        measures["words with valid syllables"] = _share(everything, grammar.has_valid_syllables)
        measures["words that parse"] = _share(everything, grammar.parses)
    measures["new words: not in the training text"] = percent(len(new), len(everything))
    if is_klingon:
        measures["new words that parse"] = _share(new, grammar.parses)
    measures["lines copied whole"] = _share(lines, known_lines.__contains__)
    measures["longest copied span"] = f"{len(longest_copied_span(lines, learned))} characters"
    return measures


@working("looking for copied spans")
def copied_spans(run: Trained, texts: Texts) -> Table:
    learned = Corpus.of(run.examples).learned(run.recipe)
    rows = [[name, longest_copied_span(lines, learned)] for name, lines in texts.items()]
    return Table(["text", "longest span that the training text has too"], rows, verbatim=[1])


def parses_by_length(lines: Sequence[str]) -> dict[str, tuple[int, int]]:
    """For each number of syllables, the words that parse and the words there are."""
    classes: dict[str, list[bool]] = {name: [] for name in SYLLABLE_CLASSES}
    for word in words(lines):
        if syllables := min(grammar.syllable_count(word), len(classes)):
            classes[SYLLABLE_CLASSES[syllables - 1]].append(grammar.parses(word))
    return {name: (sum(results), len(results)) for name, results in classes.items()}


def glosses(run: Trained, lines: Iterable[str]) -> Table:
    """The first different words of some Klingon lines, morpheme by morpheme."""
    known = set(words([Corpus.of(run.examples).learned(run.recipe)]))
    rows = []
    for word in list(dict.fromkeys(words(lines)))[:_GLOSSED_WORDS]:
        found = grammar.gloss(word)
        morphemes = " ".join(found.morphemes) if found else MISSING
        meanings = " + ".join(found.meanings) if found else "does not parse"
        rows.append([word, "seen" if word in known else "new", morphemes, meanings])
    return Table(["word", "in training", "morphemes", "meanings"], rows, verbatim=[0, 2])


def _share(items: Sequence[str], test: Callable[[str], bool]) -> str:
    return percent(sum(map(test, items)), len(items))


def draw_lines(predict: Predictor, alphabet: Alphabet, count: int) -> list[str]:
    """`count` lines at temperature 1, each cut off at LONGEST_LINE characters."""
    random = np.random.default_rng(0)
    lines = np.zeros((count, 1 + LONGEST_LINE), np.uint16)
    unfinished = np.arange(count)
    for t in range(1, 1 + LONGEST_LINE):
        cumulative = predict(lines[unfinished, :t]).cumsum(axis=1)
        draws = random.random((len(unfinished), 1)) * cumulative[:, -1:]
        lines[unfinished, t] = chosen = (cumulative < draws).sum(axis=1)
        unfinished = unfinished[chosen != 0]
        if not unfinished.size:
            break
    return [alphabet.decode(line.tolist()).strip("\n") for line in lines]


def model_predictor(run: Trained) -> Predictor:
    """The run's best model, computed by numpy from the weights that the board trained."""
    corpus = Corpus.of(run.examples)
    recipe, choices = run.recipe, len(corpus.alphabet)
    weights, counts = make_layout(recipe).views(run.weights), counts_for(recipe, corpus)

    def predict(before: NDArray[np.uint16]) -> Floats:
        positions = before[:, -recipe.context :].size
        passes = np.array_split(before.astype(np.int64), 1 + positions // _POSITIONS_PER_PASS)
        logits = [next_logits(some, weights, recipe, counts)[:, :choices] for some in passes]
        return np.asarray(softmax_forward(np.concatenate(logits)), np.float64)

    return predict


def words(lines: Iterable[str]) -> list[str]:
    """What spaces and punctuation separate. The apostrophe is a letter in many languages."""
    text = "\n".join(lines)
    marks = [c for c in set(text) if unicodedata.category(c).startswith("P") and c != "'"]
    return text.translate(dict.fromkeys(map(ord, marks), " ")).split()


def longest_copied_span(lines: Sequence[str], training_text: str) -> str:
    """The longest piece of any one line that `training_text` holds too."""
    text = "\n".join(lines) + "\n"
    ours, theirs = _code_points(text), _code_points(training_text + "\n")
    # Every span grows by a character a round, and is dropped once the other text lacks it.
    # Equal spans share a number.
    our_ends, their_ends = np.arange(len(ours)), np.arange(len(theirs))
    our_spans, their_spans = np.zeros_like(our_ends), np.zeros_like(their_ends)
    longest = ""
    while (in_line := ours[our_ends] != ord("\n")).any():
        our_ends, our_spans = our_ends[in_line], our_spans[in_line]
        keys, our_spans = np.unique(our_spans * _CODE_POINTS + ours[our_ends], return_inverse=True)
        their_spans, shared = find_keys(keys, their_spans * _CODE_POINTS + theirs[their_ends])
        their_ends, their_spans = their_ends[shared] + 1, their_spans[shared]
        copied = np.bincount(their_spans, minlength=len(keys))[our_spans] > 0
        our_ends, our_spans = our_ends[copied] + 1, our_spans[copied]
        if our_ends.size:
            longest = text[our_ends[0] - len(longest) - 1 : our_ends[0]]
    return longest


def _code_points(text: str) -> Integers:
    return np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.int64)
