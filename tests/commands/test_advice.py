"""What an error advises can be done, by the command that gave it."""

import re
from pathlib import Path

import pytest

import qapla as api
from qapla.runs.manifest import Identity, mark_unfinished
from support.commands import attempt, qapla, refusal


@pytest.fixture
def in_numpy(tiny):
    return api.train_numpy(tiny, steps=4, out="numpy")


def stop(*_):
    raise KeyboardInterrupt


def test_a_run_without_flash_is_sent_to_commands_that_take_it(in_numpy):
    sensed = api.sense(out="sensed", steps=20)
    for run, command in ((in_numpy, "generate"), (sensed, "detect")):
        message = refusal("status", "--board", run.path)
        assert "--from" not in message and f"`qapla {command}`" in message
    assert "without --board" in refusal("generate", in_numpy.path, "--board", "virtual")
    qapla("generate", in_numpy.path)


@pytest.mark.parametrize("name", ["weights.bin", "loss_numpy.csv"])
def test_a_damaged_numpy_run_is_repaired_as_advised(tiny, in_numpy, name):
    (in_numpy.path / name).write_text("damaged\n")
    with pytest.raises(api.QaplaError) as error:
        run = api.Run(in_numpy.path)
        run.curve()
    assert re.findall("--\\w+|pull|remove", str(error.value)) == ["--overwrite"]
    assert api.train_numpy(tiny, steps=4, out="numpy", overwrite=True).curve()


def test_an_interrupted_numpy_run_is_not_told_to_resume(tiny):
    with pytest.raises(KeyboardInterrupt):
        api.train_numpy(tiny, on_step=stop, out="out")
    message = refusal("generate", "out")
    assert "resume" not in message and "train_numpy" in message
    api.train_numpy(tiny, out="out")


def test_an_interrupted_sense_is_not_told_to_resume(monkeypatch):
    monkeypatch.setattr("qapla.commands.boards.show_verdicts", lambda *_, **__: stop())
    outcome = attempt("sense")
    assert outcome.status == 130 and "repeat the command" in outcome.err
    assert "--resume" not in outcome.err


def test_only_a_command_that_can_resume_is_told_to(tiny, trained, copied, own_text):
    (copied / "manifest.json").unlink()
    mark_unfinished(copied, Identity(trained.recipe, "another text", "virtual"))
    assert "--resume" in refusal("train", "--recipe", tiny, "--out", copied)
    for command in (("pull",), ("upload", own_text, "--wait")):
        message = refusal(*command, "--board", trained.path, "--out", copied)
        assert "--overwrite" in message and "--resume" not in message
    assert not Path("results").exists()


def test_erase_does_not_send_a_stand_in_to_its_folder_and_back(trained):
    for board in ("virtual", trained.path):
        assert "delete that run's folder" in refusal("erase", "--board", board)


def test_a_board_whose_alphabet_is_full_is_sent_to_init(tiny, trained, own_text):
    message = refusal("upload", own_text, "--board", trained.path, "--continue")
    assert "--fold-rare" not in message and "`qapla train --init RUN --corpus FILE`" in message
    qapla("train", "--recipe", tiny, "--init", trained.path, "--corpus", own_text)
