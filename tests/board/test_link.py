"""Boards that misbehave: each ends in a clear message, and none in an endless wait."""

import itertools
import os
from types import SimpleNamespace

import pytest

from qapla.board import NoAnswer, connect, ports
from qapla.board.frames import EVENT, REPLY, encode
from qapla.board.ports import open_port
from qapla.errors import QaplaError
from support.bad_cable import PANIC_DUMP
from support.boards import impatient_board, reply, scripted_board

needs_terminal = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")


@pytest.fixture
def terminal():
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


def test_silence_is_reported_with_what_the_board_printed():
    noise = b"\x1b[2J" + PANIC_DUMP + b"\nwaiting for download"
    with scripted_board(lambda _: noise) as port, pytest.raises(NoAnswer) as failure:
        connect(port, patience=1)
    assert failure.value.log[-1] == "waiting for download"
    assert any("Guru Meditation" in line for line in failure.value.log)
    assert all(line.isprintable() for line in failure.value.log)
    assert "download mode" in str(failure.value)


@pytest.mark.parametrize("event", ["busy", "step"])
def test_a_board_that_talks_but_never_answers_is_given_up_on(event):
    with (
        scripted_board(lambda _: encode(EVENT, 0, event, {})) as port,
        impatient_board(port, patience=0.05) as board,
        pytest.raises(NoAnswer, match="`status`"),
    ):
        board.status()


def test_answers_that_always_lack_a_line_are_given_up_on():
    with (
        scripted_board(lambda request: encode(REPLY, request.number, "ok", {"lines": 1})) as port,
        impatient_board(port) as board,
        pytest.raises(NoAnswer, match="cable"),
    ):
        board.status()


def test_a_file_that_never_arrives_is_given_up_on():
    with (
        scripted_board(lambda request: reply(request, total=99)) as port,
        impatient_board(port) as board,
        pytest.raises(NoAnswer, match="history"),
    ):
        board.history()


def test_a_file_is_not_pieced_together_from_two_runs():
    tokens = itertools.count()
    with (
        scripted_board(lambda request: reply(request, total=99, run=next(tokens))) as port,
        impatient_board(port) as board,
        pytest.raises(QaplaError, match="another run"),
    ):
        board.history()


@pytest.mark.parametrize(
    ("protocol", "fix"), [(3, "Update qapla"), (1, "qapla flash.*--from-flash"), ("x", "malformed")]
)
def test_another_protocol_is_refused(protocol, fix):
    lines = {
        "board": {"protocol": protocol, "kind": "esp32s3", "layout": "0" * 8},
        "memory": {"memory_bytes": 1},
        "run": {"state": "training"},
    }
    with (
        scripted_board(lambda request: reply(request, *lines.items())) as port,
        pytest.raises(QaplaError, match=fix),
    ):
        connect(port)


def test_a_port_that_is_not_there(tmp_path):
    with pytest.raises(QaplaError, match="ttyACM9"):
        connect(str(tmp_path / "ttyACM9"))
    with pytest.raises(QaplaError, match="not a serial port"):
        connect("nonsense://")


@needs_terminal
def test_a_busy_port(terminal):
    with open_port(terminal), pytest.raises(QaplaError, match=r"(?i)busy|in use|another program"):
        connect(terminal)


@needs_terminal
def test_missing_permission(terminal, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    # Root is never denied, and tests often run as root.
    monkeypatch.setattr("serial.serialposix.os.open", denied)
    with pytest.raises(QaplaError, match=r"(?i)permission"):
        connect(terminal)


def test_a_replugged_board_is_found_under_its_new_name(monkeypatch):
    plugged = {"ttyACM0": "ours"}

    def comports():
        for name, number in plugged.items():
            yield SimpleNamespace(device=name, vid=0x303A, pid=0x1001, serial_number=number)

    monkeypatch.setattr(ports.list_ports, "comports", comports)
    monkeypatch.setattr(ports, "open_port", lambda name: name)
    device = ports.Device("ttyACM0")
    assert device.open() == "ttyACM0"
    plugged["ttyACM0"] = "another board"
    with pytest.raises(OSError, match="not plugged in"):
        device.open()
    plugged["ttyACM1"] = "ours"
    assert device.open() == "ttyACM1"
