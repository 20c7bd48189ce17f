"""Finds a board's serial port, opens it without resetting the chip, and explains failures.

An ESP32-S3 resets while RTS is asserted and DTR is not, so the lines must never pass through that
state, either on opening or on closing.
"""

import contextlib
import errno
import os
import re
import socket
import sys
from collections.abc import Callable, Sequence
from typing import cast

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo
from serial.urlhandler import protocol_socket

from qapla.errors import QaplaError

ESPRESSIF = 0x303A  # any product: firmware may give the native socket an identity of its own
XIAO = (0x2886, 0x0056)  # under Arduino's USB stack
BRIDGES = {
    (0x10C4, 0xEA60): "CP210x",
    (0x1A86, 0x7523): "CH340",
    (0x1A86, 0x55D3): "CH343",
    (0x1A86, 0x55D4): "CH9102",
    (0x0403, 0x6001): "FT232",
    (0x0403, 0x6015): "FT231X",
}
BAUD_RATE = 115_200
READ_SECONDS = 0.05  # the longest that one read blocks
WRITE_SECONDS = 5.0


class CannotOpen(QaplaError):
    """The port is busy, forbidden or not there."""


def find_port(board: str = "auto") -> str:
    """The port of the only board attached for "auto"; any other name as it is."""
    if board != "auto":
        return board
    boards = attached_boards()
    if not boards:
        raise QaplaError(
            "No ESP32-S3 board is attached: no USB port has the identity of one.\n"
            "Use a cable that carries data (many only charge), or try the board's other socket.\n"
            "For another kind of adapter name the port, as in --board /dev/ttyUSB0 or --board COM5."
        )
    if len(boards) > 1:
        choices = "".join(f"  --board {port.device}  ({_socket_name(port)})\n" for port in boards)
        raise QaplaError(
            f"Several boards are attached. Choose one:\n{choices}"
            "A board with both sockets plugged in is listed twice; either will do."
        )
    return boards[0].device


def attached_boards() -> list[ListPortInfo]:
    """One port for each socket.

    macOS lists a WCH bridge under its own driver and under WCH's, and only WCH's can flash.
    """
    sockets: dict[str, ListPortInfo] = {}
    for port in sorted(sorted(list_ports.comports()), key=lambda port: "wchusb" not in port.device):
        if _socket_name(port):
            sockets.setdefault(port.location or port.device, port)
    return list(sockets.values())


def follow(name: str) -> Callable[[], str]:
    """A function that gives the port's current name, which on native USB may change at a reset.

    It is matched by serial number, which other firmware may change, or by USB location.
    """
    before = next((port for port in attached_boards() if port.device == name), None)

    def present_name() -> str:
        boards = attached_boards()
        if before is None or any(port.device == name for port in boards):
            return name
        same = (port for port in boards if _identifiers(port) & _identifiers(before))
        return next((port.device for port in same), name)

    return present_name


def _identifiers(port: ListPortInfo) -> set[str]:
    return {port.serial_number or "", (port.location or "").partition(":")[0]} - {""}


class _SocketPort(protocol_socket.Serial):
    """pyserial's socket:// port, without its one-byte reads and its sleep on closing."""

    _socket: socket.socket

    @property
    def in_waiting(self) -> int:
        return len(self._socket.recv(1 << 16, socket.MSG_PEEK)) if super().in_waiting else 0

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._socket.close()


def open_port(name: str, *, windows: bool = os.name == "nt") -> serial.Serial:
    """Open a device or a pyserial URL. Raises OSError, or ValueError for a malformed URL."""
    if name.startswith("socket://"):
        port = cast(serial.Serial, _SocketPort())
        port.port = name
    else:
        port = serial.serial_for_url(name, do_not_open=True)
    port.baudrate = BAUD_RATE
    port.timeout = READ_SECONDS
    port.write_timeout = WRITE_SECONDS
    port.exclusive = True
    if windows:
        # Windows applies both lines at once on opening, and drops DTR first on closing.
        port.rts = port.dtr = False
        port.open()
        return port
    # POSIX asserts both on opening, and pyserial would then release DTR first.
    port.open()
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(port.close)
        _release_lines(port)
        on_failure.pop_all()
    return port


def close_port(port: serial.Serial) -> None:
    """Linux waits half a minute in `close` for output that a chip on native USB does not take."""
    with contextlib.suppress(Exception):  # termios has an error of its own for a vanished port
        port.reset_output_buffer()
    with contextlib.suppress(OSError):
        port.close()


def read_waiting(port: serial.Serial) -> bytes:
    """What has arrived, after waiting briefly for the first byte."""
    first = port.read(1)
    return first + port.read(port.in_waiting) if first else b""


def _release_lines(port: serial.Serial) -> None:
    try:
        port.rts = False
        port.dtr = False
    except OSError as error:
        if error.errno not in (errno.ENOTTY, errno.EINVAL):  # a pseudo-terminal has no such lines
            raise


class Device:
    """A port that can be reopened. If it is renamed, it is found by its USB serial number."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._identity = _usb_identities().get(name) if "://" not in name else None

    def open(self) -> serial.Serial:
        found = _usb_identities() if self._identity else {}
        if found.get(self._name) != self._identity:
            names = [name for name, identity in found.items() if identity == self._identity]
            if len(names) != 1:
                raise serial.SerialException(f"{self._name} is not plugged in")
            self._name = names[0]
        return open_port(self._name)


def _usb_identities() -> dict[str, tuple[int | None, int | None, str]]:
    usb_ports = (port for port in list_ports.comports() if port.serial_number)
    return {port.device: (port.vid, port.pid, str(port.serial_number)) for port in usb_ports}


def explain_open_error(port: str, error: BaseException | str) -> CannotOpen:
    """Turn pyserial's failure to open, or esptool's report of it, into a cause and a fix."""
    text = str(error)
    quoted = re.search(r"\[Errno (\d+)\]", text)
    number = getattr(error, "errno", None) or (int(quoted[1]) if quoted else None)
    # Windows denies access to a port only when another program has it.
    if number in (errno.EBUSY, errno.EAGAIN) or re.search(r"exclusively|PermissionError\(", text):
        return CannotOpen(
            f"{port} is busy: another program has it open.\n"
            "Close the serial monitor, IDE or other qapla command that is using it. On Linux, "
            "ModemManager may hold a new port for some seconds."
        )
    if number in (errno.EACCES, errno.EPERM):
        return CannotOpen(f"You have no permission to open {port}.\n{_permission_fix(port)}")
    if number in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError(" in text:
        others = ", ".join(board.device for board in attached_boards()) or "none"
        return CannotOpen(
            f"There is no serial port called {port}. Boards attached: {others}.\n"
            "Plug the board in and use --board auto. To train without one, use --board virtual."
        )
    return CannotOpen(
        f"Could not open {port}: {text.strip()}\nUnplug the board, plug it in again and retry."
    )


def explain_silence(port: str, log: Sequence[str]) -> QaplaError:
    """Say why a port that opened gives no answer, from whatever else it printed."""
    printed = "\n".join(log)
    if "waiting for download" in printed.rpartition("rst:")[2]:
        return stuck_in_download_mode(port)
    if "invalid header" in printed or "No bootable app" in printed:
        return QaplaError(f"The chip on {port} has no firmware to start.\nRun `qapla flash`.")
    if "Brownout" in printed:
        return QaplaError(
            f"The chip on {port} keeps resetting because its supply voltage drops.\n"
            "Use a shorter cable, or a USB port that gives more current."
        )
    if "smaller than the size in the binary image header" in printed:
        return QaplaError(
            f"The firmware on {port} was built for more flash than the board has.\n"
            "Run `qapla flash` without --profile, to have the profile detected."
        )
    said = "".join(f"  {line}\n" for line in log[-4:])
    return QaplaError(
        f"Nothing on {port} answers like Qapla' firmware."
        + (f" It last printed:\n{said}" if said else "\n")
        + "If it has other firmware, run `qapla flash`. If it has just been flashed, it may be "
        "waiting in download mode: press its RESET (EN) button."
    )


def stuck_in_download_mode(port: str) -> QaplaError:
    return QaplaError(
        f"The chip on {port} is stuck in download mode, waiting to be flashed.\n"
        "Let go of BOOT and press RESET (EN), or unplug it and plug it in again. If it comes back "
        "the same, something is holding GPIO0 low."
    )


def _socket_name(port: ListPortInfo) -> str:
    if port.vid == ESPRESSIF or (port.vid, port.pid) == XIAO:
        return "native USB"
    bridge = BRIDGES.get((port.vid or 0, port.pid or 0))
    return f"{bridge} bridge" if bridge else ""


def _permission_fix(port: str) -> str:
    if sys.platform == "linux":
        return (
            "Join the group that owns it with `sudo usermod -aG dialout $USER` (on Arch, uucp), "
            "then log out and in again."
        )
    return f"Give your account the right to read and write {port}."
