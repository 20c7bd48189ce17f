"""The extractor's rules, and the text that they give."""

import hashlib
from pathlib import Path

from qapla.tasks.text.klingon import (
    KLINGON_SHA256,
    extract_headwords,
    extract_sentences,
    load_or_build,
)
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.split import without_punctuation


def entry(name, kind, notes=""):
    return {"entry_name": name, "part_of_speech": kind, "notes": {"en": notes, "de": "{ja' Qel.}"}}


def test_the_extractor_keeps_real_sentences_alone():
    notes = """
        {qaQoy. Qapla'!:sen:nolink} {jISop vIneH@@jI-:v, Sop:v} {bIr bIQ.:sen} {bIr, bIQ:sen}
        *{jIH Sop.:sen:nolink} {maSop maH.:sen:hyp} {X vIneH.:sen} {... vIneH.:sen} {yIjop:sen}
        {wa'-cha' jatlh.:sen} {Kirk ghaH.:sen} {hoch yIlegh.:sen} {may' Duj} {'Iw HIq:n}
    """
    entries = [
        entry("may' Duj", "n", notes),
        entry("nuqDaq 'oH puchpa''e'?", "sen:phr"),
        entry("Doch vIneH.", "sen:tmpl"),
        entry("-Daq", "n:suff"),
        entry("ghargh", "v:hyp"),
    ]
    assert set(extract_sentences(entries)) == {
        "qaQoy.",
        "Qapla'!",
        "jISop vIneH",
        "bIr, bIQ",
        "nuqDaq 'oH puchpa''e'?",
    }
    assert extract_headwords(entries) == {"may' Duj"}


def test_a_fresh_build_has_the_recorded_hashes_and_repairs_a_damaged_file(tmp_path):
    assert load_or_build(tmp_path).sha256 == KLINGON_SHA256
    (tmp_path / "train.txt").write_text("Qapla'\n")
    assert load_or_build(tmp_path).sha256 == KLINGON_SHA256
    recorded = (Path(__file__).parents[3] / "corpus" / "SHA256SUMS").read_text().splitlines()
    assert len(recorded) == 4
    for digest, name in map(str.split, recorded):
        assert hashlib.sha256((tmp_path / name).read_bytes()).hexdigest() == digest


def test_the_split_follows_the_hash_and_leaks_nothing():
    corpus = load_corpus()
    for text, buckets in [(corpus.test, {0}), (corpus.validation, {1}), (corpus.train, None)]:
        found = {hashlib.sha256(line.encode()).digest()[0] % 10 for line in text.splitlines()}
        assert found == (buckets or set(range(2, 10)))
    held_out = [without_punctuation(s) for s in (corpus.validation + corpus.test).splitlines()]
    learned = set(map(without_punctuation, (corpus.train + corpus.extra).splitlines()))
    assert len(set(held_out)) == len(held_out)
    assert learned.isdisjoint(held_out)
    assert set(corpus.train) == set(corpus.alphabet.characters)
    assert len(corpus.alphabet) == 32
