"""Measuring generated text: syllables, parsing, glosses and copying."""

import random
import subprocess
import sys

import pytest

from qapla.tasks.text import grammar
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.samples import longest_copied_span, measure_lines, parses_by_length, words


def test_syllables():
    assert all(map(grammar.has_valid_syllables, ["tlhIngan", "Qapla'", "ghargh", "paw'", "vavoy"]))
    assert not any(map(grammar.has_valid_syllables, ["qapl", "aQ", "tlhingan", "Sgha", "qaa", ""]))


@pytest.mark.parametrize(
    ("word", "morphemes", "meaning"),
    [
        ("qaleghpu'", "qa- legh -pu'", "see"),
        ("qaleghpu'be'", "qa- legh -pu' -be'", "not (verb type R)"),
        ("yay", "yay", "victory, triumph"),
    ],
)
def test_glosses(word, morphemes, meaning):
    gloss = grammar.gloss(word)
    assert " ".join(gloss.morphemes) == morphemes
    assert meaning in gloss.meanings


def test_the_analyser_loads_on_a_python_that_has_no_re_t():
    script = """
import re as real, sys, types
re = sys.modules["re"] = types.ModuleType("re")
vars(re).update({name: value for name, value in vars(real).items() if name != "T"})
from qapla.tasks.text import grammar
print(grammar.gloss("yay").morphemes, hasattr(re, "T"))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "('yay',) False\n"


def test_suffixes_out_of_order_do_not_parse():
    assert grammar.gloss("qaleghpu'laH") is None
    assert parses_by_length(["qaleghlaHpu' qaleghpu'laH, Sop."]) == {
        "1": (1, 1),
        "2": (0, 0),
        "3": (0, 0),
        "4 or more": (1, 2),
    }


def test_real_klingon_parses_and_its_glosses_spell_it():
    real = words([load_corpus().train])
    parsed = [word for word in real if grammar.parses(word)]
    assert len(parsed) > 0.98 * len(real)
    for word in set(parsed):
        assert "".join(grammar.gloss(word).morphemes).replace("-", "") == word


def test_words_in_any_script():
    assert words(["¿Qué? ma'na, नमस्ते।", "«čáppa»"]) == ["Qué", "ma'na", "नमस्ते", "čáppa"]


def test_the_longest_copied_span_against_brute_force():
    chance = random.Random(0)
    for _ in range(100):
        training = "".join(chance.choices("abŋ\n", [5, 5, 5, 1], k=chance.randint(1, 80)))
        lines = ["".join(chance.choices("abŋ", k=chance.randint(0, 12))) for _ in range(3)]
        spans = {line[i:j] for line in lines for j in range(len(line) + 1) for i in range(j + 1)}
        found = longest_copied_span(lines, training)
        assert found in spans
        assert found in training
        assert len(found) == max(len(span) for span in spans if span in training)
    assert longest_copied_span([], "abc\n") == ""


def test_measures_on_a_case_small_enough_to_count():
    lines, learned = ["qagh vISop.", "qagh DaSop qxa."], "qagh vISop.\n"
    assert list(measure_lines(lines, learned, is_klingon=True).values()) == [
        *("5", "80.0%", "80.0%", "40.0%", "50.0%", "50.0%", "11 characters")
    ]
    assert not any("parse" in name for name in measure_lines(lines, learned, is_klingon=False))
