"""What a reader sees while a cell runs, and what is left when it ends."""

import base64
import math
import re
import sys
from dataclasses import dataclass, field

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

import qapla
from qapla.chain.sources import Notebook, has_tag
from qapla.chain.stages import run_notebook
from qapla.commands import live_view
from qapla.progress import UNWATCHED
from qapla.resources import notebooks_dir
from support.commands import TINY_RECIPE
from support.kernel import messages_of

ENDLESS = 10_000_000  # steps, so that the test's own interruption is what ends the run


@dataclass
class Seen:
    """Each version of each of a cell's displays, by its id."""

    displays: dict = field(default_factory=dict)
    error: str = ""

    def versions(self, form):
        found = [each for each in self.displays.values() if form in each[0]]
        assert len(found) <= 1
        return found[0] if found else []

    @property
    def captions(self):
        return [data["text/plain"] for data in self.versions("image/png")]

    @property
    def steps(self):
        return [int(re.search(r"step ([\d,]+)", c)[1].replace(",", "")) for c in self.captions]

    @property
    def lines(self):
        return [data["text/plain"] for each in self.displays.values() for data in each]

    @property
    def left(self):
        return [each[-1] for each in self.displays.values() if each[-1]["text/plain"]]


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=str(folder), startup_timeout=300)

    def run(self, source, interrupt_when=None):
        request, seen = self.client.execute(source), Seen()
        for message in messages_of(self.client, request, timeout=300):
            content = message["content"]
            seen.error += "\n".join(content.get("traceback", ()))
            if "data" in content:
                name = content.get("transient", {}).get("display_id", message["msg_id"])
                seen.displays.setdefault(name, []).append(content["data"])
                if interrupt_when and interrupt_when(seen):
                    self.manager.interrupt_kernel()
                    interrupt_when = None
        return seen

    def until(self, notebook, text, interrupt_when=None, **parameters):
        """Run a notebook up to the cell that holds `text`, and return what that one showed."""
        self.run("%reset -f")
        for cell in Notebook(notebooks_dir(), notebook).document.cells:
            if cell.cell_type != "code":
                continue
            source = cell.source
            if has_tag(cell, "parameters"):
                source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
            if text in source:
                return self.run(source, interrupt_when)
            assert not self.run(source).error
        raise AssertionError(f"{notebook} has no {text}")

    def train(self, out, interrupt_when=None, **parameters):
        given = {"recipe": "tiny.toml", "out": str(out), **parameters}
        return self.until("16_train", "qapla.train(", interrupt_when, **given)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "tiny.toml").write_text(TINY_RECIPE)
    kernel = Kernel(folder)
    yield kernel
    kernel.client.stop_channels()
    kernel.manager.shutdown_kernel(now=True)


posix = pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")


@posix
def test_one_picture_is_redrawn_and_outlasts_an_interruption(kernel, tmp_path):
    seen = kernel.train(tmp_path, lambda seen: len(set(seen.steps)) == 3, steps=ENDLESS)
    assert "`resume = True`" in seen.error
    pictures = [data["image/png"] for data in seen.versions("image/png")]
    assert len(set(pictures)) >= 3 and seen.steps == sorted(seen.steps)
    kept = [data for data in seen.left if not data["text/plain"].startswith("written by")]
    assert kept == seen.versions("image/png")[-1:]

    resumed = kernel.train(tmp_path, lambda seen: seen.steps, steps=ENDLESS, resume=True)
    assert resumed.steps[0] >= seen.steps[-1] > 0


def test_watching_changes_no_bit_and_the_last_picture_is_always_the_same(kernel, tmp_path, trained):
    first, second = (kernel.train(tmp_path / name) for name in "ab")
    ended = kernel.train(tmp_path / "a", resume=True)
    assert first.left == second.left == ended.left and len(first.captions) > 1
    assert first.captions[-1].endswith("The virtual board (not a chip), step 40 of 40: tiny")
    run = qapla.Run(tmp_path / "a")
    assert run.samples[-1] in first.left[1]["text/plain"]
    assert run.weights.tobytes() == trained.weights.tobytes()
    assert run.curve()["loss"].tolist() == trained.curve()["loss"].tolist()


@pytest.mark.parametrize("recipe", ["vibration", "signals", "soil"])
def test_readings_have_a_picture_and_no_sample(kernel, tmp_path, recipe):
    seen = kernel.train(tmp_path, recipe=recipe, steps=8)
    (picture,) = seen.left
    assert not seen.error and len(seen.captions) > 1
    assert picture["text/plain"].endswith(f"step 8 of 8: {recipe}")


def test_a_run_that_diverges_leaves_a_picture_that_says_so(kernel, tmp_path):
    seen = kernel.train(tmp_path, set={"learning_rate": 1e30})
    step = qapla.Run(tmp_path).manifest["diverged_step"]
    assert "not finite" in seen.error
    assert f"diverged at step {step}:" in seen.left[0]["text/plain"]


def test_a_users_text_stays_text(kernel, tmp_path):
    (tmp_path / "a.txt").write_text("".join(f"<b>$<i>{n}</i>$</b>\n" for n in range(300)))
    given = {"corpus": str(tmp_path / "a.txt"), "set": {"name": r"$\nothing$"}, "steps": 200}
    seen = kernel.train(tmp_path / "run", **given)
    sample = seen.left[1]
    assert not seen.error and "<b>$" in sample["text/plain"]
    assert "&lt;b&gt;<span>$</span>" in sample["text/html"] and "<b>" not in sample["text/html"]


@pytest.fixture
def drawn(monkeypatch):
    """The curve of each picture, as if this were a notebook that draws as often as it can."""
    curves, plot = [], live_view.plot_training

    def plot_training(title, unit, curve, screen):
        curves.append(curve)
        return plot(title, unit, curve, screen)

    monkeypatch.setattr(live_view, "plot_training", plot_training)
    monkeypatch.setattr(live_view, "in_notebook", lambda: True)
    monkeypatch.setattr(live_view, "_STANDIN_SECONDS", 0)
    monkeypatch.setattr(live_view, "_REST", 0)
    return curves


def test_the_curve_read_from_the_board_is_the_one_that_is_saved(drawn, tiny, tmp_path):
    with live_view.live_view():
        run = qapla.train(tiny, out=tmp_path)
    for column, values in run.curve().items():
        assert drawn[-1][column] == pytest.approx(values, rel=0, abs=0, nan_ok=True)


def test_pictures_are_spaced_out_but_the_end_is_not_missed(drawn, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(live_view, "_STANDIN_SECONDS", math.inf)
    with live_view.live_view():
        qapla.train(tiny, steps=3000, out=tmp_path)
    _, last = drawn
    assert last["step"][-1] == 3000


def test_nothing_is_drawn_outside_the_block_or_for_nobody(drawn, tiny, tmp_path, monkeypatch):
    with live_view.live_view():
        pass
    qapla.train(tiny, out=tmp_path / "outside")
    monkeypatch.setenv(UNWATCHED, "1")
    with live_view.live_view():
        qapla.train(tiny, out=tmp_path / "unwatched")
    assert not drawn


def test_an_executed_copy_keeps_the_last_picture_alone(kernel, tiny, tmp_path):
    copy = tmp_path / "16.ipynb"
    run_notebook("16_train", copy, {"recipe": str(tiny), "out": str(tmp_path / "a")})
    outputs = [out for cell in nbformat.read(copy, 4).cells for out in cell.get("outputs", ())]
    (picture,) = (out for out in outputs if "image/png" in out.get("data", {}))
    watched = kernel.train(tmp_path / "b").left[0]["image/png"]
    assert base64.b64decode(picture.data["image/png"]) == base64.b64decode(watched)
    assert "not a chip" in picture.metadata["image/png"]["alt"]


@posix
def test_the_sampling_notebook_shows_that_it_is_training(kernel):
    seen = kernel.until("21_sampling", "program.train(", lambda seen: seen.lines[1:])
    assert re.match(r"training: .*/3000", seen.lines[0]) and not seen.left


@posix
def test_slow_work_shows_one_line_that_is_gone_however_it_ends(kernel):
    kernel.run("import threading\nfrom qapla.progress import working")
    work = "with working('outer'), working('inner'):\n    while True: threading.Event().wait(0.05)"
    seen = kernel.run(work, lambda seen: seen.lines[1:])
    assert re.fullmatch(r"inner \[\d\d:\d\d\]", seen.lines[0])
    assert len(seen.displays) == 1 and not seen.left


@posix
@pytest.mark.parametrize(
    ("module", "inner", "call", "words"),
    [
        ("samples", "draw_lines", "texts_to_compare(run)", "writing lines"),
        ("baselines", "surprise", "standing(run)", "scoring the model"),
        ("baselines", "KneserNey", "baselines(run.examples)", "scoring the baselines"),
    ],
)
def test_the_slow_analyses_say_what_they_are_doing(kernel, trained, module, inner, call, words):
    stalled = f"""
import qapla, time
from unittest import mock
from qapla.tasks.text import {module} as module
def stall(*_):
    while True: time.sleep(0.05)
run = qapla.Run({str(trained.path)!r})
with mock.patch.object(module, {inner!r}, stall):
    module.{call}
"""
    assert kernel.run(stalled, lambda seen: seen.lines).lines[0].startswith(words)
