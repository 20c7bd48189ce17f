"""Typing into the model of `--from`."""

import math
import re

import numpy as np
import pytest
from playwright.sync_api import expect

import qapla
from qapla.model.counts import counts_for
from qapla.model.inference import symbol_losses
from support.browser import Worker, contents_of

LINE = "tlhIngan Hol vIj"  # as long as a window, beyond which a score sees less than the page
RUNS = {
    "quick": {"recipe": "quick"},
    "blend": {"recipe": "blend"},
    "int8": {"recipe": "sprint", "steps": 30},
    "spare symbols": {"recipe": "blend", "set": {"symbols": 48, "average": 0.9, "blocks": 2}},
}


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    made = {}

    def run_and_page(name):
        if name not in made:
            folder = tmp_path_factory.mktemp("saved")
            run = qapla.train(**RUNS[name], out=folder / "run")
            made[name] = run, qapla.page(folder / "page.html", run)
        return made[name]

    return run_and_page


def numpy_bits(run, line):
    symbols, counts = run.examples.alphabet.encode(line), counts_for(run.recipe, run.examples)
    return symbol_losses(run.weights, run.recipe, symbols, counts) / math.log(2)


def loaded(tab, file):
    worker = Worker(tab)
    worker.call("load", contents_of(file)["saved"])
    return worker


@pytest.mark.parametrize("name", RUNS)
def test_the_probabilities_are_numpys(open_tab, saved, name):
    run, file = saved(name)
    worker = loaded(open_tab(file), file)
    bits = [each["bits"] for each in worker.call("read", LINE)["characters"]]
    assert bits == pytest.approx(numpy_bits(run, LINE), abs=1e-3)

    alphabet = run.examples.alphabet.characters
    chances = {each: 2 ** -numpy_bits(run, f"qa{each}")[-1] for each in alphabet}
    likeliest = sorted(chances, key=chances.get, reverse=True)[:5]
    shown = worker.call("read", "qa")["next"]
    assert [each["text"] for each in shown] == likeliest
    assert [each["p"] for each in shown] == pytest.approx([chances[c] for c in likeliest], rel=1e-3)


def test_a_words_probability_is_that_of_its_letters_and_of_its_end(open_tab, saved):
    run, file = saved("blend")
    reading = loaded(open_tab(file), file).call("read", "wa' tlhIn")
    words = reading["words"]
    assert reading["stem"] == "tlhIn" and words[0]["text"] == "gan"
    assert len({word["text"] for word in words}) == 3
    ends = [each for each in run.examples.alphabet.characters if not re.match("[a-zA-Z']", each)]
    for word in words:
        added = "" if word.get("isWhole") else word["text"]
        lines = (f"wa' tlhIn{added}{end}" for end in ends)
        expected = sum(2 ** -numpy_bits(run, line)[9:].sum() for line in lines)
        assert word["p"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("name", ["quick", "blend"])
def test_a_line_is_continued_as_generate_does_it(open_tab, saved, name):
    run, file = saved(name)
    tab = open_tab(file)
    tab.type("tlhIngan ")
    for seed in range(3):
        tab.page.press("#line", "Enter")
        (expected,) = qapla.generate(run, prompt="tlhIngan ", count=1, seed=seed)
        expected += "…" * (len(expected) == len("tlhIngan ") + 120)
        expect(tab.page.locator("#continued samp")).to_have_text(expected)


def test_a_misspelling_is_the_darkest_place(open_tab, saved):
    tab = open_tab(saved("blend")[1])
    tab.type("tlhIngan Hool vIjatlh")
    read = "(all) => all.map((one) => getComputedStyle(one).backgroundColor)"
    colours = tab.page.locator("#shaded span").evaluate_all(read)
    opacities = [float([*re.findall(r"[\d.]+", colour), 1][3]) for colour in colours]
    assert np.argmax(opacities) == 11 and opacities[11] > 4 * sorted(opacities)[-3]
    assert "number 12" in tab.page.inner_text("#surprise")


def test_what_a_keyboard_types_is_read_as_the_text_was(open_tab, saved):
    tab = open_tab(saved("blend")[1])
    tab.type("Qapla' je")
    plain = tab.surprises()
    for line in ("Qapla’ je", "  Qaplaʼ\xa0 je"):
        tab.type(line)
        assert tab.surprises() == plain
    tab.type("Qap😀la' je")
    assert tab.surprises() == [*plain[:3], None, *plain[3:]]
    assert re.search("alphabet: .*😀", tab.page.inner_text("#surprise"))


@pytest.mark.parametrize(
    ("line", "label", "result"),
    [
        ("tlhIngan Hol", "Hol as it is", "tlhIngan Hol "),
        ("tlhIXn", "tlhIXngan", "tlhIXngan"),
        ("jIyaj,", r"[a-zA-Z']+", r"jIyaj, [a-zA-Z']+"),
    ],
    ids=["whole", "unknown letter", "after punctuation"],
)
def test_a_words_button_gives_what_it_shows(open_tab, saved, line, label, result):
    tab = open_tab(saved("blend")[1])
    tab.type(line)
    button = tab.page.locator("#words button").first
    assert re.fullmatch(rf"{label} <?\d+%", button.text_content())
    button.click()
    assert re.fullmatch(result, tab.page.input_value("#line"))


def test_the_longest_line_works_and_a_longer_one_is_refused(open_tab, saved):
    tab = open_tab(saved("blend")[1])
    tab.type(line := "wa' " * 100)
    assert len(tab.surprises()) == 400
    tab.page.click("#continue")
    expect(tab.page.locator("#continued")).to_contain_text(line)
    tab.type(line + "a")
    assert "400 characters" in tab.page.inner_text("#surprise.problem")
    assert tab.page.input_value("#line") == line + "a"


def test_training_leaves_the_pages_model_as_it_is(open_tab, saved):
    tab = open_tab(saved("quick")[1])
    tab.type(LINE)
    before = tab.surprises()
    tab.train("blend")
    tab.type(LINE)
    assert tab.surprises() == pytest.approx(numpy_bits(saved("blend")[0], LINE), abs=0.051)
    tab.page.check("#use-saved")
    tab.type(LINE)
    assert tab.surprises() == before


@pytest.mark.parametrize("recipe", ["blend", "quick"])
def test_a_stream_with_a_fold_symbol(open_tab, own_text, recipe):
    run = qapla.train(recipe, corpus=own_text, split="stream", fold_rare=True, steps=20)
    file = qapla.page("stream.html", run)
    reading = loaded(open_tab(file), file).call("read", line := "  ča✓  ŋan")
    bits = [each["bits"] for each in reading["characters"]]
    assert bits.pop(4) is None
    assert bits == pytest.approx(np.delete(numpy_bits(run, line), 4), abs=1e-3)
