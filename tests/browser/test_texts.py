"""A user's own text: pasted, dropped or chosen."""

import base64
import random
import re
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from playwright.sync_api import expect

from qapla.decoding import normalise_characters, normalise_layout
from qapla.model.presets import PRESETS
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.formats import corpus_from_image
from support.browser import Worker, contents_of, drop, paste

MARKUP = '<img src=x onerror="alert(1)"></script>&amp; 100% @home'


def made_up(letters, lines=120, space=" "):
    chance = random.Random(0)
    words = ["".join(chance.choices(letters, k=chance.randint(2, 6))) for _ in range(60)]
    return "".join(space.join(chance.choices(words, k=4)) + "\n" for _ in range(lines))


def ideographs(count):
    return "".join(chr(0x4E00 + n) + "\n" * (n % 20 == 19) for n in range(count)) + "\n"


TEXT = made_up("aeiáčŋšt'")


def prepared(worker, text):
    return corpus_from_image(bytes(worker.call("prepare", text)["image"]))


def verdict(tab):
    place = tab.page.locator("#text-status")
    expect(place).not_to_contain_text("32 of them")  # the Klingon's
    return place.inner_text()


@pytest.mark.parametrize("preset", ["blend", "sprint"])
def test_it_trains_as_the_host_would_on_the_same_split(tab, plain_page, preset):
    worker, models = Worker(tab), contents_of(plain_page)["presets"][preset]["sized"]
    text = worker.call("prepare", TEXT)
    corpus = corpus_from_image(image := bytes(text["image"]))
    assert sorted((corpus.train + corpus.validation).splitlines()) == sorted(TEXT.splitlines())
    assert corpus.validation.count("\n") == 12

    text["image"] = base64.b64encode(image).decode()
    worker.call("load", {"model": models[0]["model"], "text": text, "seed": 5})
    assert worker.train() == "finished"
    recipe = PRESETS[preset].replace(symbols=32, seed=5)
    if preset == "blend":  # as for 1,000 characters, of 32 kinds
        recipe = recipe.replace(epochs=0, steps=27, least_decay=None, weight_decay=0.64)
    assert (
        bytes(worker.call("weights")) == HostEngine(recipe, corpus).train().best_weights.tobytes()
    )


def test_it_is_cleaned_as_python_cleans_it(tab):
    worker = Worker(tab)
    pieces = [*"a é\t\r\n\v\x00\x85\xa0\xad\u0301\u200b\u200d\u200f\u2028\u202f\u3000\ufeff’“…ᠠ😀"]

    @settings(max_examples=150, deadline=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.sampled_from([*pieces, "\x1b[1m", "\r\n"]), max_size=30).map("".join))
    def check(messy):
        text = f"{messy}\n{TEXT}"
        corpus = prepared(worker, text)
        expected = normalise_layout(normalise_characters(text, []), [])
        assert set((corpus.train + corpus.validation).split("\n")) == set(expected.split("\n"))

    check()


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("\n", ". "),
        TEXT.replace("\n", " "),
        made_up("天地玄黄宇宙洪荒", space="").replace("\n", "。"),
        made_up(["कि", "मा", "रू", "न"], space="").replace("\n", ""),
    ],
    ids=["sentences", "no stops", "no spaces", "neither"],
)
def test_one_long_line_is_cut_and_loses_no_letter(tab, text):
    corpus = prepared(Worker(tab), text)
    lines = (corpus.train + corpus.validation).splitlines()
    assert sorted("".join(lines).replace(" ", "")) == sorted(text.replace(" ", ""))
    assert corpus.validation and max(map(len, lines)) <= 250
    assert not any(unicodedata.category(line[0]).startswith("M") for line in lines)


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        ("\ufeff" + TEXT).encode("utf-16-be"),
        unicodedata.normalize("NFD", TEXT.replace("'", "’")).encode(),
        TEXT.replace("\n", " \n\n").replace(" ", "\xa0").rstrip().encode(),
        TEXT.replace(" ", " \0", 1).encode() + bytes(4096),
    ],
    ids=["clean", "windows", "utf-16", "big-endian", "mac", "web", "crashed"],
)
def test_a_file_as_people_save_it_is_the_same_text(tab, data):
    drop(tab, ("my.txt", data))
    assert verdict(tab) == f"{len(TEXT):,} characters, {len(set(TEXT))} of them different."


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "too little text: it has 0 characters"),
        (b"the same line\n" * 500, "too little text: it has 14 characters"),
        (b"a" * 1_000_001, "too much text: the page takes up to 1,000,000"),
        (b"a" * 4_000_001, "too much text"),
        (ideographs(1024).encode(), "too many different characters: 1,025"),
        ("café ".encode("cp1252") * 500, "another encoding"),
        (TEXT.encode("ascii", "replace").decode().encode("utf-16-le"), "another encoding"),
        (b"PK\x03\x04" + TEXT.encode(), "an office document"),
        (b"{\\rtf1 " + TEXT.encode(), "rich text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_text_that_will_not_do_gets_a_plain_message(tab, data, message):
    tab.page.set_input_files("#file", {"name": "my.txt", "mimeType": "text/plain", "buffer": data})
    assert message in verdict(tab)
    tab.start()
    assert message in tab.page.inner_text("#text-status:focus")
    assert tab.page.inner_text("#run-status") == ""


def test_the_model_outlasts_a_text_that_is_refused(tab):
    paste(tab, TEXT)
    tab.train()
    assert tab.page.input_value("#preset") == "blend"
    tab.page.fill("#pasted", "too short")
    tab.start()
    assert "too little" in tab.page.inner_text("#text-status:focus")
    assert tab.page.inner_text("#run-status").startswith("Finished")
    tab.type(TEXT[:10])
    assert None not in tab.surprises() and tab.page.locator("#words button").count() == 3
    assert tab.page.inner_text("#bits") == ""


@pytest.mark.parametrize(("lines", "steps"), [(100, 53), (180, 105), (900, 380)])
def test_a_blend_takes_about_the_steps_that_its_text_calls_for(tab, lines, steps):
    text = made_up("abcdefgh", lines)
    assert 0.7 < steps / min(len(text) * 5 / 192, 380) < 1.5
    tab.page.fill("#pasted", text)
    tab.train()
    assert tab.page.inner_text("#figures").startswith(f"Step {steps} of {steps},")


def test_a_long_paste_replaces_what_is_selected_and_can_be_added_to(tab):
    text = "".join(f"line {number}\n" for number in range(20_000))
    paste(tab, TEXT)
    tab.page.keyboard.press("ControlOrMeta+A")
    paste(tab, text)
    paste(tab, "more\n")
    expect(tab.page.locator("#text-status")).to_contain_text(f"{len(text) + 5:,} characters")
    paste(tab, text * 10)
    expect(tab.page.locator("#text-status")).to_contain_text("Nothing was pasted")
    assert tab.page.input_value("#pasted") == text + "more\n"


def test_a_file_that_is_chosen_again_is_read_again(tab, tmp_path):
    (file := tmp_path / "my.txt").write_text(TEXT[:300], "utf-8")
    tab.page.set_input_files("#file", file)
    assert "too little" in verdict(tab)
    file.write_text(TEXT, "utf-8")
    tab.page.set_input_files("#file", file)
    expect(tab.page.locator("#text-status")).to_contain_text(f"{len(TEXT):,} characters")


def test_two_files_at_once_are_refused(tab):
    drop(tab, ("a.txt", TEXT.encode()), ("b.txt", TEXT.encode()))
    expect(tab.page.locator("#text-status")).to_have_text("Drop one file at a time.")


@pytest.mark.parametrize(
    ("text", "direction"),
    [
        (made_up("ابتثجحخدذرزس"), "rtl"),
        (made_up(["कि", "मा", "रू", "न", "क्ष"]), "ltr"),
        (made_up("𐐨𐐩𐐪𐐫😀🙂"), "ltr"),
        (ideographs(1023), "ltr"),
        ("".join(f"{MARKUP} {number}\n" for number in range(40)), "ltr"),
    ],
    ids=["arabic", "devanagari", "astral", "1,024 characters", "markup"],
)
def test_any_script_is_learned_and_stays_text(open_tab, text, direction):
    tab = open_tab(width=390)
    page, line = tab.page, text.partition("\n")[0]
    paste(tab, text)
    tab.train()
    tab.type(line)
    assert page.text_content("#shaded") == line and None not in tab.surprises()
    assert page.locator(f"#shaded samp:dir({direction})").count() == 1
    assert page.locator("#words button").count() == 3
    page.click("#continue")
    expect(page.locator("#continued samp")).to_have_text(re.compile(f"^{re.escape(line)}"))
    assert set("".join(page.locator("#samples samp").all_text_contents())) <= set(text)
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 390
