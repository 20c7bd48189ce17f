"""`qapla page`: the file that it writes, and what that holds."""

import base64
import html

import pytest

import qapla as api
from qapla.tasks.text.formats import corpus_from_image
from support.browser import contents_of
from support.commands import qapla, refusal
from support.own_layers import Swish


def saved_text(file):
    return corpus_from_image(base64.b64decode(contents_of(file)["saved"]["text"]["image"]))


def test_it_is_one_small_file_and_always_the_same(workspace, plain_page):
    outcome = qapla("page", "new/page.html", "--json")
    assert outcome.json == {"file": str(file := workspace / "new/page.html")}
    assert list(file.parent.iterdir()) == [file]
    assert file.read_bytes() == plain_page.read_bytes() and file.stat().st_size < 1_500_000
    assert str(workspace.home()).encode() not in base64.b64decode(contents_of(file)["firmware"])


def test_a_blends_page_holds_its_training_text_alone_and_says_so(workspace, own_text):
    run = api.train("blend", corpus=own_text, steps=5)
    assert "holds the training text" in qapla("page", "page.html", "--from", run.path).err
    assert "This file holds the model's training text" in (workspace / "page.html").read_text(
        "utf-8"
    )
    text = saved_text(workspace / "page.html")
    assert (text.train, text.validation.strip(), text.test) == (run.examples.train, "", "")


def test_another_page_holds_no_text(workspace, own_text, tiny):
    run = api.train(tiny, corpus=own_text, steps=5, out="a <b>&'")
    assert "text" not in qapla("page", "page.html", "--from", run.path).err
    page = (workspace / "page.html").read_text("utf-8")
    assert "training text," not in page and run.name not in page and run.name in html.unescape(page)
    text = saved_text(workspace / "page.html")
    assert not (text.train + text.validation + text.test + text.extra).strip()
    assert text.alphabet == run.examples.alphabet


def test_it_replaces_only_its_own_page_and_no_other_model(workspace, trained, tiny):
    file = workspace / "page.html"
    qapla("page", file)
    qapla("page", file, "--from", trained.path)
    qapla("page", file, "--from", trained.path)
    held = file.read_bytes()
    assert "--overwrite" in refusal("page", file)
    assert "--overwrite" in refusal("page", file, "--from", api.train(tiny, seed=2).path)
    assert file.read_bytes() == held
    qapla("page", file, "--overwrite")
    assert contents_of(file)["saved"] is None

    for users in (held.replace(b"<h1>", b"<h1>My "), held + b"<p>More", b"<p>Mine", b""):
        file.write_bytes(users)
        assert "not as qapla wrote it" in refusal("page", file, "--overwrite")
        assert file.read_bytes() == users


def test_a_name_that_is_no_pages_is_refused(workspace):
    (workspace / "folder.html").mkdir()
    assert "does not end in .html" in refusal("page", "my.txt")
    assert "not as qapla wrote it" in refusal("page", "folder.html")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda tiny: api.train("signals", steps=2), "needs a model of text"),
        (lambda tiny: api.train_numpy(tiny, layers={"activation": Swish()}, steps=2), "layers"),
    ],
    ids=["readings", "own layers"],
)
def test_a_model_that_cannot_be_typed_into_is_refused(workspace, tiny, make, cause):
    assert cause in refusal("page", "page.html", "--from", make(tiny).path)
    assert not (workspace / "page.html").exists()
