"""Training on the Klingon in Chromium."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import qapla
from qapla.browser.contents import OFFERED
from support.browser import contents_of


def hashes(tab):
    expect(tab.page.locator("#bits dl")).to_be_visible()
    return tab.page.locator("#bits dd").all_inner_texts()


def step(tab):
    return int(re.match(r"Step (\d+)", tab.page.inner_text("#figures"))[1])


@pytest.mark.parametrize("preset", OFFERED)
def test_it_ends_as_the_virtual_board_does_and_says_so(tab, preset, tmp_path):
    run = qapla.train(preset, out=tmp_path / "run")
    tab.train(preset)
    assert hashes(tab) == 2 * [run.manifest["weights_sha256"]]
    assert "the host's weights, to the bit" in tab.page.inner_text("#bits")
    assert f"{run.manifest['val_bpc']:.3f} bits" in tab.page.inner_text("#figures")
    stages = [sample for stage in run.stages for sample in stage["samples"]]
    assert tab.page.locator("#samples samp").all_text_contents() == [*stages, *run.samples[:4]]

    points = tab.page.get_attribute("#curve polyline", "points").split(",")
    heights = np.array(points, float)[1::2]
    assert np.corrcoef(heights, run.curve("board")["loss"])[0, 1] == pytest.approx(-1)
    assert tab.page.locator("#curve circle").count() == run.recipe.evaluations

    # Above the sample, which changes, the display is the virtual board's.
    read = "(it) => [...it.getContext('2d').getImageData(0, 0, 128, 24).data]"
    lit = np.reshape(tab.page.locator("#oled").evaluate(read), (24, 128, 4))[..., 3] > 0
    pages = np.frombuffer(run.screen, np.uint8).reshape(8, 128)
    assert lit.any() and np.array_equal(lit, np.unpackbits(pages, 0, bitorder="little")[:24])


def test_stopping_typing_and_resuming_change_no_bit(tab):
    tab.start("quick", seed=3)
    for _ in range(2):
        tab.type("tlhIngan H")
        tab.page.click("#stop")
        expect(tab.page.locator("#run-status")).to_contain_text("Stopped")
        stopped_at = step(tab)
        tab.type("Qapla' je")
        tab.page.click("#continue")
        tab.page.wait_for_timeout(500)
        assert 0 < step(tab) == stopped_at < 750
        tab.page.get_by_role("button", name="Resume").click()
        expect(tab.page.locator("#figures")).not_to_contain_text(f"Step {stopped_at} ")
    tab.finish()
    assert "the host's weights, to the bit" in tab.page.inner_text("#bits:has(p)")
    assert tab.page.locator("#curve polyline").evaluate("(it) => it.points.length") == 750


def test_starting_again_leaves_nothing_of_the_run_before(tab, tmp_path):
    tab.start("quick")
    expect(tab.page.locator("#samples tr")).not_to_have_count(0)
    tab.train("blend", seed=4_000_000_000)
    run = qapla.train("blend", seed=4_000_000_000, out=tmp_path / "run")
    assert hashes(tab) == [run.manifest["weights_sha256"]]
    assert "does not hold the host's weights" in tab.page.inner_text("#bits")
    assert tab.page.locator("#curve polyline").evaluate("(it) => it.points.length") == 380


@pytest.mark.parametrize("width", [390, 1100])
def test_the_line_stays_in_place_while_samples_arrive(open_tab, width):
    tab = open_tab(width=width)
    tab.start("sprint")
    line = tab.page.locator("#line")
    line.click()
    before = line.bounding_box()["y"]
    assert tab.page.locator("#samples tr").count() < 10
    expect(tab.page.locator("#bits dl")).to_be_visible()
    tab.page.evaluate("() => new Promise(requestAnimationFrame)")
    tab.page.evaluate("() => new Promise(requestAnimationFrame)")
    assert line.bounding_box()["y"] == pytest.approx(before, abs=8)


def test_over_plain_http_it_says_why_it_cannot_compare(browser, plain_page):
    with browser.new_page(offline=True) as page:
        page.route("**/*", lambda route: route.fulfill(path=plain_page))
        page.goto("http://classroom.invalid/")
        page.select_option("#preset", "blend")
        page.click("#start")
        expect(page.locator("#bits.problem")).to_contain_text("from disk or HTTPS")


def test_an_old_browser_is_told(browser, plain_page):
    with browser.new_page() as page:
        page.add_init_script("delete Intl.Segmenter")
        page.goto(plain_page.as_uri())
        assert "too old" in page.inner_text("#run-status") and page.is_disabled("#start")


def test_other_bits_are_reported(open_tab, plain_page, tmp_path):
    known = contents_of(plain_page)["presets"]["blend"]["hostWeights"]
    (file := tmp_path / "other.html").write_text(
        plain_page.read_text("utf-8").replace(known["1701"], known["0"]), "utf-8"
    )
    tab = open_tab(file)
    tab.train("blend")
    assert hashes(tab) == [known["1701"], known["0"]]
    assert "differ from the host's" in tab.page.inner_text("#bits.problem")


@pytest.mark.parametrize("seed", ["", "-1", "1.5", "4294967296"])
def test_a_seed_that_is_none_starts_nothing(tab, seed):
    tab.page.fill("#seed", seed)
    tab.start()
    assert tab.page.locator("#seed").evaluate("(it) => it.validationMessage")
    assert tab.page.inner_text("#run-status") == ""


def test_a_phone_and_a_keyboard_are_enough(open_tab):
    tab = open_tab(width=390)
    page, keys = tab.page, tab.page.keyboard

    def tab_to(selector):
        for _ in range(20):
            keys.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#preset")
    keys.press("ArrowDown")
    tab_to("#start")
    keys.press("Enter")
    tab.finish()
    assert "--recipe blend" in page.inner_text("#bits:has(p)")
    tab_to("#line")
    keys.type("Qapla'" * 20 + " tlhIn")
    expect(page.locator("#words samp").first).to_have_text("tlhIngan")
    tab_to("#words button")
    keys.press("Enter")
    expect(page.locator("#line:focus")).to_have_value(re.compile(" tlhIngan$"))
    keys.press("Enter")
    expect(page.locator("#continued")).to_contain_text(" tlhIngan")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert "no measure of the chip's speed" in page.inner_text("header")
