"""Opening and closing a port must not reset the chip. pyserial's own code runs in both tests."""

import ctypes
import importlib
import os
import struct
import sys
from unittest import mock

import pytest
import serial

from qapla.board.ports import open_port


class Chip:
    """Follows the modem lines, as the two transistors on a development board do."""

    def __init__(self):
        self.states = [(False, False)]

    def set(self, dtr=None, rts=None):
        old_dtr, old_rts = self.states[-1]
        state = (old_dtr if dtr is None else dtr, old_rts if rts is None else rts)
        if state != self.states[-1]:
            self.states.append(state)

    @property
    def was_reset(self):
        return (False, True) in self.states


@pytest.fixture
def terminal():
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    ends = os.openpty()
    yield os.ttyname(ends[1])
    for end in ends:
        os.close(end)


@pytest.fixture
def posix_chip(terminal, monkeypatch):
    import fcntl
    import termios

    chip = Chip()
    chip.set(dtr=True, rts=True)  # as the kernel does on opening
    lines = {termios.TIOCM_DTR: "dtr", termios.TIOCM_RTS: "rts"}

    def ioctl(_, request, argument):
        chip.set(**{lines[struct.unpack("I", argument)[0]]: request == termios.TIOCMBIS})

    monkeypatch.setattr(fcntl, "ioctl", ioctl)
    return chip


@pytest.fixture
def windows_chip(monkeypatch):
    chip = Chip()
    kernel = mock.MagicMock()
    kernel.CreateFileW.return_value = kernel.CreateEventW.return_value = 1
    kernel.GetOverlappedResult.return_value = 1
    monkeypatch.setattr(ctypes, "WinDLL", lambda _: kernel, raising=False)
    for name in ("win32", "serialwin32"):
        monkeypatch.delitem(sys.modules, f"serial.{name}", raising=False)
        monkeypatch.delattr(serial, name, raising=False)

    def set_state(_, block):
        chip.set(dtr=bool(block._obj.fDtrControl), rts=bool(block._obj.fRtsControl))
        return 1

    def close(_):
        chip.set(dtr=False)
        chip.set(rts=False)

    changes = {3: {"rts": True}, 4: {"rts": False}, 5: {"dtr": True}, 6: {"dtr": False}}
    kernel.SetCommState.side_effect = set_state
    kernel.EscapeCommFunction.side_effect = lambda _, code: chip.set(**changes[code])
    kernel.CloseHandle.side_effect = close
    with mock.patch.dict(sys.modules):
        monkeypatch.setattr(serial, "Serial", importlib.import_module("serial.serialwin32").Serial)
        yield chip


def test_posix_releases_rts_and_then_dtr(terminal, posix_chip):
    open_port(terminal, windows=False).close()
    assert posix_chip.states[1:] == [(True, True), (True, False), (False, False)]


def test_the_order_for_windows_would_reset_the_chip_on_posix(terminal, posix_chip):
    open_port(terminal, windows=True).close()
    assert posix_chip.was_reset


def test_windows_never_asserts_either_line(windows_chip):
    open_port("COM7", windows=True).close()
    assert windows_chip.states == [(False, False)]


def test_pyserials_defaults_would_reset_the_chip_on_windows(windows_chip):
    serial.Serial("COM7").close()
    assert windows_chip.was_reset


def test_a_port_without_modem_lines_opens_and_is_held_exclusively(terminal):
    with open_port(terminal), pytest.raises(serial.SerialException, match="lock"):
        open_port(terminal)
