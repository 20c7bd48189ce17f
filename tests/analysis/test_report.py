"""The report and the side-by-side views, from runs given as plain data."""

import dataclasses
import re
import shutil
import statistics
from html.parser import HTMLParser

import numpy as np
import pytest

from qapla.analysis.group_plots import plot_group_curves, plot_spread
from qapla.analysis.groups import agreement, group_runs, groups_table
from qapla.analysis.plots import screen_pixels
from qapla.analysis.report import render_report
from qapla.model.layout import multiply_adds_per_step
from qapla.model.presets import CLASSIC, QUICK
from qapla.style import png_bytes
from qapla.tables import Paragraph, Table
from qapla.tasks.text.baselines import standing, surprise
from qapla.tasks.text.load import corpus_from_text, load_corpus
from qapla.tasks.text.report import plot_contents, plot_successors
from qapla.tasks.text.samples import model_predictor
from support.plain_run import plain_run
from tools.chromium import Tab, chromium

# A missing glyph or an empty legend is only a warning to matplotlib.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

AWKWARD = '_<script>"$\\frac{$" & {{ 1 }} 語'
TINY = QUICK.replace(width=8, feed_forward=8, batch=4, steps=12, evaluations=3)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward_run():
    corpus = corpus_from_text("".join(f"{AWKWARD} {i}\n" for i in range(60)), AWKWARD)
    recipe = TINY.replace(name=AWKWARD)
    return plain_run(recipe, corpus, name=AWKWARD, samples=[AWKWARD], screen=bytes(1024))


@pytest.fixture(scope="module")
def klingon_run():
    return plain_run(TINY, load_corpus(), samples=["qaleghpu' qxa"])


def test_a_users_text_stays_text_and_klingon_is_left_out(awkward_run):
    page = Page(render_report(awkward_run))
    assert page.tags.isdisjoint({"script", "link"})
    assert page.text.count(AWKWARD) > 5
    assert len(page.addresses) == 5
    assert all(address.startswith("data:image/png") for address in page.addresses)
    assert "parse" not in page.text
    assert "boQwI'" not in page.text


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_fits_a_phone(klingon_run, tmp_path):
    run = dataclasses.replace(klingon_run, samples=["nuHotlhpu'be'chugh " + "Qapla'" * 12])
    (file := tmp_path / "page.html").write_text(render_report(run), encoding="utf-8")
    with chromium() as browser:
        page = Tab(browser, file, width=390).page
        assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_labels_and_notebook_outputs_stay_text(awkward_run):
    (groups,) = group_runs([awkward_run])
    corpus = awkward_run.examples
    plots = plot_contents(corpus), plot_successors(corpus), plot_spread(groups)
    assert all(png_bytes(plot).startswith(b"\x89PNG") for plot in plots)
    curves = plot_group_curves(groups)
    png_bytes(curves)
    assert "<script>" in curves.legends[0].get_texts()[0].get_text()
    for output in (Table([AWKWARD], [["\x1b[2J"]], [0]), Paragraph(AWKWARD + "\x1b")):
        assert AWKWARD in Page(output._repr_html_()).text
        assert "\x1b" not in repr(output)


def test_the_klingon_report_has_glosses_credits_and_verdicts(klingon_run):
    board = klingon_run.curve("board")
    strayed = {**board, "loss": board["loss"] + (board["step"] >= 7) * 1e-6}
    curves = {"board": board, "host": strayed, "numpy": strayed}
    text = Page(render_report(dataclasses.replace(klingon_run, curves=curves))).text
    assert re.search("FAIL: .* step 7", text)
    for expected in ("PASS: numpy", "qa- legh -pu'", "valid syllables", "boQwI'", "not a chip"):
        assert expected in text


@pytest.mark.parametrize("steps", [0, 2])
def test_a_run_with_no_model_still_has_a_report(klingon_run, steps):
    curve = {name: column[:steps] for name, column in klingon_run.curve("board").items()}
    manifest = {**klingon_run.manifest, "state": "diverged", "weights_sha256": None}
    run = dataclasses.replace(klingon_run, manifest=manifest, curves={"board": curve}, stages=[])
    assert "no model to examine" in render_report(run)


def test_the_model_is_scored_and_sampled_as_it_was_trained(klingon_run):
    scores = standing(klingon_run)
    assert scores.model.validation.mean == pytest.approx(klingon_run.manifest["val_bpc"], abs=1e-5)
    assert re.search("behind .*Kneser-Ney", scores.summary())
    symbols = klingon_run.examples.alphabet.encode("\nQapla'")
    probability = model_predictor(klingon_run)(symbols[None, :-1])[0, symbols[-1]]
    assert -np.log2(probability) == pytest.approx(surprise(klingon_run, "Qapla'")[-1], abs=1e-4)


def test_runs_are_grouped_by_all_but_their_seed(awkward_run):
    corpus = awkward_run.examples
    runs = [
        plain_run(TINY.replace(learning_rate=rate, seed=seed), corpus)
        for rate in (0.001, 0.05)
        for seed in (1, 2, 3)
    ]
    repeat, emulated = runs[3], dataclasses.replace(runs[0], board_kind="xtensa")
    failed = dataclasses.replace(runs[4], manifest={**runs[4].manifest, "state": "diverged"})
    (groups,) = group_runs([*runs, repeat, emulated, failed])
    assert {group.key["model"] for group in groups[1:]} == {
        "quick, learning_rate=0.001, virtual board",
        "quick, learning_rate=0.001, xtensa board",
    }
    scores = [run.manifest["val_bpc"] for run in runs[3:]]
    _, _, seeds, _, validation, *_, unfinished = groups_table(groups).rows[0]
    assert (seeds, unfinished) == ("3", "1")
    assert validation == f"{statistics.mean(scores):.3f}\xa0±\xa0{statistics.stdev(scores):.3f}"

    assert agreement([runs[0], runs[1], emulated])[0].startswith("Same bits")
    emulated.manifest = {**emulated.manifest, "weights_sha256": "0" * 64}
    assert agreement([runs[0], emulated])[0].startswith("DIFFERENT")


def test_the_screen_is_read_in_page_order():
    frame = bytearray(1024)
    frame[2 * 128 + 5] = 0b1000_0010
    assert np.argwhere(screen_pixels(bytes(frame))).tolist() == [[17, 5], [23, 5]]


def test_compute_is_counted_as_documented():
    assert multiply_adds_per_step(load_corpus().fit(CLASSIC)) == 121_896_960
